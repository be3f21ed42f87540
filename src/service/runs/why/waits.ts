import { enrolledAgents } from "../../../catalog/agents.ts";
import { isQueuePaused } from "../../../catalog/paused-queues.ts";
import { calledNamespace } from "../../../engine/kinds/call.ts";
import { type Asker, priorityOf, waitsFor } from "../../../engine/lines.ts";
import { shownLockName } from "../../../engine/lock-names.ts";
import type { Attempt, RunHead } from "../../../engine/run.ts";
import { SILENT_AFTER_MS } from "../../../runtime/queues/pollers.ts";
import { isGuarded } from "../../../store/rows.ts";
import { agentOf, describeSelector, placementOf, type Selector, selects } from "../../../tasks/placement.ts";
import type { Trigger } from "../../../triggers/trigger.ts";
import { holdOn } from "../../holds/holds.ts";
import type { Needs } from "../../needs.ts";
import type { Group } from "./tokens.ts";
import { brief, inWords, upcoming } from "./wording.ts";

const AGENT_SILENT_AFTER_MS = 20_000;
const HOLDERS_NAMED = 3;

export interface Told {
  text: string;
  needsAttention?: boolean;
}

/** What a group of tokens waits for, to follow its task's name in a sentence. */
export async function tellWait(parts: Needs, head: RunHead, group: Group): Promise<Told> {
  const { oldest, deadlineMs } = group;
  const nowMs = parts.clock.now();
  const { text, needsAttention } = await tellKind(parts, head, group, nowMs);
  const notes = [
    group.kind === "queue" && group.text,
    oldest.visit > 1 && `visit ${oldest.visit}`,
    oldest.retries > 0 && group.kind !== "retry" && `try ${oldest.retries + 1}`,
    oldest.lateAt !== undefined && `late for ${inWords(nowMs - oldest.lateAt)}`,
    deadlineMs !== undefined && `deadline ${upcoming(deadlineMs, nowMs)}`,
  ];
  return { text: [text, ...notes.filter(Boolean)].join("; "), needsAttention };
}

async function tellKind(parts: Needs, head: RunHead, group: Group, nowMs: number): Promise<Told> {
  const { oldest, kind } = group;
  const isInLine = oldest.status === "queued" || waitsFor(oldest);
  const hold = kind === "hold" || isInLine ? tellHold(parts, head) : undefined;
  if (hold) return hold;
  if (kind === "hold") return { text: "was on hold, and is about to begin" };
  const placement = ["executor", "cancel"].includes(kind) ? placementOf(oldest.job?.executor) : undefined;
  if (placement) return tellAgent(parts, placement.selector, oldest, nowMs);
  if (kind === "queue") return tellQueue(parts, head, oldest, nowMs);
  if (kind === "lock" || kind === "rate") return tellLine(parts, head, oldest);
  if (kind === "signal") return tellSignal(parts, head, group);
  return { text: plainText(group, nowMs), needsAttention: kind === "approval" };
}

function tellHold({ catalog, clock }: Needs, head: RunHead): Told | undefined {
  const hold = holdOn(catalog, head);
  if (!hold) return undefined;
  const what = hold.isOfServer ? "the whole server" : hold.flow === undefined ? "all flows" : `the flows ${hold.flow}`;
  const text = `waits for "baton release", since ${hold.by} put ${what} on hold ${inWords(clock.now() - hold.at)} ago`;
  return { text, needsAttention: true };
}

/** Names the triggers that send it, as the flow has them now. */
async function tellSignal({ store }: Needs, { dialect, flow, key }: RunHead, { text, signal }: Group): Promise<Told> {
  const rows = key === undefined ? [] : await store.triggers.list<Trigger>({ dialect, owner: flow });
  const senders = rows.filter(({ rules }) => rules?.signal && rules.signal.name === signal);
  const names = senders.map(({ name, enabled }) => `"${name}"${enabled ? "" : " (disabled)"}`).join(" or ");
  return { text: `${text}${names && `, which the trigger ${names} sends for the key "${key}"`}` };
}

/** For the waits that the attempt alone explains. */
function plainText({ oldest, kind, count, text, lastError }: Group, nowMs: number): string {
  const { status, dueAt = nowMs, startedAt = nowMs, updatedAt, worker, child, job, cleaning } = oldest;
  const namespace = calledNamespace(oldest);
  const holder = worker ? `the worker "${worker}"` : "a worker";
  switch (kind) {
    case "worker":
      return `has been with ${holder} for ${inWords(nowMs - startedAt)}, last heard from ${inWords(nowMs - updatedAt)} ago`;
    case "executor":
      return status === "queued"
        ? `waits for a server to have a free ${job?.executor} slot`
        : `has been running for ${inWords(nowMs - startedAt)}`;
    case "timer":
      return `waits until ${upcoming(dueAt, nowMs)}${oldest.claims > 0 ? `, as ${holder} asked` : ""}`;
    case "retry":
      return `waits until ${upcoming(dueAt, nowMs)} for try ${oldest.retries + 1}${lastError ? `, after: ${brief(lastError)}` : ""}`;
    case "child":
      return `waits for the run ${child}${namespace ? ` of the namespace ${namespace}` : ""}`;
    case "pause":
      return `has ${status === "canceled" ? "been canceled" : status}, and its token moves on once the run is resumed`;
    case "moving":
      return "has ended, and its token is about to move on";
    case "cleanup":
      return `has ${cleaning?.status === "canceled" ? "been canceled" : cleaning?.status}, and waits for its cleanup`;
    case "cancel":
      return `is being canceled, and waits for ${child ? `the run ${child}` : job?.executor ? `its ${job.executor}` : "what is inside it"} to stop`;
    default:
      return text === undefined || (kind === "container" && count > 1) ? "waits for the tasks inside it" : text;
  }
}

