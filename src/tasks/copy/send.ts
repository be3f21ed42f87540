import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Pack, type ReadEntry } from "tar";
import type { Json } from "../../expressions/json.ts";
import { isStoreFile, StoreFileError } from "../../store/drivers/open-files.ts";
import type { Half } from "./half.ts";

/** The last piece is this and the checksum. No other can be taken for it, since base64 never begins with its padding. */
export const END = "=";
/** Begins the name of the folder that a copy is unpacked in. One that is under way is no part of a source. */
export const DRAFT = ".baton-copy-";

/** Puts a file or folder in the pipe, as a tar archive in base64. */
export async function send({ pipe, path, pipes, pieceBytes, signal, keep }: Half): Promise<Json> {
  await keep({});
  // A link that is named is followed. Those inside a folder are copied as links.
  const source = await realpath(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "ENOENT" ? new Error(`There is no file or folder ${path}`) : error;
  });
  let refusal: Error | undefined;
  function filter(entry: string, stats: Stats | ReadEntry): boolean {
    if (isStoreFile(stats as Stats)) refusal ??= new StoreFileError(join(dirname(source), entry));
    return !refusal && !basename(entry).startsWith(DRAFT);
  }
  const archive = new Pack({ cwd: dirname(source), filter, strict: true, maxReadSize: pieceBytes, jobs: 1 });
  archive.end(`./${basename(source)}`);
  const hash = createHash("sha256");
  let [n, held] = [0, Buffer.alloc(0)];
  async function flush(leastBytes: number): Promise<void> {
    for (; held.length >= leastBytes; held = held.subarray(pieceBytes))
      await pipes.put(pipe, n++, held.toString("base64", 0, pieceBytes), signal);
  }
  try {
    for await (const chunk of archive) {
      hash.update(chunk);
      held = Buffer.concat([held, chunk]);
      await flush(pieceBytes);
    }
    if (refusal) throw refusal;
    await flush(1);
  } catch (error) {
    // Node lists such a name with U+FFFD in it, and then finds no file by that name.
    const { code, path: missing } = error as NodeJS.ErrnoException;
    if (code !== "ENOENT" || !missing?.includes("\ufffd")) throw error;
    throw new Error(`A name in ${dirname(missing)} is not UTF-8 text. Rename it, or pack the folder with tar first`);
  } finally {
    archive.destroy();
  }
  await pipes.put(pipe, n, END + hash.digest("hex"), signal);
  return {};
}
