import { readdir, stat } from "node:fs/promises";
import { basename, dirname, extname, join } from "node:path";
import { groupBy } from "../../expressions/group-by.ts";
import type { File } from "../../tasks/files/search.ts";

export const WAITS_FOR = "It waits for";

export function hasEnding(path: string, ending: string): boolean {
  return path.toLowerCase().endsWith(ending.toLowerCase());
}

/** Gives each file with its companions, or passed over for those that it lacks. A companion is no file of its own. */
export async function withCompanions(found: File[], endings: string[]): Promise<File[]> {
  const sets: File[] = [];
  const own = found.filter(({ path }) => !endings.some((ending) => hasEnding(path, ending)));
  for (const [folder, files] of groupBy(own, ({ path }) => dirname(path))) {
    const names = groupBy(await readdir(folder).catch(() => []), (name) => name.toLowerCase());
    for (const file of files) sets.push(file.passedOver === undefined ? await complete(file, endings, names) : file);
  }
  return sets;
}

/** `names` has those in the file's folder, by their lower case. */
async function complete(file: File, endings: string[], names: Map<string, string[]>): Promise<File> {
  const [folder, name] = [dirname(file.path), basename(file.path)];
  // `data.csv.trl` can belong to no other file, so it goes before `data.trl`.
  const stems = [...new Set([name, basename(name, extname(name))])];
  const companions: File[] = [];
  const lacking: string[] = [];
  for (const ending of endings) {
    const spellings = stems.flatMap((stem) =>
      (names.get((stem + ending).toLowerCase()) ?? []).filter((other) => other.startsWith(stem)),
    );
    const companion = await firstFile(spellings.map((other) => join(folder, other)));
    if (companion) companions.push(companion);
    else lacking.push(stems.map((stem) => stem + ending).join(" or "));
  }
  return lacking.length > 0
    ? { ...file, passedOver: `${WAITS_FOR} ${lacking.join(", and ")}` }
    : { ...file, companions };
}

async function firstFile(paths: string[]): Promise<File | undefined> {
  for (const path of paths) {
    const stats = await stat(path).catch(() => undefined);
    if (stats?.isFile()) return { path, size: stats.size, modifiedAt: stats.mtimeMs, changedAt: stats.ctimeMs };
  }
  return undefined;
}
