import type { Deadline, Edge, Kind, Node } from "../engine/graph.ts";
import { instantKind } from "../engine/kinds/instant.ts";
import type { Attempt } from "../engine/run.ts";
import { asNumber } from "../expressions/json.ts";
import { checkShape, chooseKey } from "./check-shape.ts";
import { parseDurationMs } from "./duration.ts";
import type { Entry, Field } from "./field.ts";
import { readRetry, retryShape } from "./retry.ts";
import { about, COUNT, type Keys, type Shape, settings, TEXT, TIME_LIMIT } from "./shapes.ts";
import { VERBS } from "./verbs/table.ts";
import type { Behavior, Context, Verb } from "./verbs/verb.ts";

/** A task while its flow is compiled. Its node is finished once the edges are known. */
export interface Task {
  key: Field;
  field: Field;
  verb: string | undefined;
  node: { -readonly [Key in keyof Node]: Node[Key] } & { edges: Edge[] };
}

type DeadlineOf = (open: Attempt) => Deadline | undefined;

const VERB_NAMES = Object.keys(VERBS);
/** Stands in for a verb that was reported as a mistake. */
const NO_BEHAVIOR: Behavior = { kind: instantKind(() => ({ status: "failed" })) };
const shapes = new Map<string, Shape>();

function commonKeys(): Keys {
  return {
    description: about("What it is for.", TEXT),
    retry: about("Tries a failed attempt again.", retryShape()),
    timeout: about("Cancels an attempt that takes longer, which then counts as failed.", TIME_LIMIT),
    max_visits: about("Fails the run if one token reaches the task more often.", COUNT),
  };
}

/** Built on first use, so that a flow pays only for its own verbs. */
export function taskShape(name: string, verb: Verb): Shape {
  const shape = shapes.get(name) ?? settings({ [name]: verb.shape() }, { ...verb.beside?.(), ...commonKeys() });
  shapes.set(name, shape);
  return shape;
}

function keysBesideVerbs(): string[] {
  return [commonKeys(), ...Object.values(VERBS).map((verb) => verb.beside?.() ?? {})].flatMap(Object.keys);
}

export function readTask({ key, value: field }: Entry, context: Context): Task {
  const verb = chooseKey(field, "verb", VERB_NAMES, keysBesideVerbs);
  const behavior = verb === undefined ? NO_BEHAVIOR : compileVerb(key.text, verb, field, context);
  const policy = readRetry(field.get("retry"));
  const node: Task["node"] = {
    name: key.text,
    kind: withEmptyOutput(behavior.kind),
    edges: [],
    joins: behavior.joins,
    maxVisits: asNumber(field.get("max_visits")?.value),
    retryDelayMs: (failed) => (behavior.retry ? behavior.retry(failed, policy) : policy(failed.retries + 1)),
    deadline: earliest(timeoutOf(field), behavior.deadline),
  };
  return { key, field, verb, node };
}

function compileVerb(task: string, name: string, field: Field, context: Context): Behavior {
  const verb = VERBS[name];
  if (!verb) return NO_BEHAVIOR;
  checkShape(field, taskShape(name, verb), `"${task}"`);
  return verb.compile(field.main(name), context, field);
}

/** An attempt that ends with nothing to give, as on a timeout, still has an output that expressions can look into. */
export function withEmptyOutput(kind: Kind): Kind {
  return {
    ...kind,
    prepare(turn, attempt) {
      attempt.output = {};
      kind.prepare?.(turn, attempt);
    },
  };
}

export function timeoutOf(task: Field): DeadlineOf | undefined {
  const written = task.get("timeout")?.text;
  const timeoutMs = parseDurationMs(written);
  if (timeoutMs === undefined) return undefined;
  const outcome = { status: "failed", error: `Timed out after ${written}`, cause: "timeout" } as const;
  return ({ enteredAt }) => (enteredAt === undefined ? undefined : { atMs: enteredAt + timeoutMs, outcome });
}

export function earliest(first: DeadlineOf | undefined, second: DeadlineOf | undefined): DeadlineOf | undefined {
  if (!first || !second) return first ?? second;
  return (open) => {
    const [a, b] = [first(open), second(open)];
    return a && b && b.atMs < a.atMs ? b : (a ?? b);
  };
}
