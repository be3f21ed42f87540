import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { decodeFile } from "../expressions/charset.ts";
import { type Limits, overLimit } from "../expressions/limits.ts";
import { readCalendarFiles } from "../flow/calendars/files.ts";
import type { FlowSource } from "../flow/checked.ts";
import { Refusal } from "../runtime/refusal.ts";
import { isStoreFile, StoreFileError } from "../store/open-files.ts";

/** Hidden files are editors' drafts, and `*.test.yaml` holds a flow's test cases. */
const FLOW_FILE = /^[^.].*(?<!\.test)\.ya?ml$/i;

/** With the dates in its calendars' files. */
export async function readFlowFile(file: string, limits: Limits): Promise<FlowSource & { folder: string }> {
  const [source, folder] = [await readText(file, limits), dirname(resolve(file))];
  const calendars = await readCalendarFiles(source, { file, folder, limits }, (path) =>
    readText(resolve(folder, path), limits),
  );
  return { source, file, folder, calendars };
}

/** It stops at the limit, since the file may be a pipe that has no size. With `fd`, `file` only names it. */
export async function readText(file: string, limits: Limits, fd?: number): Promise<string> {
  const stats = fd === undefined ? await stat(file).catch(cannotRead(file)) : undefined;
  if (stats && isStoreFile(stats)) throw new Refusal("invalid", `${new StoreFileError(file).message}.`);
  const chunks = await createReadStream(file, { fd, end: limits.payloadBytes }).toArray().catch(cannotRead(file));
  const bytes = Buffer.concat(chunks);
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

function cannotRead(path: string): (error: NodeJS.ErrnoException) => never {
  return ({ errno = 0, message }) => {
    throw new Refusal("invalid", `Cannot read ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? message}.`);
  };
}
