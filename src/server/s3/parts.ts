import { createHash, type Hash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import type { ClientRequest } from "node:http";
import { type Bytes, inParts } from "../../store/blobs/content.ts";

/** S3 takes 10,000 parts. */
const PART_BYTES = 8 * 1024 * 1024;
const STEP_BYTES = 512 * 1024;
/** How many parts of a file may be on their way while the next arrives. */
export const AHEAD = 2;

export interface Part {
  isLast: boolean;
  headers: Record<string, string>;
  /** It may be called again, until `AHEAD` more parts have been given. */
  body(request: ClientRequest): Promise<void>;
}

/** S3 wants a part's length and checksum ahead of it. So each waits in a file, and any number of uploads fit in memory. */
export async function* spooledParts(source: Bytes, spool: FileHandle): AsyncIterable<Part> {
  // Some servers ignore every other kind of checksum.
  let [start, bytes, md5] = [0, 0, createHash("md5")];
  for await (const chunks of inParts(source, STEP_BYTES)) {
    if (bytes === PART_BYTES) {
      yield partAt(spool, start, bytes, md5, false);
      [start, bytes, md5] = [(start + PART_BYTES) % ((AHEAD + 1) * PART_BYTES), 0, createHash("md5")];
    }
    const writing = spool.writev(chunks, start + bytes);
    for (const chunk of chunks) md5.update(chunk);
    const { bytesWritten } = await writing;
    if (bytesWritten < chunks.reduce((sum, { length }) => sum + length, 0))
      throw new Error("The disk of the data folder is full");
    bytes += bytesWritten;
  }
  yield partAt(spool, start, bytes, md5, true);
}

function partAt(spool: FileHandle, start: number, bytes: number, md5: Hash, isLast: boolean): Part {
  async function body(request: ClientRequest): Promise<void> {
    const buffer = Buffer.allocUnsafe(Math.min(bytes, STEP_BYTES));
    for (let at = 0; at < bytes && !request.destroyed; at += STEP_BYTES) {
      const { bytesRead } = await spool.read(buffer, 0, Math.min(STEP_BYTES, bytes - at), start + at);
      await new Promise((resolve) => request.write(buffer.subarray(0, bytesRead), resolve));
    }
    request.end();
  }
  return { isLast, headers: { "content-length": String(bytes), "content-md5": md5.digest("base64") }, body };
}
