import { realpath, symlink } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";

/** As the archive has it, so `path` begins with the copied folder's name. */
export type Link = { path: string; target: string };

/** Makes a copy's links once its files are there, so that nothing is written through one. */
export async function makeLinks(draft: string, links: Link[]): Promise<void> {
  const root = await realpath(draft);
  for (const { path, target } of links) {
    const folder = await realpath(dirname(join(root, path)));
    const [top, ...below] = relative(root, folder).split(sep);
    if (top === "" || top === ".." || !staysWithin(target, below.length))
      throw new Error(`The link ${join(path)} -> ${target} may lead outside the folder that is copied`);
    await symlink(target, join(folder, basename(path)));
  }
}

/** It may climb only at its start: after a name, which may be another link's, `..` could be anywhere. */
function staysWithin(target: string, depth: number): boolean {
  const steps = target.split("/").filter((step) => step !== "" && step !== ".");
  const climb = steps.slice(0, steps.lastIndexOf("..") + 1);
  return !isAbsolute(target) && climb.length <= depth && climb.every((step) => step === "..");
}
