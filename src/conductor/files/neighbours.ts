import { groupBy } from "../../expressions/group-by.ts";
import { isObject, type Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type DefinitionContext, readTaskDef, type TaskDef, type WorkflowDef } from "../schemas/definitions.ts";
import { Invalid } from "../schemas/invalid.ts";
import { tasksIn } from "../schemas/walk.ts";
import type { DefinitionFile, Definitions, Entry } from "./definition-file.ts";

/** Lets a workflow's rules see the sound task definitions in these files. */
export function contextOf(files: DefinitionFile[], limits: Limits): DefinitionContext {
  const entries = files.flatMap((file) => file.entries).filter(({ kind }) => kind === "taskDefs");
  const byName = new Map(entries.map(({ name, json }) => [name, json]));
  function taskDef(name: string): TaskDef | undefined {
    try {
      return byName.has(name) ? readTaskDef(byName.get(name)) : undefined;
    } catch (error) {
      if (error instanceof Invalid) return undefined;
      throw error;
    }
  }
  return { limits, taskDef };
}

/**
 * The definitions of a file, followed by those beside it that it lacks. A neighbour that the run or its input names
 * must be sound and have no rival. Any other is taken if it is sound, since an expression may yet give its name.
 */
export function gather(main: DefinitionFile, neighbours: DefinitionFile[], input: Json, limits: Limits): Definitions {
  const context = contextOf([...neighbours, main], limits);
  const all = main.read(context);
  const own = new Set(main.entries.map(({ kind, name }) => `${kind} ${name}`));
  // A file of data may lie there too.
  const others = neighbours.flatMap((file) =>
    file.entries.filter(({ kind, name }) => name && !own.has(`${kind} ${name}`)),
  );
  const named = namedEntries([input, ...main.entries.map(({ json }) => json)], others);
  const used = [...all.workflows];
  const holders = new Map<string, string>();

  for (const entry of others) {
    const { owner, kind, name } = entry;
    const isNamed = named.has(entry);
    const { workflows, taskDefs } = isNamed ? owner.read(context, [entry]) : owner.tryToRead(context, [entry]);
    const key = `${kind} ${workflows[0]?.version} ${name}`;
    const rival = holders.get(key);
    if (rival && isNamed) throw new Refusal("invalid", `${rival} and ${owner.file} both hold "${name}".`);
    if (rival || workflows.length + taskDefs.length === 0) continue;
    holders.set(key, owner.file);
    all.workflows.push(...workflows);
    all.taskDefs.push(...taskDefs);
    if (isNamed) used.push(...workflows);
  }
  refuseMissingChildren(used, all.workflows, main.file);
  return all;
}

/** The entries whose name is a text in the values, or in another such entry. */
function namedEntries(values: Json[], entries: Entry[]): Set<Entry> {
  const unnamed = groupBy(entries, ({ name }) => name);
  const named = new Set<Entry>();
  for (let value = values.pop(); value !== undefined; value = values.pop()) {
    if (Array.isArray(value) || isObject(value)) for (const inner of Object.values(value)) values.push(inner);
    if (typeof value !== "string") continue;
    for (const entry of unnamed.get(value) ?? []) {
      named.add(entry);
      values.push(entry.json);
    }
    unnamed.delete(value);
  }
  return named;
}

function refuseMissingChildren(parents: WorkflowDef[], known: WorkflowDef[], file: string): void {
  for (const { type, subWorkflowParam } of parents.flatMap(({ tasks }) => [...tasksIn(tasks)])) {
    const { name = "", version, workflowDefinition } = subWorkflowParam ?? {};
    if (type !== "SUB_WORKFLOW" || workflowDefinition || name.includes("${")) continue;
    if (known.some((def) => def.name === name && (!version || def.version === version))) continue;
    throw new Refusal(
      "missing",
      `There is no workflow "${name}"${version ? `, version ${version},` : ""} beside ${file}.`,
    );
  }
}
