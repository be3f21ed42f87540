import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readdir, readlink, realpath, rm, stat, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Refusal } from "../runtime/refusal.ts";
import { CACHE } from "../tasks/files/flow-files.ts";
import { RunFolders } from "../tasks/run-folders.ts";
import { takeBack } from "../tasks/users/lending.ts";

/** Others may pass through to a name that they know, and list nothing. */
const PASSABLE = 0o711;
const OWN_ENTRIES = new Set([".gitignore", "agent.json", "work"]);
/** Every user can reach it. Unlike in a temporary folder, only root can make a name here, and nothing purges it. */
const ELSEWHERE = "/var/lib/baton-work-";

/**
 * For an agent that runs as root: gives a work folder through which other users can reach a run's folder, while that
 * is lent to them. If the way through `data` is barred, `data/work` becomes a link to another place.
 */
export async function openWorkFolder(data: string, note: (text: string) => void): Promise<string> {
  const [home, named] = [await realpath(data), join(data, "work")];
  // The other place is gone if only the data folder was restored, or is a container's volume.
  if ((await readlink(named).catch(() => "")).startsWith(ELSEWHERE) && !existsSync(named)) await rm(named);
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
    const old = work;
    const place = await mkdtemp(ELSEWHERE).catch(({ message }: Error) => {
      throw new Refusal("invalid", `Other users cannot reach ${old}. Give a --data that they can (${message}).`);
    });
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
