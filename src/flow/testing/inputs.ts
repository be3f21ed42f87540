// What a task was given, as a test sees it.
import type { Attempt } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { isCalledRun } from "../../engine/undo-state.ts";
import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { maskOf } from "../../expressions/mask.ts";
import { ANYTHING, either, listOf, mapOf } from "../../expressions/shapes.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { itemsOf } from "../../triggers/kind.ts";
import { itemPathOf } from "../control/control.ts";
import type { FlowGraph, Task } from "../model.ts";
import type { Field } from "../read/field.ts";
import { isHalf } from "../verbs/copy.ts";
import { compareValues, MAX_TOLD } from "./differences.ts";
import type { TaskTable } from "./task-table.ts";

/** By verb, the settings that are a task's input. The input of a worker or a call is its `input`. */
const SETTINGS: Record<string, string[] | undefined> = {
  run: ["run", "env", "stdin", "cwd", "user"],
  http: ["url", "method", "headers", "query", "body"],
  llm: ["url", "key", "model", "system", "prompt", "messages", "schema", "temperature", "max_tokens"],
  sql: ["url", "query", "params"],
  mail: ["to", "cc", "from", "subject", "text", "html"],
  publish: ["url", "topic", "key", "headers", "body"],
  copy: ["from", "to"],
  mcp: ["url", "headers", "tool", "arguments"],
};
export const TOUCHES_WORLD = Object.keys(SETTINGS);
const VERBS = ["worker", "call", ...TOUCHES_WORLD];

export const INPUTS = mapOf(
  either("a map, or a list with one for each visit", mapOf(ANYTHING), listOf(mapOf(ANYTHING))),
);

export type ExpectedInputs = { name: string; task: Task; expected: Field }[];

/** Without what only its executor needs. */
export function inputOf({ verb = "" }: Task, input: Json): JsonObject {
  const [settings, all] = [SETTINGS[verb], isObject(input) ? input : {}];
  if (!settings) return all;
  const usual = verb === "http" ? { method: "body" in all || "file" in all ? "POST" : "GET" } : undefined;
  return { ...usual, ...Object.fromEntries(Object.entries(all).filter(([key]) => settings.includes(key))) };
}

export function readExpectedInputs(section: Field | undefined, tasks: TaskTable): ExpectedInputs {
  if (section?.form === "map" && section.entries.size === 0)
    section.report("input.empty", "This checks nothing. Name a task, and what it must be given.");
  return [...(section?.entries.values() ?? [])].flatMap(({ key, value }) => {
    const task = tasks.find(key);
    if (!task) return [];
    const { verb = "" } = task;
    if (!VERBS.includes(verb))
      key.report("input.none", `"${key.text}" is a ${verb} task. Only these have an input: ${VERBS.join(", ")}.`);
    const [settings, maps] = [SETTINGS[verb], itemsOf(value)];
    if (maps.length > 0 && maps.every(({ form, entries }) => form === "map" && entries.size === 0))
      value.report("input.empty", 'This would accept any input. Write a key, or count the tries under "attempts".');
    for (const [name, entry] of maps.flatMap(({ entries }) => [...entries]))
      if (settings && !settings.includes(name)) entry.key.reportUnknown("setting", name, settings);
    return { name: key.text, task, expected: value };
  });
}

/** `runs` has the run under test and those that it called, in the order of their starts. */
export function compareInputs(expectations: ExpectedInputs, runs: RunSnapshot[]): string[] {
  return expectations.flatMap(({ name, task, expected }) => {
    const visits = runs.flatMap((live) => visitsTo(task, live));
    const [place, isList] = [`inputs.${name}`, expected.form === "list"];
    if (isList ? visits.length !== expected.items.length : visits.length === 0)
      return `${place}: expected ${countVisits(isList ? expected.items.length : 1)}, but got ${visits.length || "none"}`;
    const differences = visits.flatMap(({ live, attempt, items }, at) => {
      const where = [visits.length > 1 && `visit ${at + 1}`, items.length > 0 && `item ${items.join(".")}`];
      const suffix = where.some(Boolean) ? ` (${where.filter(Boolean).join(", ")})` : "";
      const [input, mask] = [inputOf(task, attempt.input), maskOf(live.run.head.masks)];
      return (expected.items[at] ?? expected)
        .pairs()
        .flatMap(([key, field]) => {
          const isText = task.verb === "run" && (key === "run" || key === "env");
          return compareValues(`${place}.${key}`, isText ? asTyped(field) : field.value, member(input, key), mask);
        })
        .map((message) => message + suffix);
    });
    return differences.slice(0, MAX_TOLD);
  });
}

/** Items go by their index, so that their order does not depend on which was faster. */
function visitsTo(task: Task, live: RunSnapshot): { live: RunSnapshot; attempt: Attempt; items: number[] }[] {
  const [{ run }, graph] = [live, live.graph as FlowGraph];
  const visits = run
    .allAttempts()
    .filter((attempt) => !isHalf(attempt) && !isCalledRun(attempt) && graph.taskOf(attempt, run) === task)
    .filter((attempt) => isFirstToEnter(attempt, run))
    .map((attempt) => ({ attempt, path: itemPathOf(run, graph, attempt) }));
  const order = (one: number[], other: number[]): number =>
    one.map((part, at) => part - (other[at] ?? 0)).find(Boolean) ?? 0;
  return visits
    .sort((one, other) => order(one.path.flat(), other.path.flat()))
    .map(({ attempt, path }) => ({ live, attempt, items: path.map(([, index]) => index) }));
}

/** A try whose input is broken, or that never got past its lock or rate, was given nothing. */
function isFirstToEnter(attempt: Attempt, run: Run): boolean {
  for (let earlier = attempt; earlier.retries > 0; ) {
    earlier = run.attempt(earlier.from) as Attempt;
    if (earlier.enteredAt !== undefined) return false;
  }
  return attempt.enteredAt !== undefined;
}

function countVisits(count: number): string {
  return count === 1 ? "1 visit" : `${count} visits`;
}

/** A command's arguments and variables are text, so `3` there means "3". */
function asTyped(field: Field): Json {
  if (field.form === "scalar") return field.text;
  if (field.form === "list") return field.items.map(asTyped);
  return Object.fromEntries(field.pairs().map(([key, part]) => [key, asTyped(part)]));
}
