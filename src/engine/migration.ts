import type { Attempt, RunHead } from "./run.ts";

/** Why a run cannot move to a version. It names no item or value, so that runs with one reason can be counted together. */
export class Misfit extends Error {}

/** All that moves one run, worked out from both versions. The engine carries it out with the new one's graph alone. */
export interface Migration {
  head: Pick<RunHead, "definition" | "flowVersion"> & Partial<Pick<RunHead, "input" | "settings" | "extra" | "masks">>;
  /** The first variables to work out from the new text. */
  vars: string[];
  /** Either version names a lock for the whole run. */
  namesLock: boolean;
  /** The attempts that change in name, branch or standing. */
  attempts: (Pick<Attempt, "seq"> & Partial<Attempt>)[];
  /** Those that have not ended, each with what the old version said of it. */
  open: {
    seq: number;
    isNewType: boolean;
    isWait: boolean;
    hasNewRetry: boolean;
    waitsForOthers: boolean;
    stopsAt?: number;
  }[];
  splits: { seq: number; branches: BranchChange[] }[];
}

/** By its old number, what becomes of a split's branch. `gain` is 1 if the split now waits for it, and -1 if no longer. */
export interface BranchChange {
  number: number;
  isGone: boolean;
  gain: number;
}

/** The version that an attempt has its input from. */
export function versionOf({ migrations, flowVersion }: RunHead, { seq, version }: Attempt): number {
  return version ?? migrations?.find(({ lastSeq }) => seq <= lastSeq)?.flowVersion ?? flowVersion;
}
