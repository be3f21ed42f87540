import type { ExecutorContext } from "../executor.ts";
import type { Release } from "../release.ts";

/** Carries numbered pieces from a copy's sender to its receiver. Each call waits until it is done or aborted. */
export interface Pipes {
  put(pipe: string, n: number, body: string, signal: AbortSignal): Promise<void>;
  take(pipe: string, n: number, signal: AbortSignal): Promise<string>;
}

/** What each half is given. `name` is the last part of the source's path, for a copy into a folder. */
export type HalfInput = { pipe: string; path: string; name: string; flowFiles?: string; release?: Release };

export interface Half extends HalfInput {
  pipes: Pipes;
  pieceBytes: number;
  signal: AbortSignal;
  keep: ExecutorContext["keep"];
}
