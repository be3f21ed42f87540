import { ALERT_FLOW } from "../../catalog/flow-name.ts";
import type { Graph } from "../../engine/graph.ts";
import { attemptId, childRunId, hash } from "../../engine/ids.ts";
import type { StepContext } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { maskOf } from "../../expressions/mask.ts";
import { ALERTED, firedOf } from "../values/fired.ts";
import { approvalRequest } from "../verbs/approval.ts";
import type { Alert } from "./declarations.ts";
import type { AlertBody, Delivery } from "./delivery.ts";

/** A prompt, or a script's or a worker's error, can be as large as a payload. */
const MAX_TEXT_LENGTH = 2000;

/** Has a graph's runs raise their alerts, as messages of the step in which they fail, become late or ask for approval. */
export function alerting(graph: Graph, alerts: Record<string, Alert>): Graph {
  if (Object.keys(alerts).length === 0) return graph;
  return {
    ...graph,
    ended(step, outcome) {
      graph.ended?.(step, outcome);
      if (outcome.status === "failed") raise(step, alerts, trouble(step, "failed"));
    },
    late(step, attempt) {
      graph.late?.(step, attempt);
      if (!attempt || isFirstLate(step, attempt)) raise(step, alerts, trouble(step, "late", attempt?.task));
    },
    entered(step, attempt) {
      const request = approvalRequest(attempt);
      if (request) raise(step, alerts, question(step, attempt, request.prompt));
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

type Occasion = Pick<AlertBody, "event" | "task" | "error" | "message" | "masked" | "text"> &
  Pick<Delivery, "subject" | "attempt">;

/** An alert is for people, also when a flow passes it on. */
function shownText({ head }: StepContext, text: string | undefined): [shown: string | null, { masked?: true }] {
  const shown = maskOf(head.masks).json(text);
  return [shown?.slice(0, MAX_TEXT_LENGTH) || null, shown === text ? {} : { masked: true }];
}

function trouble(step: StepContext, event: "failed" | "late", task: string | null = null): Occasion {
  const { id, flow } = step.head;
  const [error, masked] = shownText(step, event === "failed" ? step.head.error : undefined);
  const subject = event === "failed" ? `${flow} failed` : `${flow} is late${task ? ` at ${task}` : ""}`;
  return { event, task, error, subject, text: `${subject}${error ? `: ${error}` : "."}\n\nbaton why ${id}`, ...masked };
}

function question(step: StepContext, { task, seq }: Attempt, prompt: string): Occasion {
  const { id, flow } = step.head;
  const [message, masked] = shownText(step, prompt);
  const subject = `${flow} waits for approval at ${task}`;
  const text = `${subject}: ${message ?? ""}\n\nbaton approve ${id} ${attemptId(id, seq)}`;
  return { event: "approval", task, error: null, message: message ?? "", subject, text, attempt: seq, ...masked };
}

function raise(step: StepContext, alerts: Record<string, Alert>, { subject, attempt, ...facts }: Occasion): void {
  const { id: run, flow, dialect, depth } = step.head;
  const { chain = [] } = firedOf(step.head);
  const [{ event, task }, time] = [facts, new Date(step.nowMs).toJSON()];
  for (const [name, { target, on }] of Object.entries(alerts)) {
    // Only a flow can alert in its turn, so this is the one way into a loop.
    if (!on.includes(event) || (target.by === "call" && chain.includes(ALERTED))) continue;
    const id = childRunId({ run, attempt: 0 }, hash(`${name} ${event} ${task} ${attempt ?? step.lastSeq}`), step.nowMs);
    const settings = target.settings && step.head.settings;
    const delivery: Delivery = {
      target,
      subject,
      alert: { id, name, flow, run, time, ...facts },
      chain,
      settings,
      attempt,
      retentionMs: step.head.retentionMs,
    };
    const call = { dialect, flow: ALERT_FLOW, input: {}, extra: { delivery } };
    step.send(id, { type: "call", call, wait: false, depth, isAlert: true });
  }
}
