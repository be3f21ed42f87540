import * as z from "zod";
import { AGENT_KEY_PREFIX } from "../../access/keys.ts";
import type { Principal } from "../../access/principal.ts";
import { type Agent, agentWithId } from "../../catalog/agents.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import type { Outcome } from "../../engine/run.ts";
import { type Attempt, hasEnded, isUnconfirmedStop } from "../../engine/run.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Bytes } from "../../store/blobs/content.ts";
import type { HalfInput } from "../../tasks/copy/half.ts";
import { holderOf, placementOf } from "../../tasks/placement.ts";
import { offerFile } from "../../triggers/agent-files.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { CONTENT } from "../uploads/uploads.ts";
import { type Assignments, heldBy, runOf } from "./assignments.ts";
import { joinParts, keepPart } from "./parts.ts";
import {
  BEGIN,
  type Claim,
  FILE,
  KEEP_BLOB,
  LOG,
  MAX_WAIT_MS,
  ORDERS,
  PART,
  PIECE,
  REPORT,
  RESULT,
} from "./protocol.ts";

const NOTHING = z.object({});

type WorkNeeds = Needs & { assignments: Assignments };

export function callingAgent({ catalog }: Needs, caller: Principal): Agent {
  const agent = agentWithId(catalog, caller.name.slice(AGENT_KEY_PREFIX.length));
  if (!agent) throw new Refusal("unauthorized", "This agent has been removed.");
  return agent;
}

/** An agent reaches only what it has claimed, even if the server has given up on it: its last output is worth having. */
function ownAttempt(live: RunSnapshot, agent: Agent, claim: Claim): Attempt | undefined {
  const { run } = live;
  // What it held when it left a namespace, it may finish.
  if (!agent.namespaces.includes(run.head.namespace)) return heldBy(live, agent, claim);
  const attempt = run.attempt(parseAttemptId(claim.id)?.attempt ?? 0);
  const isOwn = attempt?.worker === agent.name && attempt.claims === claim.claims;
  const holder = attempt?.job?.server ?? holderOf(agent.id);
  return isOwn && placementOf(attempt.job?.executor) && holder === holderOf(agent.id) ? attempt : undefined;
}

function sendToOwn(
  needs: Needs,
  caller: Principal,
  claim: Claim & { outcome?: Outcome },
  decide: (live: RunSnapshot, attempt: Attempt, agent: Agent) => Change | undefined,
): Promise<boolean | undefined> {
  const agent = callingAgent(needs, caller);
  const ifOwn = (live: RunSnapshot): Change | undefined => {
    const own = ownAttempt(live, agent, claim);
    return own && decide(live, own, agent);
  };
  return needs.server.runs.send(runOf(claim), ifOwn, undefined, { payload: claim.outcome?.output });
}

function isHeld(needs: Needs, caller: Principal, claim: Claim): Promise<boolean | undefined> {
  const agent = callingAgent(needs, caller);
  return needs.server.runs.readRun(runOf(claim), (live) => heldBy(live, agent, claim) !== undefined);
}

export const awaitOrders = operation(
  { needs: "execute", summary: "Says what the agent holds, and waits for orders", request: REPORT, answer: ORDERS },
  (needs: WorkNeeds, caller, report, isGone: () => boolean) =>
    needs.assignments.serve(() => callingAgent(needs, caller), report, isGone),
);

export const beginTask = operation(
  {
    needs: "execute",
    summary: "Asks whether a task may begin",
    request: BEGIN,
    answer: z.object({ mayBegin: z.boolean() }),
  },
  async (needs, caller, request) => {
    const { handle = null } = request;
    const mayBegin = await sendToOwn(needs, caller, request, (_live, { seq, status }) =>
      status === "running" ? { event: { type: "keep", attempt: seq, handle } } : undefined,
    );
    return { mayBegin: mayBegin ?? false };
  },
);

