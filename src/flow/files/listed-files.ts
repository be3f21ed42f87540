// Finds and reads the files that a flow lists.
import { createReadStream } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Bytes, contentOf } from "../../store/blobs/content.ts";
import { isStoreFile, StoreFileError } from "../../store/drivers/open-files.ts";
import { matching } from "../../tasks/files/search.ts";
import type { FlowSource } from "../compile/checked.ts";
import { entriesOf, entryProblem, type FlowFile } from "../compile/listed-files.ts";
import { readDocument } from "../read/document.ts";
import type { Problem } from "../read/problem.ts";
import { Source } from "../read/source.ts";

export interface FilesEntry {
  pattern: string;
  place: Pick<Problem, "file" | "line" | "column">;
}

/** Those with a mistake of their own are left to the flow's check. */
export function filesEntries({ file, source: text }: FlowSource, limits: Limits): FilesEntry[] {
  if (!/files["']?\s*:/.test(text)) return [];
  const source = new Source(file, text);
  const root = readDocument(source, limits);
  const sound = root?.get("tasks") ? entriesOf(root).filter((entry) => !entryProblem(entry)) : [];
  return sound.map((entry) => ({ pattern: entry.text, place: source.locate(entry.offset) }));
}

export async function readListedFiles(
  entries: FilesEntry[],
  folder: string,
  limits: Limits,
): Promise<{ files: FlowFile[]; problems: Problem[] }> {
  const [files, problems, names] = [[] as FlowFile[], [] as Problem[], new Set<string>()];
  for (const { pattern, place } of entries) {
    try {
      const found = await matching(pattern, folder);
      if (found.length === 0)
        throw new Error(
          /[*?[{]/.test(pattern) ? `No file matches ${pattern}` : `There is no file ${pattern} beside the flow`,
        );
      for (const { path, passedOver } of found) {
        const name = relative(folder, path);
        if (passedOver) throw new Error(`${name} cannot be stored. ${passedOver}`);
        if (names.add(name).size > limits.flowFiles)
          throw new Error(overLimit("The number of files", "flowFiles", limits));
        files.push({ name, ...(await identify(name, folder, limits)), listedAs: pattern });
      }
    } catch (error) {
      problems.push({ code: "files.invalid", message: `${(error as Error).message}.`, ...place });
    }
  }
  return { files, problems };
}

async function identify(name: string, folder: string, limits: Limits): Promise<{ sha256: string; mode: number }> {
  const path = await realpath(join(folder, name));
  if (name.startsWith("../") || !path.startsWith(join(await realpath(folder), "/")))
    throw new Error(`${name} leads outside the flow's folder, to ${path}`);
  const stats = await stat(path);
  if (isStoreFile(stats)) throw new StoreFileError(name);
  if (stats.size > limits.fileBytes) throw new Error(overLimit(name, "fileBytes", limits));
  return { sha256: (await contentOf(createReadStream(path))).sha256, mode: stats.mode & 0o777 };
}

/** It opens the file only once it is read from. */
export async function* bytesOf(folder: string, name: string): Bytes {
  try {
    yield* createReadStream(join(folder, name));
  } catch (error) {
    throw new Refusal("invalid", `Cannot read ${name}: ${(error as Error).message}`);
  }
}
