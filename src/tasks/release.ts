import { lstat, realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";

/** The last link on the way to a flow's folder, and where it led when that version was loaded. */
export type Release = { link: string; target: string };

export async function releaseOf(folder: string): Promise<Release | undefined> {
  for (let link = folder; link !== dirname(link); link = dirname(link))
    if ((await lstat(link)).isSymbolicLink()) return { link, target: await realpath(link) };
  return undefined;
}

/**
 * Keeps a run with the files of its own version, though a link such as `current` has been repointed since. Once
 * those are deleted, or on a server that never had them, the link is all there is.
 */
export async function inRelease(path: string, release: Release | undefined): Promise<string> {
  if (!release || !join(path, "/").startsWith(join(release.link, "/"))) return path;
  const isThere = (await stat(release.target).catch(() => undefined))?.isDirectory();
  return isThere ? release.target + path.slice(release.link.length) : path;
}
