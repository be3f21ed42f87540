import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { DEFAULT_LIMITS, type Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { FLOW_FILE, listFlowFiles } from "./flow-files.ts";
import { filesBelow, hasTasks, isOtherYaml } from "./subfolders.ts";

export const TEST_FILE = /\.test(\.ya?ml)$/i;

interface Reading {
  recursive?: boolean;
  /** How the caller's user asks for subfolders. */
  option?: string;
  limits: Limits;
  note(message: string): void;
}

/** A folder stands for the flows that `--flows` would load. Test files are left out, since `*.yaml` brings them along. */
export async function flowFilesAt(paths: string[], reading: Reading): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths.filter((each) => !TEST_FILE.test(each))) {
    files.push(...((await isFolder(path)) ? await flowFilesIn(path, reading, paths) : [path]));
  }
  if (files.length === 0) throw new Refusal("invalid", `${paths[0]} holds test cases. Play them with "baton test".`);
  return [...new Set(files)];
}

/** Refuses to prune a definition whose file is still in one of the folders, and was only not among those `taken`. */
export async function demandGone(
  leaving: { name: string; file: string }[],
  paths: string[],
  taken: string[],
): Promise<void> {
  const known = new Set(taken.map((file) => resolve(file)));
  for (const folder of leaving.length > 0 ? paths : []) {
    if (!(await isFolder(folder))) continue;
    const beside = (await readdir(folder)).map((name) => join(folder, name));
    for (const path of [...beside, ...(await filesBelow(folder, /\.(ya?ml|json)$/i, { onUnreadable() {} }))]) {
      const name = leaving.find(({ file }) => file === basename(path) && !known.has(resolve(path)))?.name;
      if (name === undefined || !(/\.json$/i.test(path) || (await hasTasks(path, DEFAULT_LIMITS)))) continue;
      const fix = `Name that file too, or move it out of ${folder}.`;
      throw new Refusal("invalid", `"${name}" would be deleted, though ${path} is only passed over. ${fix}`);
    }
  }
}

async function isFolder(path: string): Promise<boolean | undefined> {
  return (await stat(path).catch(() => undefined))?.isDirectory();
}

export function passedOver(files: string[], option = "--recursive"): string {
  return `Flows in subfolders are taken only with ${option}. Passed over: ${files.join(", ")}`;
}

async function flowFilesIn(folder: string, reading: Reading, named: string[]): Promise<string[]> {
  const { recursive, option, limits, note } = reading;
  const [files, below] = [[] as string[], [] as string[]];
  for (const file of await listFlowFiles(folder))
    if (await isOtherYaml(file, limits)) note(`Passed over ${file}, which has no "tasks".`);
    else files.push(file);
  for (const file of await filesBelow(folder, FLOW_FILE, { onUnreadable: (message) => note(message) }))
    if (await hasTasks(file, limits)) below.push(file);
  const isNamed = (file: string): boolean =>
    named.some((path) => [file, dirname(file)].some((it) => !relative(path, it)));
  const left = recursive ? [] : below.filter((file) => !isNamed(file));
  if (recursive) files.push(...below);
  else if (left.length > 0) note(passedOver(left, option));
  if (files.length === 0) throw new Refusal("missing", `There is no flow's *.yaml file in ${folder}.`);
  return files;
}
