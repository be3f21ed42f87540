import { isUtf8 } from "node:buffer";
import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, normalize } from "node:path";
import { getSystemErrorMap } from "node:util";
import { escapedText } from "../../expressions/charset.ts";
import { inSlices } from "../../expressions/slices.ts";
import type { Selector } from "../placement.ts";
import { type Matcher, matcherOf } from "./name-pattern.ts";
import { spelledOut } from "./spellings.ts";

const WILDCARD = /[*?]/;
/** Why a file that nearly matches is passed over. */
const NEAR_MISSES = {
  hidden: "Its name begins with a dot",
  otherCase: "Its extension is in another case than the trigger's",
};

export interface Files {
  pattern: string;
  folder: string;
  stableMs: number;
  agent?: Selector;
  /** Whether `*.csv` takes `A.CSV`. It does not for a trigger that release 0.1.0 stored, until its path is changed. */
  takesAnyCase?: boolean;
  /** The endings of the companions that each file needs. */
  with?: string[];
}

export interface File {
  path: string;
  size: number;
  modifiedAt: number;
  agent?: string;
  /** Why it starts no run. */
  passedOver?: string;
  /** One for each of those endings. */
  companions?: Pick<File, "path" | "size" | "modifiedAt" | "changedAt">[];
  /** A companion's ctime. An empty trailer that is copied anew with its old time differs in nothing else. */
  changedAt?: number;
}

type Entry = { name: string; isFile: boolean; isNotText?: boolean };

/**
 * What a path, folder or pattern stands for, in order. Names that begin with a dot are left out as by a shell, unless
 * `takesWholeFolder` is set and a folder is named.
 */
export async function matching(pattern: string, folder: string, { takesWholeFolder = false } = {}): Promise<File[]> {
  const isFolder = (await stat(join(folder, pattern)).catch(() => undefined))?.isDirectory();
  const files = isFolder ? { pattern: `${pattern}/**`, takesHidden: takesWholeFolder } : { pattern };
  const { found } = await new FileSearch({ ...files, folder }).run();
  return [...found.values()]
    .filter(({ passedOver = "" }) => !Object.values(NEAR_MISSES).includes(passedOver))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** One look at the files that match a pattern. It opens none, since closing a SQLite store's file would drop the process's locks. */
export class FileSearch {
  /** By path, with those that are passed over. */
  readonly found = new Map<string, File>();
  /** A folder that the pattern names, and that is not there. */
  missing: string | undefined;
  private readonly patterns = new Map<string, Matcher>();

  constructor(private readonly files: Omit<Files, "stableMs"> & { takesHidden?: boolean }) {}

  async run(): Promise<this> {
    const { pattern, folder } = this.files;
    for (const path of spelledOut(pattern)) {
      const parts = normalize(path).split("/").filter(Boolean);
      await this.visit(isAbsolute(path) ? "/" : folder, parts, true);
    }
    return this;
  }

  /** `isNamed` holds as long as no wildcard has led here. */
  private async visit(path: string, [part, ...rest]: string[], isNamed: boolean): Promise<void> {
    if (part === undefined) return this.take(path, isNamed);
    if (part === "**" && rest[0] === "**") return this.visit(path, rest, isNamed);
    if (part === "**") return this.descend(path, rest.length > 0 ? rest : ["*"], []);
    const isName = !WILDCARD.test(part);
    if (isName && (await lstat(join(path, part)).catch(() => undefined)))
      return this.visit(join(path, part), rest, isNamed);

    const matcher = this.patterns.get(part) ?? matcherOf(part);
    this.patterns.set(part, matcher);
    const entries = await this.list(path);
    const matches = await inSlices(matcher(entries.map(({ name }) => name)));
    let isFound = false;
    for (const [at, { name, isFile, isNotText }] of entries.entries()) {
      const match = matches[at];
      if (match === "too slow")
        this.passOver(join(path, name), "Matching its name takes too long. Simplify the pattern");
      if (!match || match === "too slow" || (rest.length > 0 && (isFile || match !== "match"))) continue;
      isFound = true;
      const inner = join(path, name);
      if (isNotText) this.passOver(inner, "Its name is not UTF-8 text. Rename it");
      else if (match === "hidden" && !this.files.takesHidden) await this.take(inner, false, NEAR_MISSES.hidden);
      else if (match === "other case" && !this.files.takesAnyCase) await this.take(inner, false, NEAR_MISSES.otherCase);
      else await this.visit(inner, rest, isNamed && isName);
    }
    if (!isFound && isNamed && isName && rest.length > 0) this.missing = join(path, part);
  }

  /** `above` has the real paths of the folders that led here. */
  private async descend(folder: string, parts: string[], above: string[]): Promise<void> {
    const real = join(await realpath(folder).catch(() => folder), "/");
    if (above.some((outer) => outer.startsWith(real))) return;
    await this.visit(folder, parts, false);
    for (const { name, isFile, isNotText } of await this.list(folder)) {
      if (isFile || (name.startsWith(".") && !this.files.takesHidden)) continue;
      if (isNotText) this.passOver(join(folder, name), "Its name is not UTF-8 text. Rename it");
      else await this.descend(join(folder, name), parts, [...above, real]);
    }
  }

  private async list(folder: string): Promise<Entry[]> {
    try {
      const entries = await readdir(folder, { withFileTypes: true });
      if (!entries.some(({ name }) => name.includes("\uFFFD")))
        return entries.map((entry) => ({ name: entry.name, isFile: entry.isFile() }));
      const names = await readdir(folder, { encoding: "buffer" });
      return names.map((bytes) => ({ name: escapedText(bytes), isFile: false, isNotText: !isUtf8(bytes) }));
    } catch (error) {
      this.passOverUnreadable(folder, error);
      return [];
    }
  }

  private async take(path: string, isNamed: boolean, passedOver?: string): Promise<void> {
    try {
      const stats = await stat(path);
      if (stats.isFile()) this.found.set(path, { path, size: stats.size, modifiedAt: stats.mtimeMs, passedOver });
      else if (!stats.isDirectory()) this.passOver(path, "It is not an ordinary file");
      else if (isNamed) this.passOver(path, "It is a folder. End the path with /* to fire for the files in it");
    } catch (error) {
      if ((await lstat(path).catch(() => undefined))?.isSymbolicLink()) this.passOver(path, "It is a link to nothing");
      this.passOverUnreadable(path, error);
    }
  }

  private passOverUnreadable(path: string, error: unknown): void {
    const { code, errno = 0, message } = error as NodeJS.ErrnoException;
    // It has been moved away since it was listed, or is no folder.
    if (code === "ENOENT" || code === "ENOTDIR") return;
    this.passOver(path, `It cannot be read: ${getSystemErrorMap().get(errno)?.[1] ?? message}`);
  }

  private passOver(path: string, passedOver: string): void {
    this.found.set(path, { path, size: 0, modifiedAt: 0, passedOver });
  }
}
