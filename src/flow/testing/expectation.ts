import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { isCalledRun } from "../../engine/undo-state.ts";
import { formatDuration, parseDurationMs } from "../../expressions/duration.ts";
import { asNumber } from "../../expressions/json.ts";
import {
  ANYTHING,
  COUNT,
  DURATION,
  either,
  listOf,
  mapOf,
  oneOf,
  STRING,
  settings,
  TEXT,
  wholeNumber,
} from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import { isHalf } from "../verbs/copy.ts";
import { compareValues, MAX_TOLD } from "./differences.ts";
import { compareFiles, FILES, filesOf, readFiles } from "./files.ts";
import { INPUTS } from "./inputs.ts";
import type { TaskTable } from "./task-table.ts";

const CONTEXT = 4;

const STEP = either(
  'a task\'s name, or a map with "repeat" and "times"',
  STRING,
  settings({ repeat: listOf(STRING, 1), times: COUNT }),
);
export const EXPECTATION = settings(
  {},
  {
    status: oneOf("succeeded", "failed", "canceled", "running", "canceling", "skipped"),
    path: listOf(STEP),
    attempts: mapOf(wholeNumber(0)),
    inputs: INPUTS,
    outputs: mapOf(ANYTHING),
    files: mapOf(FILES),
    error: TEXT,
    took: DURATION,
  },
);

export interface Difference {
  /** The key under `expect`. */
  key: string;
  message: string;
}

/** Reports the names that are none of the flow's tasks. */
export function checkExpectation(expected: Field | undefined, tasks: TaskTable): void {
  for (const name of expected?.get("path")?.items.flatMap(namesIn) ?? []) tasks.checkOwn(name);
  for (const section of ["attempts", "files"])
    for (const { key } of expected?.get(section)?.entries.values() ?? []) tasks.checkOwn(key);
}

function namesIn(step: Field): readonly Field[] {
  return step.form === "map" ? (step.get("repeat")?.items ?? []) : [step];
}

/** A test knows a copy as one task, and a call too. */
export function taskAttempts(run: Run): Attempt[] {
  return run.allAttempts().filter((attempt) => !isHalf(attempt) && !isCalledRun(attempt));
}

export function countAttempts(run: Run): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { task } of taskAttempts(run)) counts.set(task, (counts.get(task) ?? 0) + 1);
  return counts;
}

function expectedStatus(expected: Field | undefined): string {
  return expected?.get("status")?.text ?? (expected?.get("error") ? "failed" : "succeeded");
}

/** For a case whose event the trigger skips. */
export function compareSkip(expected: Field | undefined, rule: string): string[] {
  const status = expectedStatus(expected);
  if (status !== "skipped") return [`status: expected ${status}, but the trigger's "${rule}" skipped the event`];
  const others = [...(expected?.entries.keys() ?? [])].filter((key) => key !== "status");
  return others.map((key) => `${key}: there is no run to compare it with`);
}

export function compare(expected: Field | undefined, run: Run): Difference[] {
  const { status, error, output, createdAt, endedAt } = run.head;
  const [part, path, outputs, took] = ["error", "path", "outputs", "took"].map((key) => expected?.get(key));
  const differences: Difference[] = [];
  const differ = (key: string, message: string): void => void differences.push({ key, message });
  const ending = expectedStatus(expected);
  if (status !== ending) differ("status", `status: expected ${ending}, but ${describeEnd(run)}`);
  if (part && !error?.includes(part.text)) {
    const found = error === undefined ? "there is none" : `got ${JSON.stringify(error)}`;
    differ("error", `error: expected it to contain ${JSON.stringify(part.text)}, but ${found}`);
  }
  const detour = path && comparePaths(path, run);
  if (detour) differ("path", detour);
  const counts = countAttempts(run);
  for (const [task, { rounded: count }] of expected?.get("attempts")?.pairs() ?? []) {
    const found = counts.get(task) ?? 0;
    if (found !== count) differ("attempts", `attempts.${task}: expected ${count}, but got ${found}`);
  }
  if (outputs)
    for (const message of compareValues("outputs", outputs.value, output).slice(0, MAX_TOLD))
      differ("outputs", message);
  for (const [task, files] of expected?.get("files")?.pairs() ?? []) {
    const found = filesOf(run.allAttempts().findLast((attempt) => attempt.task === task));
    for (const message of compareFiles(readFiles(files), found).slice(0, MAX_TOLD))
      differ("files", `files.${task}: ${message}`);
  }
  const [wantedMs, tookMs] = [parseDurationMs(took?.text), endedAt === undefined ? undefined : endedAt - createdAt];
  if (wantedMs !== undefined && tookMs !== wantedMs) {
    const found = tookMs === undefined ? "it never ended" : `got ${formatDuration(tookMs)}`;
    differ("took", `took: expected ${formatDuration(wantedMs)}, but ${found}`);
  }
  return differences;
}

function describeEnd(run: Run): string {
  const { status, error } = run.head;
  if (hasEnded(status)) return `the run ${status === "canceled" ? "was canceled" : status}${error ? `: ${error}` : ""}`;
  const open = new Set(taskAttempts(run).flatMap(({ exit, task }) => (exit ? [] : `"${task}"`)));
  return `the run waits for ever at ${[...open].slice(0, MAX_TOLD).join(", ")}. Add a mock or a signal that ends the wait`;
}

function comparePaths(steps: Field, run: Run): string | undefined {
  const actual = taskAttempts(run).map(({ task }) => task);
  // Written out no further than can be shown, since `times` may be huge.
  const expected: string[] = [];
  for (const step of steps.items) {
    const [tasks, times] = [namesIn(step).map(({ text }) => text), asNumber(step.get("times")?.value) ?? 1];
    for (let round = 0; round < times && expected.length <= actual.length + CONTEXT; round++) expected.push(...tasks);
  }
  let at = 0;
  while (at < actual.length && actual[at] === expected[at]) at++;
  if (at === actual.length && at === expected.length) return undefined;
  const around = (path: string[]): string =>
    [
      ...(at > CONTEXT ? ["..."] : []),
      ...path.slice(Math.max(0, at - CONTEXT), at),
      `[${path[at] ?? "the end"}]`,
      ...path.slice(at + 1, at + CONTEXT),
      ...(path.length > at + CONTEXT ? ["..."] : []),
    ].join(" -> ");
  return `path: differs at attempt ${at + 1}\n  expected ${around(expected)}\n  but got  ${around(actual)}`;
}