async function tellAgent(
  { store, catalog }: Needs,
  selector: Selector,
  attempt: Attempt,
  nowMs: number,
): Promise<Told> {
  const { status, worker = "", startedAt = nowMs, queuedAt = nowMs } = attempt;
  const able =
    status === "queued"
      ? enrolledAgents(catalog)
          .filter((host) => selects(selector, host))
          .map(({ id }) => id)
      : [agentOf(attempt.job?.server) ?? ""];
  const presences = await store.agents.presences();
  const silentMs = nowMs - Math.max(0, ...able.map((id) => presences.get(id)?.seenAt ?? 0));
  const needsAttention = silentMs > AGENT_SILENT_AFTER_MS;
  const heard = silentMs === nowMs ? "which has never connected" : `last heard from ${inWords(silentMs)} ago`;
  if (status === "canceling")
    return { text: `is being canceled, and waits for the agent ${worker} to stop it, ${heard}`, needsAttention };
  if (status !== "queued")
    return {
      text: `has been running for ${inWords(nowMs - startedAt)} on the agent ${worker}, ${heard}`,
      needsAttention,
    };
  const reason = able.length === 0 ? "and none such is enrolled" : needsAttention ? heard : "which has no free slot";
  return {
    text: `has waited ${inWords(nowMs - queuedAt)} for ${describeSelector(selector)}, ${reason}`,
    needsAttention,
  };
}

async function tellQueue(
  { catalog, runs: { pollers }, store }: Needs,
  head: RunHead,
  { job, queuedAt = 0, enteredAt = 0 }: Attempt,
  nowMs: number,
): Promise<Told> {
  const { queue = "", rate } = job ?? {};
  const start = `has waited ${inWords(nowMs - Math.max(queuedAt, enteredAt))} in the queue "${queue}"`;
  const stuck = (rest: string): Told => ({ text: `${start}, ${rest}`, needsAttention: true });
  if (isQueuePaused(catalog, queue)) return stuck("which is paused");
  const guarded = isGuarded(head);
  const [able, keyless] = [pollers.last(queue, guarded || undefined), pollers.last(queue, false)];
  if (able && nowMs - able.at < SILENT_AFTER_MS) {
    const limit = rate ? `, and which gives out at most ${rate.count} in ${inWords(rate.windowMs)}` : "";
    return { text: `${start}, which was polled ${inWords(nowMs - able.at)} ago${limit}` };
  }
  if (guarded && keyless && (!able || nowMs - keyless.at < SILENT_AFTER_MS))
    return stuck("which only workers without a key poll, and this run's tasks need one");
  if ((await store.lines.queuesAtWork()).has(queue)) return { text: `${start}, whose workers have other tasks` };
  return stuck(
    able
      ? `which nobody has polled for ${inWords(nowMs - able.at)}`
      : "which nobody has polled since the server started",
  );
}

/** For an attempt, or the run itself, that waits for a lock or a rate. */
export async function tellLine(parts: Needs, head: RunHead, asker: Asker): Promise<Told> {
  const [{ store }, run, own] = [parts, head.id, waitsFor(asker) === "rate" ? asker.rate : undefined];
  const { name = "", rate } = own ? { name: own.name, rate: undefined } : (asker.lock ?? {});
  const [attempt, since] = "seq" in asker ? [asker.seq, asker.queuedAt ?? asker.updatedAt] : [0, head.createdAt];
  const place = await store.lines.placeInLine(name, { run, attempt, since, priority: priorityOf(asker, head) });
  if (own) {
    const limit = `at most ${own.count} begin in ${inWords(own.windowMs)}`;
    const text = `is number ${place} in line for the rate "${shownLockName(name)}", which lets ${limit}`;
    return tellHold(parts, head) ?? { text };
  }
  const holders = await store.lines.holders([name]);
  const named = holders
    .slice(0, HOLDERS_NAMED)
    .map(
      (holder) =>
        `${holder.task === null ? "" : `"${holder.task}" of `}${holder.run === run ? "this same run" : `run ${holder.run} (${holder.flow})`}`,
    );
  const more = holders.length > HOLDERS_NAMED ? ` and ${holders.length - HOLDERS_NAMED} more` : "";
  const held = holders.length > 0 ? `, held by ${named.join(", ")}${more}` : "";
  const limit = rate ? `, which is given at most ${rate.count} times in ${inWords(rate.windowMs)}` : "";
  return { text: `is number ${place} in line for the lock "${shownLockName(name)}"${limit}${held}` };
}
