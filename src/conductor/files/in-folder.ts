// A file of definitions is read together with those beside it.
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Diagram } from "../../catalog/diagram.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { FlowSource } from "../../flow/compile/checked.ts";
import { readFlowFile } from "../../flow/files/flow-files.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { workflowDiagram } from "../graph/diagram.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { DefinitionFile } from "./definition-file.ts";
import { contextOf } from "./neighbours.ts";

type Folder = { files: DefinitionFile[]; broken: string[] };

/** So that checking every file of a folder reads it once. Each command or call has its own `Limits`, and so reads anew. */
const alreadyRead = new WeakMap<Limits, Map<string, Promise<Folder>>>();

async function readFolder(folder: string, limits: Limits): Promise<Folder> {
  const found: Folder = { files: [], broken: [] };
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const names = entries.filter((entry) => entry.isFile() || entry.isSymbolicLink()).map(({ name }) => name);
  for (const file of names.filter((name) => /^[^.].*\.json$/i.test(name)).map((name) => join(folder, name))) {
    try {
      found.files.push(new DefinitionFile(await readFlowFile(file, limits), limits));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      found.broken.push(file);
    }
  }
  return found;
}

export function folderOf({ file }: FlowSource, limits: Limits): Promise<Folder> {
  const folders = alreadyRead.get(limits) ?? new Map<string, Promise<Folder>>();
  const reading = folders.get(dirname(file)) ?? readFolder(dirname(file), limits);
  alreadyRead.set(limits, folders.set(dirname(file), reading));
  return reading;
}

/** Checks a file, and gives its workflows. */
export async function checkDefinitions(source: FlowSource, limits: Limits): Promise<WorkflowDef[]> {
  return new DefinitionFile(source, limits).read(contextOf((await folderOf(source, limits)).files, limits)).workflows;
}

/** Of the file's first workflow. */
export async function drawDefinition(source: FlowSource, limits: Limits): Promise<Diagram> {
  const [first] = await checkDefinitions(source, limits);
  if (!first) throw holdsNoWorkflow(source.file);
  return workflowDiagram(first);
}

export function holdsNoWorkflow(file: string): Refusal {
  return new Refusal("invalid", `${file} holds no workflow, which would have "tasks".`);
}
