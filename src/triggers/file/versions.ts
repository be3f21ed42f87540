import { createHash } from "node:crypto";
import type { File } from "../../tasks/files/search.ts";
import { WAITS_FOR } from "./companions.ts";

/** A mark has 64 characters, and a set's has a digest of each file. */
export const MAX_COMPANIONS = 8;
const DIGEST_LENGTH = 6;

function digest(path: string, version: string): string {
  return createHash("sha256").update(`${path} ${version}`).digest("base64url").slice(0, DIGEST_LENGTH);
}

function ownVersion({ size, modifiedAt, changedAt }: File): string {
  return changedAt === undefined ? `${size} ${modifiedAt}` : `${size} ${modifiedAt} ${changedAt}`;
}

/** Of a file together with its companions. */
export function versionOf(file: File): string {
  if (!file.companions) return ownVersion(file);
  return [file, ...file.companions].map((member) => digest(member.path, ownVersion(member))).join();
}

/** Of a file that is passed over. A set's changes with what it waits for, so that the record follows. */
export function passedOverVersion(file: File, reason: string): string {
  return reason.startsWith(WAITS_FOR) ? digest(reason, versionOf(file)) : ownVersion(file);
}

/** The file and those of its companions that have not changed since it fired with that version. */
export function unchangedSince(fired: string, file: File): File[] {
  const hadCompanions = !fired.includes(" ");
  const digests = hadCompanions ? fired.split(",") : [digest(file.path, fired)];
  return [file, ...(file.companions ?? [])].filter((member) =>
    digests.includes(digest(member.path, ownVersion(member))),
  );
}
