import { randomUUID } from "node:crypto";
import { lstat, mkdir, open, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import type { FileReference } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import type { RunFiles } from "../run-files.ts";
import type { UserFiles } from "../users/user-files.ts";
import { demandInnerPath, readReferenced, referencesIn } from "./reference.ts";

export function inputFilesOf(given: Json = {}): Map<string, FileReference> {
  const files = new Map<string, FileReference>();
  for (const reference of referencesIn(given, "input_files")) {
    const path = demandInnerPath(reference.name, "input_files");
    if (files.has(path)) throw new Error(`"input_files" has two files for ${JSON.stringify(path)}`);
    files.set(path, reference);
  }
  return files;
}

/** Gives the real path, or throws if a link leads it out of the run's folder. */
export async function realPathInside(runFolder: string, path: string): Promise<string> {
  // The run's folder may itself have been replaced by a link.
  const [home, real] = [join(await realpath(dirname(runFolder)), basename(runFolder), "/"), await realpath(path)];
  if (join(real, "/").startsWith(home)) return real;
  throw new Error(`A link leads ${JSON.stringify(relative(runFolder, path) || ".")} out of the run's folder`);
}

/** Throws if a link that another user has left leads this path out of the run's folder. */
export async function demandNoUsersLink(runFolder: string, path: string): Promise<void> {
  for (let at = path; at.startsWith(`${runFolder}/`); at = dirname(at)) {
    const stats = await lstat(at).catch(() => undefined);
    if (stats?.isSymbolicLink() && stats.uid !== 0) await realPathInside(runFolder, at);
  }
}

/** A part at a time, so that nothing is made behind a link that leads out. */
export async function makeFolderInside(runFolder: string, folder: string, asUser?: UserFiles): Promise<void> {
  if (asUser) return asUser.makeFolder(folder);
  let path = runFolder;
  for (const part of ["", ...relative(runFolder, folder).split("/")]) {
    path = join(path, part);
    await mkdir(path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "EEXIST") throw error;
    });
    await realPathInside(runFolder, path);
  }
}

/** The file appears whole, and replaces a link that is in its place instead of writing through it. */
export async function layOut(
  files: RunFiles,
  reference: FileReference,
  runFolder: string,
  path: string,
  asUser?: UserFiles,
): Promise<void> {
  if (asUser) return asUser.write(path, readReferenced(files, reference));
  const partial = join(dirname(path), `.baton-${randomUUID()}`);
  try {
    await makeFolderInside(runFolder, dirname(path));
    // Opened first, so that a failure cannot come before the file that is then to be removed.
    const file = (await open(partial, "wx")).createWriteStream({ highWaterMark: 2 * 1024 * 1024 });
    await pipeline(readReferenced(files, reference), file);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    const { syscall, message } = error as NodeJS.ErrnoException;
    throw syscall ? new Error(`Cannot lay out ${relative(runFolder, path)}: ${message.split(",")[0]}`) : error;
  }
}
