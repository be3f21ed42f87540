import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { DEFAULT_LIMITS, type Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { FLOW_FILE, listFlowFiles, readText } from "./flow-files.ts";
import { filesEntries } from "./listed-files.ts";
import { filesBelow, hasTasks, isOtherYaml, listedYaml } from "./subfolders.ts";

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
  const [files, listed] = [[] as string[], new Set<string>()];
  for (const path of paths.filter((each) => !TEST_FILE.test(each))) {
    files.push(...((await isFolder(path)) ? await flowFilesIn(path, reading, paths, listed) : [path]));
    if (files.at(-1) === path) await addListed(listed, [path], reading.limits);
  }
  if (files.length === 0) throw new Refusal("invalid", `${paths[0]} holds test cases. Play them with "baton test".`);
  return [...new Set(files)].filter((file) => !listed.has(resolve(file)));
}

async function addListed(listed: Set<string>, files: string[], limits: Limits): Promise<void> {
  // A pipe can be read only once.
  for (const file of files.filter((each) => /\.(ya?ml|json)$/i.test(each))) {
    const source = await readText(file, limits).catch(() => "");
    const patterns = filesEntries({ source, file }, limits).map(({ pattern }) => pattern);
    for (const path of await listedYaml(file, patterns, limits)) listed.add(path);
  }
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

async function flowFilesIn(folder: string, reading: Reading, named: string[], listed: Set<string>): Promise<string[]> {
  const { recursive, option, limits, note } = reading;
  const [files, below] = [[] as string[], [] as string[]];
  const own = await listFlowFiles(folder);
  const inner = await filesBelow(folder, FLOW_FILE, { onUnreadable: (message) => note(message) });
  await addListed(listed, [...own, ...inner], limits);
  for (const file of own.filter((each) => !listed.has(resolve(each))))
    if (await isOtherYaml(file, limits)) note(`Passed over ${file}, which has no "tasks".`);
    else files.push(file);
  for (const file of inner) if (!listed.has(resolve(file)) && (await hasTasks(file, limits))) below.push(file);
  const isNamed = (file: string): boolean =>
    named.some((path) => [file, dirname(file)].some((it) => !relative(path, it)));
  const left = recursive ? [] : below.filter((file) => !isNamed(file));
  if (recursive) files.push(...below);
  else if (left.length > 0) note(passedOver(left, option));
  if (files.length === 0) throw new Refusal("missing", `There is no flow's *.yaml file in ${folder}.`);
  return files;
}
