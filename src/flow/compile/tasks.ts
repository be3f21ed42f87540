import type { Deadline, Kind } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { timeUpAt } from "../../engine/standstills.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { asNumber } from "../../expressions/json.ts";
import {
  ANYTHING,
  about,
  BOOLEAN,
  COUNT,
  type Keys,
  mapOf,
  NAME,
  type Shape,
  settings,
  TEXT,
  TIME_LIMIT,
} from "../../expressions/shapes.ts";
import type { Sliced } from "../../expressions/slices.ts";
import type { Body, Task } from "../model.ts";
import { checkShape, chooseKey } from "../read/check-shape.ts";
import type { Entry, Field } from "../read/field.ts";
import type { AgentGroup } from "../values/group-agent.ts";
import { asksSameHere } from "../values/request.ts";
import { sealedKind } from "../values/sealing.ts";
import { secretsOf, withSecrecy } from "../values/secret-output.ts";
import { workOf } from "../values/task-key.ts";
import { readRetry, retryShape } from "../verbs/retry-policy.ts";
import { VERBS } from "../verbs/table.ts";
import { type Behaviour, type Context, MISTAKEN, type Verb } from "../verbs/verb.ts";
import { lockShape, readLock } from "./lock.ts";
import { priorityShape, rateShape, readRate } from "./rate.ts";

type DeadlineOf = (open: Attempt) => Deadline | undefined;

const VERB_NAMES = Object.keys(VERBS);
const shapes = new Map<string, Shape>();

/** What a task and a whole flow both take. */
export function guardKeys(task: Shape): Keys {
  return {
    lock: about("Waits its turn for a lock that all runs share, and holds it to its end.", lockShape()),
    rate: about("Limits how many may begin in a period, across all runs. The others wait.", rateShape()),
    priority: about("Higher goes first in queues, and in lines for locks and rates. Default: 0.", priorityShape()),
    warn_after: about("Counts as late after this long, and goes on.", TIME_LIMIT),
    finally: about("Tasks that run in order however it ends, cancel included.", mapOf(task, NAME)),
  };
}

function commonKeys(task: Shape): Keys {
  return {
    ...guardKeys(task),
    undo: about("Tasks that take it back, if the run or a group or item around it fails.", mapOf(task, NAME)),
    description: about("What it is for.", TEXT),
    secret: about("Its output is a secret: later tasks get it, and no view or log shows it.", BOOLEAN),
    retry: about("Tries a failed attempt again.", retryShape()),
    timeout: about("Cancels an attempt that takes longer, which then counts as failed.", TIME_LIMIT),
    max_visits: about("Fails the run if one token reaches the task more often.", COUNT),
  };
}

export function taskShape(name: string, verb: Verb, inner: Shape): Shape {
  return settings({ [name]: verb.shape(inner) }, { ...verb.beside?.(), ...commonKeys(inner) });
}

/** Built on first use, so that a flow pays only for its own verbs. Inner tasks are checked as they are compiled. */
function loadingShape(name: string, verb: Verb): Shape {
  const shape = shapes.get(name) ?? taskShape(name, verb, ANYTHING);
  shapes.set(name, shape);
  return shape;
}

function keysBesideVerbs(): string[] {
  return [commonKeys(ANYTHING), ...Object.values(VERBS).map((verb) => verb.beside?.() ?? {})].flatMap(Object.keys);
}

/** Compiles the tasks that a task holds. */
interface Levels {
  readonly context: Context;
  agentGroup: AgentGroup | undefined;
  container(tasks: Field | undefined, edges: Field | undefined, item: string | undefined): Sliced<Body>;
  cleanup(tasks: Field, inner?: Body): Sliced<Body>;
  undo(tasks: Field, inner?: Body): Sliced<Body>;
}

