import { accessSync, constants, statfsSync } from "node:fs";

/** Less than this takes no commit. */
const LEAST_BYTES = 64 * 1024;

/** Says how the disk under a folder keeps files from being written, as in "is full". */
export function diskTrouble(folder: string): string | undefined {
  try {
    accessSync(folder, constants.W_OK);
    const { blocks, bsize, bfree, bavail, files, ffree } = statfsSync(folder);
    // Some file systems keep room for root, and some count nothing.
    const room = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
    if (blocks > 0 && room < LEAST_BYTES) return "is full";
    return files > 0 && ffree === 0 ? "is full: it takes no more files" : undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EROFS" ? "is read-only" : undefined;
  }
}
