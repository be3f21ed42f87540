import { statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Limits } from "../../expressions/limits.ts";
import type { Finding } from "../check/check-paths.ts";
import type { FlowSource } from "../compile/checked.ts";
import { readDocument } from "../read/document.ts";
import type { Field } from "../read/field.ts";
import { Source } from "../read/source.ts";

/** A word such as `./load` or `load.py`, unless the command writes to it. */
const SCRIPT =
  /(?<=^|[\s"'=;&|(`])(?<!>\s?["']?)(\.\/[^\s"';&|)<>`]+|\w[\w./-]{0,200}\.(?:sh|bash|py|[cm]?js|ts|rb|pl|php))(?=$|[\s"';&|)<>`])/g;

/** Warns of the scripts beside a flow that its commands name, and that would not go with it to a server or agent. */
export function unlistedScripts({ file, source: text, folder, files = [] }: FlowSource, limits: Limits): Finding[] {
  if (folder === undefined || text.search(SCRIPT) < 0) return [];
  const [source, known] = [new Source(file, text), new Set(files.map(({ name }) => name))];
  for (const task of commandsIn(readDocument(source, limits))) {
    const [run, cwd] = [task.get("run") as Field, task.get("cwd")?.text ?? ""];
    const given = task
      .get("input_files")
      ?.pairs()
      .map(([path]) => join(path));
    for (const word of isAbsolute(cwd) ? [] : [run, ...run.items])
      for (const { 0: path, index } of word.text.matchAll(SCRIPT)) {
        const name = join(cwd, path);
        if (known.has(name) || given?.includes(name) || name.startsWith("../") || !isFile(join(folder, name))) continue;
        known.add(name);
        const message = `${name} lies beside the flow, but is not stored with it. List it in "files".`;
        word.report("files.unlisted", message, index);
      }
  }
  return source.problems
    .filter(({ code }) => code === "files.unlisted")
    .map((problem) => ({ ...problem, severity: "warning", path: [] }));
}

function* commandsIn(field: Field | undefined): Generator<Field> {
  if (field?.get("run") && field.get("run")?.form !== "map") yield field;
  for (const [, inner] of field?.pairs() ?? []) yield* commandsIn(inner);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
