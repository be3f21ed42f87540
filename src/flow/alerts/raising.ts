import type { Graph } from "../../engine/graph.ts";
import { childRunId, hash } from "../../engine/ids.ts";
import type { StepContext } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { maskOf } from "../../expressions/mask.ts";
import { ALERTED, firedOf } from "../values/fired.ts";
import type { Alert } from "./declarations.ts";
import { ALERT_FLOW, type Delivery } from "./delivery.ts";

/** A script's or a worker's error can be as large as a payload. */
const MAX_ERROR_LENGTH = 2000;

/** Has a graph's runs raise their alerts, as messages of the step in which they fail or become late. */
export function alerting(graph: Graph, alerts: Record<string, Alert>): Graph {
  if (Object.keys(alerts).length === 0) return graph;
  return {
    ...graph,
    ended(step, outcome) {
      graph.ended?.(step, outcome);
      if (outcome.status === "failed") raise(step, alerts, "failed");
    },
    late(step, attempt) {
      graph.late?.(step, attempt);
      if (!attempt || isFirstLate(step, attempt)) raise(step, alerts, "late", attempt?.task);
    },
  };
}

/** A task alerts once in a run, and once more after each retry of the run, however many of its items are late. */
function isFirstLate(step: StepContext, { task }: Attempt): boolean {
  const { extra } = step.head;
  const [told, mark] = [(extra.lateTasks ?? []) as string[], `${task} ${extra.retriedAt ?? 0}`];
  if (told.includes(mark)) return false;
  step.setExtra({ lateTasks: [...told, mark] });
  return true;
}

function raise(step: StepContext, alerts: Record<string, Alert>, event: "failed" | "late", task?: string): void {
  const { id: run, flow, dialect, depth } = step.head;
  const { chain = [] } = firedOf(step.head);
  // An alert is for people, also when a flow passes it on.
  const shownError = event === "failed" ? maskOf(step.head.masks).json(step.head.error) : undefined;
  const masked = shownError !== undefined && shownError !== step.head.error && ({ masked: true } as const);
  const error = shownError?.slice(0, MAX_ERROR_LENGTH) || null;
  const subject = event === "failed" ? `${flow} failed` : `${flow} is late${task ? ` at ${task}` : ""}`;
  const text = `${subject}${error ? `: ${error}` : "."}\n\nbaton why ${run}`;
  const time = new Date(step.nowMs).toJSON();
  for (const [name, { target, on }] of Object.entries(alerts)) {
    // Only a flow can alert in its turn, so this is the one way into a loop.
    if (!on.includes(event) || (target.by === "call" && chain.includes(ALERTED))) continue;
    const id = childRunId({ run, attempt: 0 }, hash(`${name} ${event} ${task} ${step.lastSeq}`), step.nowMs);
    const alert = { id, name, event, flow, run, task: task ?? null, error, time, text, ...masked };
    const delivery: Delivery = { target, subject, alert, chain, retentionMs: step.head.retentionMs };
    const call = { dialect, flow: ALERT_FLOW, input: {}, extra: { delivery } };
    step.send(id, { type: "call", call, wait: false, depth, isAlert: true });
  }
}
