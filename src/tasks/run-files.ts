import type { Bytes, Content } from "../store/blobs/content.ts";

/** `context.files`: a run's files, the same on a server and on an agent. Both calls end when the attempt is stopped. */
export interface RunFiles {
  /** Stores the bytes as the run's. Only an agent calls `open` more than once, after a cut connection. */
  keep(open: () => Bytes): Promise<Content>;
  /** Reads what the run or its definition holds. It throws, before the last chunk, if the bytes do not match the hash. */
  read(sha256: string): Bytes;
}

function refuse(): never {
  throw new Error("Files cannot be kept or read here");
}

export const NO_FILES: RunFiles = { keep: refuse, read: refuse };
