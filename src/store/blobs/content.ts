import { createHash } from "node:crypto";

/** What names a blob. A reference to a file is this and a name. */
export type Content = { bytes: number; sha256: string };
export type Bytes = AsyncIterable<Uint8Array>;

export const SHA256 = /^[0-9a-f]{64}$/;

/** Why a file cannot be kept or read. Trying again at once would not help. */
export class BlobError extends Error {
  constructor(
    readonly kind: "missing" | "too large" | "damaged" | "bucket",
    message: string,
  ) {
    super(message);
  }
}

/** Counts and hashes what passes through it. */
export class Checksum {
  bytes = 0;
  private readonly hash = createHash("sha256");

  add(chunk: Uint8Array): void {
    this.bytes += chunk.length;
    this.hash.update(chunk);
  }

  async *over(source: Bytes): Bytes {
    for await (const chunk of source) {
      this.add(chunk);
      yield chunk;
    }
  }

  get content(): Content {
    return { bytes: this.bytes, sha256: this.hash.copy().digest("hex") };
  }
}

export async function contentOf(source: Bytes | Iterable<Uint8Array>): Promise<Content> {
  const sum = new Checksum();
  for await (const chunk of source) sum.add(chunk);
  return sum.content;
}

/** Holds the last chunk back until all is known to be right, so that nobody gets the whole of a damaged file. */
export async function* verified(source: Bytes, sha256: string): Bytes {
  const sum = new Checksum();
  let last: Uint8Array | undefined;
  for await (const chunk of sum.over(source)) {
    if (last) yield last;
    last = chunk;
  }
  if (sum.content.sha256 !== sha256)
    throw new BlobError("damaged", `The file ${sha256} is damaged: its bytes do not match that checksum.`);
  if (last) yield last;
}

/** Cuts into parts of one size, but for the last. Each is a list of chunks, which saves copying them. */
export async function* inParts(source: Bytes, size: number): AsyncIterable<Uint8Array[]> {
  let part: Uint8Array[] = [];
  let room = size;
  for await (let chunk of source) {
    while (chunk.length >= room) {
      yield [...part, chunk.subarray(0, room)];
      [chunk, part, room] = [chunk.subarray(room), [], size];
    }
    if (chunk.length > 0) part.push(chunk);
    room -= chunk.length;
  }
  if (part.length > 0) yield part;
}
