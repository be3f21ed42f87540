import { CLEANUP, UNDO } from "../../engine/cleanup.ts";
import type { Graph } from "../../engine/graph.ts";
import type { Evaluate, StepContext } from "../../engine/kind.ts";
import type { Outline } from "../../engine/outline.ts";
import { type Attempt, ROOT_TOKEN, type RunHead, type Token } from "../../engine/run.ts";
import { timeUpAt } from "../../engine/standstills.ts";
import type { RunView } from "../../engine/state.ts";
import { isCalledRun } from "../../engine/undo-state.ts";
import { parseDurationMs } from "../../expressions/duration.ts";
import { asNumber, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Sliced } from "../../expressions/slices.ts";
import type { Command } from "../commands.ts";
import { control } from "../control/control.ts";
import { type Body, type FlowGraph, type Task, verbOf } from "../model.ts";
import type { Field } from "../read/field.ts";
import { isSecretRun } from "../values/secret-output.ts";
import { isHalf } from "../verbs/copy.ts";
import type { Bodies } from "./body.ts";
import { edgeOf } from "./edges.ts";
import { flowExplainer } from "./explainer.ts";
import { readLock } from "./lock.ts";
import { outlineFlow } from "./outline.ts";
import { readRate } from "./rate.ts";
import { removedTask } from "./removed-task.ts";
import type { Trigger } from "./triggers.ts";

export function* compileGraph(
  root: Field,
  triggers: ReadonlyMap<string, Trigger>,
  bodies: Bodies,
  limits: Limits,
): Sliced<FlowGraph> {
  const { values } = bodies.context;
  const top = yield* bodies.top(root, triggers);
  const section = root.get("finally");
  const cleanup = section && (yield* bodies.cleanup(section));
  const vars = root.get("vars");
  const outputs: Evaluate<JsonObject> = values.object(root.get("outputs"));
  const hasSecretSignal = ["signal", "group", "each"].some((verb) => bodies.context.secretVerbs.has(verb));
  const warnAfterMs = parseDurationMs(root.get("warn_after")?.text);

  function bodyAt({ parent, index }: Token, run: RunView): Body | undefined {
    const container = run.attempt(parent);
    const owner = container ? taskOf(container, run) : { body: top, cleanup, undo: undefined };
    if (index === UNDO) return owner.undo;
    return index === CLEANUP ? owner.cleanup : owner.body;
  }
  function taskOf(attempt: Attempt, run: RunView): Task {
    const { task, token } = ((isHalf(attempt) || isCalledRun(attempt)) && run.attempt(attempt.token.parent)) || attempt;
    const known = bodyAt(token, run)?.tasks.get(task);
    return found(known ?? (run.head.migrations && removedTask(attempt, root)), "task", task);
  }

  const firstVars = vars && values.firstVars(vars);
  let outline: Outline | undefined;
  const graph: FlowGraph = {
    limits,
    secrets: values.secrets.length > 0 ? values.secrets : undefined,
    retentionMs: parseDurationMs(root.get("retention")?.text),
    hasFiles: bodies.context.flowFiles !== undefined,
    tasks: top.tasks,
    cleanup,
    firstLinks: top.firstLinks,
    taskOf,
    explainer: flowExplainer(taskOf, top.firstLinks, triggers),
    edgesFrom: (trigger) => found(top.firstLinks.get(trigger), "trigger", trigger).map(edgeOf),
    nodeOf(attempt, run) {
      const { node, halves } = taskOf(attempt, run);
      if (isCalledRun(attempt)) return node.undo?.called ?? node;
      return halves?.find(({ name }) => name === attempt.task) ?? node;
    },
    vars: firstVars,
    firstVars: vars,
    carryVars: (step, names) =>
      firstVars && names.length > 0 && step.setVars(firstVars(step, ROOT_TOKEN, new Set(names))),
    outline() {
      const { folder, release, flowFiles } = bodies.context;
      outline ??= outlineFlow(graph, root, values.references, JSON.stringify([folder, release?.(), flowFiles?.()]));
      return outline;
    },
    lock: readLock(root.get("lock"), values),
    rate: readRate(root.get("rate"), values),
    priority: asNumber(root.get("priority")?.value) ?? 0,
    finally: cleanup?.first,
    deadline: flowDeadline(root.get("timeout")?.text),
    warnAt: (head) => (warnAfterMs === undefined ? undefined : timeUpAt(head, clockStart(head), warnAfterMs)),
    control(step, command) {
      // One that comes early is stored before it is known which task takes it.
      if (command.op === "signal" && (hasSecretSignal || isSecretRun(step.head))) step.hide(command.data ?? null);
      control(step, command as Command, top.tasks);
    },
    labelAttempt: (at, run) => ({ status: at.status, type: verbOf(graph, at, run), name: at.task }),
    conclude(step, outcome) {
      const output = outcome.status === "succeeded" ? outputs(step, ROOT_TOKEN) : {};
      if (isSecretRun(step.head)) step.hide(output);
      return { ...outcome, output };
    },
    amend: showFailedCleanups,
  };
  return graph;
}

/** A canceled attempt's error goes no further by itself, and the operator must learn what was left behind. */
function showFailedCleanups(step: StepContext): void {
  const { status, error } = step.head;
  if (status === "succeeded") return;
  // One for each task, however many items ran it.
  const untold = new Map<string, string>();
  for (const { token, task, status, exit, endedAt = 0, error: cause } of step.allAttempts()) {
    const hasFailed = token.index === CLEANUP && status === "failed" && exit !== "retried";
    const text = `The cleanup "${task}" failed`;
    if (hasFailed && endedAt >= clockStart(step.head) && !error?.includes(text)) untold.set(task, `${text}: ${cause}`);
  }
  if (untold.size > 0) step.amendEnding({ error: [error ?? [], ...untold.values()].flat().join("; ") });
}

/** A retry gives the run its whole time again. */
function clockStart({ extra, createdAt }: RunHead): number {
  return asNumber(extra.retriedAt) ?? createdAt;
}

function flowDeadline(written: string | undefined): Graph["deadline"] {
  const timeoutMs = parseDurationMs(written);
  if (timeoutMs === undefined) return undefined;
  const outcome = { status: "failed", error: `The run timed out after ${written}`, cause: "timeout" } as const;
  return (head) => {
    const atMs = timeUpAt(head, clockStart(head), timeoutMs);
    return atMs === undefined ? undefined : { atMs, outcome };
  };
}

function found<T>(value: T | undefined, noun: string, name: string): T {
  if (value === undefined) throw new Error(`The flow has no ${noun} "${name}"`);
  return value;
}
