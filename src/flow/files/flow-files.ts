import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { decodeFile } from "../../expressions/charset.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { isStoreFile, StoreFileError } from "../../store/drivers/open-files.ts";
import { releaseOf } from "../../tasks/release.ts";
import { type FlowSource, InvalidFlow } from "../compile/checked.ts";
import { formatProblems } from "../read/problem.ts";
import { type CalendarReader, readCalendarFiles } from "./calendar-files.ts";
import { type FilesEntry, filesEntries, readListedFiles } from "./listed-files.ts";

/** Hidden files are editors' drafts, and `*.test.yaml` holds a flow's test cases. */
export const FLOW_FILE = /^[^.].*(?<!\.test)\.ya?ml$/i;

export interface FlowReader extends CalendarReader {
  filesEntries(source: FlowSource, limits: Limits): Promise<FilesEntry[]>;
}

/** With its `files`, and the dates in its calendars' files. Their patterns and paths are added to `named`. */
export async function readFlowFile(
  file: string,
  limits: Limits,
  named?: { paths: string[]; patterns: string[] },
  reader?: FlowReader,
): Promise<FlowSource & { folder: string }> {
  const [source, folder] = [await readText(file, limits), dirname(resolve(file))];
  const entries = await (reader?.filesEntries ?? filesEntries)({ source, file }, limits);
  named?.patterns.push(...entries.map(({ pattern }) => pattern));
  const { files, problems } = await readListedFiles(entries, folder, limits);
  if (problems.length > 0) throw new InvalidFlow(formatProblems(problems, source), problems);
  const flow = { source, file, folder, ...(files.length > 0 && { files, filesIn: folder }) };
  const read = (path: string): Promise<string> => {
    named?.paths.push(resolve(folder, path));
    return readText(resolve(folder, path), limits);
  };
  const calendars = await readCalendarFiles(flow, limits, read, reader);
  return { ...flow, release: await releaseOf(folder).catch(cannotRead(folder)), calendars };
}

/** It stops just past the limit, since the file may be a pipe that has no size. */
export async function readBytes(file: string, limits: Limits, fd?: number): Promise<Buffer> {
  const stats = fd === undefined ? await stat(file).catch(cannotRead(file)) : undefined;
  if (stats && isStoreFile(stats)) throw new Refusal("invalid", `${new StoreFileError(file).message}.`);
  const chunks = await createReadStream(file, { fd, end: limits.payloadBytes }).toArray().catch(cannotRead(file));
  return Buffer.concat(chunks);
}

/** With `fd`, `file` only names it. */
export async function readText(file: string, limits: Limits, fd?: number): Promise<string> {
  const bytes = await readBytes(file, limits, fd);
  if (bytes.length > limits.payloadBytes) throw new Refusal("invalid", `${overLimit(file, "payloadBytes", limits)}.`);
  try {
    return decodeFile(bytes, file);
  } catch (error) {
    throw new Refusal("invalid", `${(error as Error).message}. Save it as UTF-8.`);
  }
}

/** Sorted. Subfolders are left alone. */
export async function listFlowFiles(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(cannotRead(folder));
  const files: string[] = [];
  for (const name of names.filter((name) => FLOW_FILE.test(name)).sort()) {
    const file = join(folder, name);
    if ((await stat(file).catch(() => undefined))?.isFile()) files.push(file);
  }
  return files;
}

export function whyUnreadable(path: string, error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  return `Cannot read ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? message}.`;
}

function cannotRead(path: string): (error: unknown) => never {
  return (error) => {
    throw new Refusal("invalid", whyUnreadable(path, error));
  };
}
