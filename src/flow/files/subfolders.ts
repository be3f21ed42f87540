import { readdir, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isMap, parseDocument } from "yaml";
import type { Limits } from "../../expressions/limits.ts";
import { nearest } from "../../expressions/suggest.ts";
import { matching } from "../../tasks/files/search.ts";
import { spend } from "../read/effort.ts";
import { readBytes, whyUnreadable } from "./flow-files.ts";

const TASKS_KEY = /^["']?tasks["']?[ \t]*:/m;

export interface Walk {
  /** Is told of a subfolder that cannot be read, such as `lost+found`, and the walk goes on. */
  onUnreadable(message: string, folder: string): void;
  /** The real path of a folder to leave out. */
  except?: string;
  signal?: AbortSignal;
}

/**
 * The files in a folder's subfolders whose names match, the shallowest first. Hidden folders and `node_modules` are
 * left out. Links are followed, but never upward, and no folder is read twice.
 */
export async function filesBelow(root: string, names: RegExp, walk: Walk): Promise<string[]> {
  const [files, realRoot] = [[] as string[], await realpath(root)];
  const visited = new Set([walk.except]);
  // Links come last, so that a folder which is also there by its own name is known by that.
  const [folders, links] = [[root], [] as string[]];
  for (let folder = folders.shift(); folder && !walk.signal?.aborted; folder = folders.shift() ?? links.shift()) {
    try {
      const real = await realpath(folder);
      if (folder !== root && (visited.has(real) || join(realRoot, "/").startsWith(join(real, "/")))) continue;
      visited.add(real);
      const entries = await readdir(folder, { withFileTypes: true });
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
        const path = join(folder, entry.name);
        const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
        if (target?.isDirectory()) (target === entry ? folders : links).push(path);
        else if (target?.isFile() && folder !== root && names.test(entry.name)) files.push(path);
      }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") walk.onUnreadable(whyUnreadable(folder, error), folder);
    }
  }
  return files;
}

/** Tells a flow, however broken, from the other YAML in a project. One that cannot be read may be a flow. */
export async function hasTasks(
  file: string,
  limits: Limits,
  shows: (text: string) => boolean | Promise<boolean> = showsTasks,
): Promise<boolean> {
  const text = (await readBytes(file, limits).catch(() => undefined))?.toString("latin1");
  return text === undefined || shows(text);
}

/** Takes a character for each byte. */
export function showsTasks(bytes: string): boolean {
  // The key is ASCII, so it shows in any encoding once all else is dropped.
  const text = bytes.replace(/[^\t\n\r -~]/g, "");
  if (TASKS_KEY.test(text)) return true;
  if (!text.includes("tasks")) return false;
  spend(text.length / 2);
  const root = parseDocument(text, { uniqueKeys: false }).contents;
  return isMap(root) && root.has("tasks");
}

/** Whether it is a map with no key that only a flow has, however misspelt. */
export async function isOtherYaml(file: string, limits: Limits): Promise<boolean> {
  const bytes = await readBytes(file, limits).catch(() => undefined);
  if (!bytes || showsTasks(bytes.toString("latin1"))) return false;
  const { contents, errors } = parseDocument(bytes.toString());
  const keys = isMap(contents) && errors.length === 0 ? contents.items.map(({ key }) => String(key)) : [];
  return keys.length > 0 && !keys.some((key) => nearest(key, ["tasks", "edges", "triggers"]));
}

/** The YAML files that a flow lists, which are no flows themselves. A pattern such as `*` leaves its neighbours flows. */
export async function listedYaml(flow: string, patterns: string[], limits: Limits): Promise<string[]> {
  const [folder, listed] = [dirname(resolve(flow)), [] as string[]];
  for (const pattern of patterns)
    for (const { path } of await matching(pattern, folder)) {
      if (!/\.ya?ml$/i.test(path) || path === resolve(flow)) continue;
      const isNeighbour = dirname(path) === folder && path !== join(folder, pattern);
      if (!isNeighbour || !(await hasTasks(path, limits))) listed.push(path);
    }
  return listed;
}