export const storeLog = operation(
  { needs: "execute", summary: "Stores a task's output", request: LOG, answer: NOTHING },
  async (needs, caller, request) => {
    const { batch, chunks, id, claims } = request;
    const { run = "", attempt = 0 } = parseAttemptId(id) ?? {};
    const last = await needs.server.store.agents.lastLog(run, attempt);
    // The answer to an earlier try was lost.
    if (last?.batch?.[0] === claims && last.batch[1] >= batch) return {};
    const agent = callingAgent(needs, caller);
    // An earlier try may also be under way still, here or on another server.
    await needs.server.runs.sendAll([run], `log ${id} ${claims}`, (held) => {
      const live = held.get(run);
      if (!live || !ownAttempt(live, agent, request) || (held.receipt.logBatch ?? 0) >= batch) return;
      const entry = { attempt, at: live.nowMs, batch: [claims, batch] as [number, number] };
      held.apply(run, { logs: chunks.map(({ stream, text }) => ({ ...entry, stream, text })) });
      held.addToReceipt({ logBatch: batch, run });
    });
    return {};
  },
);

export const storePart = operation(
  { needs: "execute", summary: "Keeps a part of a large output", request: PART, answer: NOTHING },
  async (needs, caller, request) => {
    const { id, offset, body } = request;
    if (await isHeld(needs, caller, request)) await keepPart(needs, id, offset, body);
    return {};
  },
);

export const storeResult = operation(
  { needs: "execute", summary: "Says how a task ended", request: RESULT, answer: NOTHING },
  async (needs, caller, request) => {
    const { id, parted } = request;
    if (parted && (await isHeld(needs, caller, request))) request.outcome.output = await joinParts(needs, id, parted);
    await sendToOwn(needs, caller, request, (live, own, agent) => {
      const { outcome } = request;
      if (heldBy(live, agent, request)) return { event: { type: "executed", attempt: own.seq, outcome } };
      if (!isUnconfirmedStop(own)) return undefined;
      const ending =
        outcome.status === "canceled" ? "was still running, and has been stopped" : `had ${outcome.status}`;
      const text = `${own.worker} is back. The task ${ending}${outcome.error ? `: ${outcome.error}` : ""}\n`;
      return { logs: [{ attempt: own.seq, at: live.nowMs, stream: "baton", text }] };
    });
    return {};
  },
);

export const passPiece = operation(
  {
    needs: "execute",
    summary: "Gives or takes a piece of a copy, or says to ask again",
    request: PIECE,
    answer: z.object({ isDone: z.boolean(), body: z.string().optional() }),
  },
  async (needs, caller, request, departure: AbortSignal) => {
    const { store, clock } = needs;
    const { n, body } = request;
    const agent = callingAgent(needs, caller);
    const own = await needs.server.runs.readRun(runOf(request), (live) => ownAttempt(live, agent, request));
    const isItsSide = placementOf(own?.job?.executor)?.executor === (body === undefined ? "receive" : "send");
    const pipe = own && isItsSide && !hasEnded(own.status) ? (own.input as HalfInput).pipe : undefined;
    if (pipe === undefined) throw new Refusal("conflict", "The copy has ended, or is not this agent's.");
    const over = new AbortController();
    const cancelTimer = clock.after(MAX_WAIT_MS, () => over.abort());
    const signal = AbortSignal.any([over.signal, departure]);
    try {
      if (body === undefined) return { isDone: true, body: await store.pipes.take(pipe, n, signal) };
      await store.pipes.put(pipe, n, body, signal);
      return { isDone: true };
    } catch (error) {
      if (signal.aborted) return { isDone: false };
      throw error;
    } finally {
      cancelTimer();
    }
  },
);

/** An agent reaches a run's files only while it holds one of its attempts. */
export async function heldRun(needs: Needs, caller: Principal, claim: Claim): Promise<{ run: string }> {
  if (await isHeld(needs, caller, claim)) return { run: runOf(claim) };
  throw new Refusal("conflict", "The task has ended, or is not this agent's.");
}

export const keepBlob = operation(
  { needs: "execute", summary: "Keeps a file for a task's run", request: KEEP_BLOB, answer: CONTENT },
  async (needs, caller, claim, body: Bytes, signal: AbortSignal) =>
    needs.store.blobs.put(await heldRun(needs, caller, claim), body, needs.limits, signal),
);

export const offerFoundFile = operation(
  {
    needs: "execute",
    summary: "Offers a file to a trigger",
    request: FILE,
    answer: z.object({ isTaken: z.boolean() }),
  },
  async (needs: WorkNeeds, caller, { trigger, ...file }) => {
    const agent = callingAgent(needs, caller);
    return { isTaken: await offerFile(needs, agent, trigger, file) };
  },
);
