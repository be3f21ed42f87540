import type { Grant } from "../../access/principal.ts";
import type { Retry } from "../../catalog/dialect.ts";
import { hasFailedItem, progressOf } from "../../engine/kinds/containers.ts";
import { type Attempt, hasEnded, type Resolution } from "../../engine/run.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { playOnCopy } from "../../service/runs/play-on-copy.ts";
import { conflict } from "../../service/runs/resolve.ts";
import type { Command } from "../commands.ts";
import type { FlowGraph } from "../model.ts";
import { bindFields } from "../values/inputs.ts";
import { approvalRequest, isApproval, objection } from "../verbs/approval.ts";
import { MAX_KEPT_SIGNALS } from "../verbs/signal.ts";
import { isInItem, itemPathOf, toleratedFailures, topEaches } from "./control.ts";

// Checks what an operator asks of a run. Each function gives the command, or refuses with the reason.

export interface GivenAnswer {
  approved: boolean;
  by: Grant;
  comment?: string;
  fields?: JsonObject;
  /** Fields as typed, each read by its declared type. */
  textFields?: Record<string, string>;
}

export function retryCommand(live: RunSnapshot, retry: Retry): Command {
  const { from, item, attempt, failedItems = item !== undefined } = retry;
  const [{ run }, graph] = [live, live.graph as FlowGraph];
  if (retry.undo) return { op: "undo" };
  const named = run.attempt(attempt ?? 0);
  if (named) return itemRetryCommand(live, named);
  if (from !== undefined) {
    if (failedItems) throw new Refusal("invalid", "Retry either from a task or the failed items, not both.");
    if (graph.tasks.has(from)) return { op: "retry", from };
    throw new Refusal(
      "invalid",
      `"${from}" is not one of the flow's top-level tasks. ${advice(from, [...graph.tasks.keys()])}`,
    );
  }
  if (item !== undefined) {
    const isTolerated = run.head.status === "succeeded";
    const eaches = topEaches(run, graph.tasks).filter(({ status }) => (status === "succeeded") === isTolerated);
    const names = eaches.filter((each) => hasFailedItem(run, each, item)).map(({ task }) => JSON.stringify(task));
    if (names.length === 1) return { op: "retry", items: isTolerated, item };
    if (names.length > 1)
      throw new Refusal("invalid", `Item ${item} failed in ${names.join(" and ")}. Name the attempt to retry instead.`);
    throw new Refusal("conflict", `Item ${item} is not among the failed items of a top-level "each".`);
  }
  if (run.head.status === "succeeded") {
    if (!failedItems)
      throw new Refusal("conflict", "The run succeeded. Name a task to retry from, or ask for its failed items.");
    if (toleratedFailures(run, graph.tasks).length > 0) return { op: "retry", items: true };
    throw new Refusal("conflict", 'No top-level "each" of the run has failed items.');
  }
  const hasFailedItems = (at: Attempt): boolean =>
    at.status !== "succeeded" &&
    at.exit !== "retried" &&
    graph.taskOf(at, run).verb === "each" &&
    progressOf(at).failed > 0;
  if (failedItems && !run.allAttempts().some(hasFailedItems))
    throw new Refusal("conflict", "The run did not stop at failed items. Retry it from its failure.");
  return { op: "retry" };
}

/** Plays the retry, since much can keep it from the item: a tolerance, a later visit, a branch that fails first. */
function itemRetryCommand(live: RunSnapshot, attempt: Attempt): Command {
  const { run } = live;
  const path = itemPathOf(run, live.graph as FlowGraph, attempt);
  const [[seq, index] = [0, 0], name] = [path.at(-1), JSON.stringify(attempt.task)];
  const each = run.attempt(seq);
  if (!each || !hasFailedItem(run, each, index))
    throw new Refusal("conflict", `This attempt of ${name} is not in a failed item.`);
  const command: Command = { op: "retry", items: run.head.status === "succeeded", path };
  const { copy, begun } = playOnCopy(live, { type: "control", command });
  const hasBegun = begun.some((other) => other.status !== "canceled" && isInItem(copy, other, path));
  const isAhead = path.some(([around, at]) =>
    begun.some((other) => other.seq === around && !hasEnded(other.status) && progressOf(other).next <= at),
  );
  if (hasBegun || isAhead) return command;
  throw new Refusal("conflict", `Item ${index} of "${each.task}" cannot run again by itself. Retry more of the run.`);
}

export function excuseCommand(failed: Attempt, resolved: Resolution, output: Json): Command {
  if (isApproval(failed)) throw new Refusal("conflict", `"${failed.task}" is an approval. Retry the run to ask again.`);
  return { op: "excuse", attempt: failed.seq, resolved, output };
}

export function signalOrder(name: string, data: Json, once?: string): Change {
  const room = `${MAX_KEPT_SIGNALS} signals, or as many as fit the limit payload-bytes`;
  const ifIgnored = conflict(`No task waits for "${name}", and a run keeps only ${room}.`);
  const command: Command = { op: "signal", name, data, once };
  return { event: { type: "control", command }, intervention: { action: "signaled", note: name }, ifIgnored };
}

export function answerCommand(requester: string | undefined, attempt: Attempt, given: GivenAnswer): Command {
  const { approved, by, comment = null } = given;
  const request = approvalRequest(attempt);
  if (!request) throw new Refusal("conflict", `"${attempt.task}" does not wait for an answer.`);
  const reason = approved && objection(request, requester, by);
  if (reason) throw new Refusal("forbidden", reason);
  const fields = bindFields(request.fields, given.fields ?? {}, given.textFields ?? {}, approved);
  return { op: "answer", attempt: attempt.seq, answer: { approved, by: by.name, comment, fields } };
}
