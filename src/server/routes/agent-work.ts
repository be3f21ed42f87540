import * as z from "zod";
import type { Host } from "../../engine/graph.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { type Attempt, hasEnded, isUnconfirmedStop } from "../../engine/run.ts";
import { enrolledAgent, placementOf } from "../../runtime/agents.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import { isGone } from "../../runtime/http-exchange.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Assignments, heldBy, runOf } from "../../service/agents/assignments.ts";
import { joinParts, keepPart } from "../../service/agents/parts.ts";
import {
  BEGIN,
  type Claim,
  FILE,
  LOG,
  MAX_WAIT_MS,
  ORDERS,
  PART,
  PIECE,
  REPORT,
  RESULT,
} from "../../service/agents/protocol.ts";
import type { HalfInput } from "../../tasks/copy/half.ts";
import { offerFile } from "../../triggers/file-watch.ts";
import type { Api, Asked } from "../api.ts";
import { AGENT_KEY_PREFIX } from "./agents.ts";

const NOTHING = z.object({});

/** What an agent calls. Each route reaches only the attempts that this agent has claimed. */
export function agentWorkRoutes(api: Api, runtime: Runtime, assignments: Assignments): void {
  const { store, catalog, clock } = runtime;
  const route = { needs: "execute" } as const;

  function caller({ by }: Asked): Host {
    const agent = enrolledAgent(catalog, by.slice(AGENT_KEY_PREFIX.length));
    if (!agent) throw new Refusal("unauthorized", "This agent has been removed.");
    return agent;
  }

  /** Also for one that the server has given up on, whose last output is still worth having. */
  function withOwn<T>(
    asked: Asked<unknown, Claim>,
    work: (live: LiveRun, attempt: Attempt) => T,
  ): Promise<T | undefined> {
    const [{ name }, claim] = [caller(asked), asked.body];
    return runtime.withRun(runOf(claim), (live) => {
      const attempt = live.run.attempt(parseAttemptId(claim.id)?.attempt ?? 0);
      const isOwn = placementOf(attempt?.executor) && attempt?.worker === name && attempt.claims === claim.claims;
      return isOwn ? work(live, attempt) : undefined;
    });
  }

  function isHeld(asked: Asked<unknown, Claim>): Promise<boolean | undefined> {
    return withOwn(asked, (live, own) => heldBy(live, own.worker ?? "", asked.body) !== undefined);
  }

  api.add(
    {
      ...route,
      at: "POST /v1/agent/orders",
      summary: "Says what the agent holds, and waits for orders",
      body: REPORT,
      answer: ORDERS,
    },
    (asked) =>
      assignments.serve(
        () => caller(asked),
        asked.body,
        () => isGone(asked.request),
      ),
  );

  api.add(
    {
      ...route,
      at: "POST /v1/agent/begin",
      summary: "Asks whether a task may begin",
      body: BEGIN,
      answer: z.object({ mayBegin: z.boolean() }),
    },
    async (asked) => {
      const { handle = null } = asked.body;
      const mayBegin = await withOwn(
        asked,
        (live, { seq, status }) => status === "running" && live.send({ type: "keep", attempt: seq, handle }),
      );
      return { mayBegin: mayBegin ?? false };
    },
  );

  api.add(
    { ...route, at: "POST /v1/agent/log", summary: "Stores a task's output", body: LOG, answer: NOTHING },
    async (asked) => {
      const { batch, chunks, id, claims } = asked.body;
      const { run = "", attempt = 0 } = parseAttemptId(id) ?? {};
      const last = await store.agents.lastLog(run, attempt);
      // The answer to an earlier try was lost.
      if (last?.batch?.[0] === claims && last.batch[1] >= batch) return {};
      await withOwn(asked, (live) => {
        for (const { stream, text } of chunks)
          live.log({ attempt, at: live.nowMs, stream, text, batch: [claims, batch] });
      });
      return {};
    },
  );

  api.add(
    { ...route, at: "POST /v1/agent/part", summary: "Keeps a part of a large output", body: PART, answer: NOTHING },
    async (asked) => {
      const { id, offset, body } = asked.body;
      if (await isHeld(asked)) await keepPart(runtime, id, offset, body);
      return {};
    },
  );

  api.add(
    { ...route, at: "POST /v1/agent/result", summary: "Says how a task ended", body: RESULT, answer: NOTHING },
    async (asked) => {
      const { id, parted } = asked.body;
      if (parted && (await isHeld(asked))) asked.body.outcome.output = await joinParts(runtime, id, parted);
      await withOwn(asked, (live, own) => {
        const { outcome } = asked.body;
        if (heldBy(live, own.worker ?? "", asked.body)) live.send({ type: "executed", attempt: own.seq, outcome });
        else if (isUnconfirmedStop(own)) {
          const ending =
            outcome.status === "canceled" ? "was still running, and has been stopped" : `had ${outcome.status}`;
          const text = `${own.worker} is back. The task ${ending}${outcome.error ? `: ${outcome.error}` : ""}\n`;
          live.log({ attempt: own.seq, at: live.nowMs, stream: "baton", text });
        }
      });
      return {};
    },
  );

  api.add(
    {
      ...route,
      at: "POST /v1/agent/piece",
      summary: "Gives or takes a piece of a copy, or says to ask again",
      body: PIECE,
      answer: z.object({ isDone: z.boolean(), body: z.string().optional() }),
    },
    async (asked) => {
      const { n, body } = asked.body;
      const pipe = await withOwn(asked, (_live, { executor, status, input }) => {
        const isItsSide = placementOf(executor)?.executor === (body === undefined ? "receive" : "send");
        return isItsSide && !hasEnded(status) ? (input as HalfInput).pipe : undefined;
      });
      if (pipe === undefined) throw new Refusal("conflict", "The copy has ended, or is not this agent's.");
      const over = new AbortController();
      const cancelTimer = clock.after(MAX_WAIT_MS, () => over.abort());
      asked.reply.raw.once("close", () => over.abort());
      try {
        if (body === undefined) return { isDone: true, body: await store.pipes.take(pipe, n, over.signal) };
        await store.pipes.put(pipe, n, body, over.signal);
        return { isDone: true };
      } catch (error) {
        if (over.signal.aborted) return { isDone: false };
        throw error;
      } finally {
        cancelTimer();
      }
    },
  );

  api.add(
    {
      ...route,
      at: "POST /v1/agent/file",
      summary: "Offers a file to a trigger",
      body: FILE,
      answer: z.object({ isTaken: z.boolean() }),
    },
    async (asked) => {
      const [agent, { trigger, ...file }] = [caller(asked), asked.body];
      const isItsOwn = (await assignments.watches(agent)).some((watch) => watch.trigger === trigger);
      return { isTaken: isItsOwn && (await offerFile(runtime, trigger, { ...file, agent: agent.name })) };
    },
  );
}
