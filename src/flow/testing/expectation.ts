import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { formatDuration, parseDurationMs } from "../../expressions/duration.ts";
import { asNumber, isObject, type Json, member } from "../../expressions/json.ts";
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
import { show } from "../values/values.ts";
import { isHalf } from "../verbs/copy.ts";
import { canonical } from "./mocks.ts";
import type { TaskTable } from "./task-table.ts";

const CONTEXT = 4;
const MAX_TOLD = 10;

const STEP = either(
  'a task\'s name, or a map with "repeat" and "times"',
  STRING,
  settings({ repeat: listOf(STRING, 1), times: COUNT }),
);
export const EXPECTATION = settings(
  {},
  {
    status: oneOf("succeeded", "failed", "canceled", "running", "canceling"),
    path: listOf(STEP),
    attempts: mapOf(wholeNumber(0)),
    outputs: mapOf(ANYTHING),
    error: TEXT,
    took: DURATION,
  },
);

export interface Expectation {
  status: string;
  path?: { tasks: string[]; times: number }[];
  attempts?: [task: string, count: number][];
  outputs?: Json;
  error?: string;
  tookMs?: number;
}

export interface Difference {
  /** The key under `expect`. */
  key: string;
  message: string;
}

export function readExpectation(field: Field | undefined, tasks: TaskTable): Expectation {
  const checked = (name: Field): string => {
    tasks.checkOwn(name);
    return name.text;
  };
  const error = field?.get("error")?.text;
  return {
    status: field?.get("status")?.text ?? (error === undefined ? "succeeded" : "failed"),
    path: field?.get("path")?.items.map((step) => ({
      tasks: (step.form === "map" ? (step.get("repeat")?.items ?? []) : [step]).map(checked),
      times: asNumber(step.get("times")?.value) ?? 1,
    })),
    attempts: [...(field?.get("attempts")?.entries.values() ?? [])].map(({ key, value }) => [
      checked(key),
      Number(value.rounded),
    ]),
    outputs: field?.get("outputs")?.value,
    error,
    tookMs: parseDurationMs(field?.get("took")?.text),
  };
}

/** A test knows a copy as one task. */
export function taskAttempts(run: Run): Attempt[] {
  return run.allAttempts().filter((attempt) => !isHalf(attempt));
}

export function countAttempts(run: Run): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { task } of taskAttempts(run)) counts.set(task, (counts.get(task) ?? 0) + 1);
  return counts;
}

export function compare(expected: Expectation, run: Run): Difference[] {
  const { status, error, output, createdAt, endedAt } = run.head;
  const differences: Difference[] = [];
  const differ = (key: string, message: string): void => void differences.push({ key, message });
  if (status !== expected.status) differ("status", `status: expected ${expected.status}, but ${describeEnd(run)}`);
  if (expected.error !== undefined && !error?.includes(expected.error)) {
    const found = error === undefined ? "there is none" : `got ${JSON.stringify(error)}`;
    differ("error", `error: expected it to contain ${JSON.stringify(expected.error)}, but ${found}`);
  }
  const path = taskAttempts(run).map(({ task }) => task);
  const detour = expected.path && comparePaths(expected.path, path);
  if (detour) differ("path", detour);
  const counts = countAttempts(run);
  for (const [task, count] of expected.attempts ?? []) {
    const found = counts.get(task) ?? 0;
    if (found !== count) differ("attempts", `attempts.${task}: expected ${count}, but got ${found}`);
  }
  if (expected.outputs !== undefined)
    for (const message of compareValues("outputs", expected.outputs, output).slice(0, MAX_TOLD))
      differ("outputs", message);
  const tookMs = endedAt === undefined ? undefined : endedAt - createdAt;
  if (expected.tookMs !== undefined && tookMs !== expected.tookMs) {
    const found = tookMs === undefined ? "it never ended" : `got ${formatDuration(tookMs)}`;
    differ("took", `took: expected ${formatDuration(expected.tookMs)}, but ${found}`);
  }
  return differences;
}

function describeEnd(run: Run): string {
  const { status, error } = run.head;
  if (hasEnded(status)) return `the run ${status === "canceled" ? "was canceled" : status}${error ? `: ${error}` : ""}`;
  const open = new Set(taskAttempts(run).flatMap(({ exit, task }) => (exit ? [] : `"${task}"`)));
  return `the run waits for ever at ${[...open].slice(0, MAX_TOLD).join(", ")}. Add a mock or a signal that ends the wait`;
}

function comparePaths(steps: NonNullable<Expectation["path"]>, actual: string[]): string | undefined {
  // Written out no further than can be shown, since `times` may be huge.
  const expected: string[] = [];
  for (const { tasks, times } of steps)
    for (let round = 0; round < times && expected.length <= actual.length + CONTEXT; round++) expected.push(...tasks);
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

function compareValues(place: string, expected: Json | undefined, actual: Json | undefined): string[] {
  if (isObject(expected) && isObject(actual)) {
    const keys = new Set([...Object.keys(expected), ...Object.keys(actual)]);
    return [...keys].flatMap((key) => compareValues(`${place}.${key}`, member(expected, key), member(actual, key)));
  }
  if (Array.isArray(expected) && Array.isArray(actual)) {
    const longer = expected.length > actual.length ? expected : actual;
    return longer.flatMap((_, index) => compareValues(`${place}[${index}]`, expected[index], actual[index]));
  }
  const [wanted, found] = [expected, actual].map((value) => (value === undefined ? "nothing" : show(value)));
  return canonical(expected) === canonical(actual) ? [] : [`${place}: expected ${wanted}, but got ${found}`];
}
