import { execFile } from "node:child_process";
import { chmod, lstat, mkdir, mkdtemp, readdir, readlink, realpath, rm, stat, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { CACHE } from "../tasks/files/flow-files.ts";
import { RunFolders } from "../tasks/run-folders.ts";
import { takeBack } from "../tasks/users/lending.ts";

/** Others may pass through to a name that they know, and list nothing. */
const PASSABLE = 0o711;
const OWN_ENTRIES = new Set([".gitignore", "agent.json", "work"]);
/** Every user can reach it, and it outlasts a reboot. */
const ELSEWHERE = "/var/tmp/baton-work-";

/**
 * For an agent that runs as root: gives a work folder through which other users can reach a run's folder, while that
 * is lent to them. If the way through `data` is barred, `data/work` becomes a link to another place.
 */
export async function openWorkFolder(data: string, note: (text: string) => void): Promise<string> {
  const [home, named] = [await realpath(data), join(data, "work")];
  // A cleaner of temporary folders may have deleted the other place, and anyone may have made it anew.
  const target = await readlink(named).catch(() => "");
  if (target.startsWith(ELSEWHERE) && (await lstat(target).catch(() => undefined))?.uid !== 0) await rm(named);
  await mkdir(named, { recursive: true, mode: 0o700 });
  await chmod(join(data, "agent.json"), 0o600);
  let work = await realpath(named);
  const folders = new RunFolders(work);
  for (const run of await folders.list()) await takeBack(folders.pathOf(run));
  await mkdir(join(work, CACHE), { recursive: true });
  await chmod(join(work, CACHE), 0o700);

  const holdsNothingElse = (await readdir(home)).every((name) => OWN_ENTRIES.has(name));
  if (dirname(work) === home && holdsNothingElse && (await isReachable(dirname(home)))) await chmod(home, PASSABLE);
  if (!(await isReachable(dirname(work)))) {
    const [old, place] = [work, await mkdtemp(ELSEWHERE)];
    // Unlike Node's own copy, it keeps owners.
    await promisify(execFile)("cp", ["-RPp", `${old}/.`, place]);
    await rm(named, { recursive: true });
    await symlink(place, named);
    note(`Other users cannot reach ${old}, so the runs' folders are now in ${place}.`);
    work = await realpath(place);
  }
  await chmod(work, PASSABLE);
  return work;
}

async function isReachable(folder: string): Promise<boolean> {
  const isPassable = ((await stat(folder)).mode & 0o001) !== 0;
  return isPassable && (folder === "/" || (await isReachable(dirname(folder))));
}
