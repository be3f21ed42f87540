import { existsSync, type Stats, statSync } from "node:fs";

// A process loses all its POSIX locks on a file when it closes any descriptor of it. Another process that then opens a
// SQLite store takes itself for the only user, and deletes the log that this one goes on committing to. So whatever
// opens or replaces a file that a user has named asks here first.

type Identity = Pick<Stats, "dev" | "ino">;

const ENDINGS = ["", "-wal", "-shm", "-lock"];
const stores = new Set<Identity[]>();

/** Returns what withdraws it. Files are known by inode, so no link or other spelling of the path gets round this. */
export function protectStoreFiles(file: string): () => void {
  const files = ENDINGS.flatMap((ending) => statSync(file + ending, { throwIfNoEntry: false }) ?? []);
  stores.add(files);
  return () => void stores.delete(files);
}

export function isStoreFile({ dev, ino }: Identity): boolean {
  return [...stores].some((files) => files.some((file) => file.ino === ino && file.dev === dev));
}

/** Call it before opening a file. One that cannot be looked at is left for the opening to report. */
export function refuseStoreFile(path: string): void {
  if (existsSync(path) && isStoreFile(statSync(path))) throw new StoreFileError(path);
}

export class StoreFileError extends Error {
  constructor(path: string) {
    super(`${path} belongs to the store that Baton has open. "baton backup" makes a copy that is safe to use`);
  }
}