export function* readTask({ key, value: field }: Entry, levels: Levels): Sliced<Task> {
  const { context, agentGroup } = levels;
  const verb = chooseKey(field, "verb", VERB_NAMES, keysBesideVerbs);
  const [known, setting] = [VERBS[verb ?? ""], field.main(verb ?? "")];
  if (verb && known && !field.source.isSaved) checkShape(field, loadingShape(verb, known), `"${key.text}"`);
  const inside = known?.inside?.(setting);
  levels.agentGroup = known?.agentGroup?.(setting, context.values) ?? agentGroup;
  const body = inside && (yield* levels.container(setting.get("tasks"), setting.get("edges"), inside.item));
  const behaviour = compileVerb(key.text, verb ?? "", field, { ...context, body, agentGroup });
  const policyFor = readRetry(field.get("retry"), context.values);
  const section = field.get("finally");
  const cleanup = section && (yield* levels.cleanup(section, verb === "group" ? body : undefined));
  const written = field.get("undo");
  const undo = written && (yield* levels.undo(written, verb === "group" ? body : undefined));
  levels.agentGroup = agentGroup;
  const undoTasks = Array.from(undo?.tasks.values() ?? [], ({ node }) => node);
  const lines = {
    lock: readLock(field.get("lock"), context.values),
    rate: readRate(field.get("rate"), context.values),
    halves: behaviour.halves,
  };
  const isSecret = field.get("secret")?.value === true;
  if (isSecret) context.secretVerbs.add(verb);
  if (isSecret && (verb === "split" || verb === "join"))
    field.get("secret")?.report("value.invalid", `A ${verb} only passes outputs on. Mark the tasks that make them.`);
  const node: Task["node"] = {
    name: key.text,
    kind: withEmptyOutput(withSecrecy(behaviour.kind, isSecret), lines),
    secretsOf: (outcome) => secretsOf(verb, outcome),
    finally: cleanup?.first,
    undo: (undo ?? behaviour.undoCalled) && { tasks: undoTasks, called: behaviour.undoCalled, workOf },
    keeping: behaviour.asksSame && { asksSame: behaviour.asksSame, workOf },
    warnAfterMs: parseDurationMs(field.get("warn_after")?.text),
    reportsFailure: behaviour.reportsFailure,
    edges: [],
    joins: behaviour.joins,
    maxVisits: asNumber(field.get("max_visits")?.value),
    priority: asNumber(field.get("priority")?.value),
    retryDelayMs(failed, step, skipsCondition) {
      const policy = policyFor(failed, step, skipsCondition);
      return behaviour.retry ? behaviour.retry(failed, policy) : policy(failed.retries + 1, failed.job?.retryAfterMs);
    },
    leaseMs: behaviour.leaseMs,
    deadline: earliest(timeoutOf(field), behaviour.deadline),
  };
  return { key, field, verb, node, ...lines, links: [], body, cleanup, undo, groupAgent: agentGroup?.field };
}

function compileVerb(task: string, name: string, field: Field, context: Context): Behaviour {
  const verb = VERBS[name];
  if (!verb) return { kind: MISTAKEN };
  const compile = (): Behaviour => verb.compile(field.main(name), context, field, task);
  if (!verb.takesSecrets) return compile();
  const [behaviour, hasSecrets] = context.values.withSecrets(compile);
  const kind = hasSecrets ? sealedKind(behaviour.kind) : behaviour.kind;
  return { ...behaviour, kind, asksSame: asksSameHere };
}

/** An attempt that ends with nothing to give, as on a timeout, still has an output that expressions can look into. */
export function withEmptyOutput(kind: Kind, { lock, rate, halves }: Pick<Task, "lock" | "rate" | "halves">): Kind {
  return {
    ...kind,
    prepare(step, attempt) {
      step.update(attempt, { output: {} });
      if (lock) step.update(attempt, { lock: lock(step, attempt.token) });
      kind.prepare?.(step, attempt);
      if (rate)
        step.update(attempt, { rate: { ...rate(step, attempt.token), isQueued: Boolean(attempt.job ?? halves) } });
    },
  };
}

export function timeoutOf(task: Field): DeadlineOf | undefined {
  const written = task.get("timeout")?.text;
  const timeoutMs = parseDurationMs(written);
  if (timeoutMs === undefined) return undefined;
  const outcome = { status: "failed", error: `Timed out after ${written}`, cause: "timeout" } as const;
  return (open) => {
    const atMs = open.enteredAt === undefined ? undefined : timeUpAt(open, open.enteredAt, timeoutMs);
    return atMs === undefined ? undefined : { atMs, outcome };
  };
}

export function earliest(first: DeadlineOf | undefined, second: DeadlineOf | undefined): DeadlineOf | undefined {
  if (!first || !second) return first ?? second;
  return (open) => {
    const [a, b] = [first(open), second(open)];
    return a && b && b.atMs < a.atMs ? b : (a ?? b);
  };
}
