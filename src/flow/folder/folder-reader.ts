import { realpath, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { matching } from "../../tasks/files/search.ts";
import { BACKGROUND_READER, checkInBackground, showsTasksInBackground } from "../background/check.ts";
import { type DeclaredFlow, InvalidFlow } from "../compile/checked.ts";
import { FLOW_FILE, listFlowFiles, readFlowFile } from "../files/flow-files.ts";
import { filesBelow, hasTasks, listedYaml } from "../files/subfolders.ts";

export interface FolderSettings {
  /** Absolute, with its links as they were named. */
  root: string;
  recursive: boolean;
  /** The real path of the data folder, in which runs may write YAML of their own. */
  data: string;
  limits: Limits;
  warn(message: string): void;
}

interface Entry {
  /** The flow's file, and the calendars that it names. */
  paths: string[];
  /** Those of its `files`, and the YAML among what they match. */
  patterns: string[];
  listed?: string[];
  /** What those were at the last look, and when they were read. */
  stamp?: string;
  readStamp?: string;
  /** What was read, or why it could not be. The same again is neither checked nor complained of. */
  text?: string;
  good?: DeclaredFlow;
  /** It is told once the look is over, unless the file is one that a flow lists. */
  untold?: Refusal;
}

/**
 * Knows which flows a folder holds. It looks instead of listening, since a watcher stays with a link's old target, and
 * hears nothing from a folder that was replaced, or from a network drive.
 */
export class FolderReader {
  /** Whether a file was being written at the last look. */
  isUnsettled = false;
  private entries: Map<string, Entry> | undefined;
  private unreadable: string[] = [];
  private listed = new Set<string>();

  constructor(private readonly settings: FolderSettings) {}

  get flows(): DeclaredFlow[] {
    return [...(this.entries ?? [])].flatMap(([file, { good }]) => (good && !this.isListed(file) ? good : []));
  }

  /** Whether it is among a flow's `files`, and so is no flow. */
  isListed(file: string): boolean {
    return this.listed.has(file);
  }

  /** A broken file may, and so may one that cannot be seen. */
  mayHold(file: string, name: string): boolean {
    const entry = this.entries?.get(file);
    if (entry) return !this.isListed(file) && (entry.good?.flow.name ?? name) === name;
    return this.unreadable.some((folder) => file.startsWith(join(folder, "/")));
  }

  /** Gives whether anything has changed. */
  async look(): Promise<boolean> {
    const [before, files] = [this.entries, await this.list()];
    const entries = new Map(
      files.map((file): [string, Entry] => [file, before?.get(file) ?? { paths: [file], patterns: [] }]),
    );
    let hasChanged = before?.size !== entries.size || files.some((file) => !before.has(file));
    this.isUnsettled = false;
    for (const [file, entry] of entries) {
      const stamp = await stampOf(file, entry);
      // An editor saves in several writes, so a file is read once it is the same at two looks.
      const isStill = !before || stamp === entry.stamp;
      entry.stamp = stamp;
      if (isStill && stamp !== entry.readStamp && (await this.read(file, entry))) hasChanged = true;
      this.isUnsettled ||= stamp !== entry.readStamp;
    }
    this.entries = entries;
    this.listed = new Set([...entries.values()].flatMap(({ listed = [] }) => listed));
    for (const [file, entry] of entries) {
      // A file that has just come may be listed by a flow that is yet to be read.
      if (!entry.untold || this.isListed(file) || (before && this.isUnsettled)) continue;
      this.complain(entry.untold);
      entry.untold = undefined;
    }
    return hasChanged;
  }

  private async list(): Promise<string[]> {
    const { root, recursive, data, warn } = this.settings;
    const [files, unreadable] = [await listFlowFiles(root), [] as string[]];
    const onUnreadable = (message: string, folder: string): void => {
      if (!this.unreadable.includes(folder)) warn(message);
      unreadable.push(folder);
    };
    const below = recursive ? await filesBelow(root, FLOW_FILE, { onUnreadable, except: data }) : [];
    this.unreadable = unreadable;
    return [...files, ...below];
  }

  private async read(file: string, entry: Entry): Promise<boolean> {
    const { root, limits } = this.settings;
    const [named, isBelow] = [{ paths: [file], patterns: [] }, dirname(file) !== root];
    const isFlow = !isBelow || entry.good !== undefined || (await hasTasks(file, limits, showsTasksInBackground));
    const read = isFlow && (await readFlowFile(file, limits, named, BACKGROUND_READER).catch(asRefusal));
    // If the link was repointed meanwhile, the text may be one release's and the folder another's.
    if ((await stampOf(file, entry)) !== entry.stamp) return false;
    const text = read instanceof Refusal ? read.message : JSON.stringify(read);
    const isNew = text !== entry.text;
    Object.assign(entry, named, {
      text,
      readStamp: entry.stamp,
      listed: await listedYaml(file, named.patterns, limits),
    });
    if (!isNew) return false;
    entry.untold = undefined;
    try {
      if (read instanceof Refusal) throw read;
      entry.good = read ? await checkInBackground({ ...read, root: isBelow ? root : undefined }, limits) : undefined;
    } catch (error) {
      entry.good = undefined;
      entry.untold = asRefusal(error);
    }
    return true;
  }

  private complain(refusal: Refusal): void {
    const { warn } = this.settings;
    const problems = refusal instanceof InvalidFlow ? refusal.problems : [];
    for (const { file, line, column, message } of problems) warn(`${file}:${line}:${column}: ${message}`);
    if (problems.length === 0) warn(refusal.message);
  }
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}

/** Changes when one of the files does, or a link on the way to it. */
async function stampOf(file: string, { paths, patterns }: Entry): Promise<string> {
  const matched = await Promise.all(patterns.map((pattern) => matching(pattern, dirname(file))));
  const stamps = [...paths, ...matched.flat().map(({ path }) => path)].map(async (path) => {
    const [folder, { ino, size, mtimeMs, ctimeMs }] = await Promise.all([realpath(dirname(path)), stat(path)]);
    return [path, folder, ino, size, mtimeMs, ctimeMs];
  });
  return JSON.stringify(await Promise.all(stamps.map((stamp) => stamp.catch(() => null))));
}
