import * as z from "zod";
import type { Principal } from "../../../access/principal.ts";
import { attemptId } from "../../../engine/ids.ts";
import { formatDuration } from "../../../expressions/duration.ts";
import { groupBy } from "../../../expressions/group-by.ts";
import { maskOf } from "../../../expressions/mask.ts";
import { Refusal } from "../../../runtime/refusal.ts";
import type { Needs } from "../../needs.ts";
import { RUN_STATUS, TIME, timeText } from "../../shapes.ts";
import { ONE_RUN, readExistingRun, runOperation, viewRun } from "../find.ts";
import { ATTEMPT } from "../run-json.ts";
import { chainOf, type Link } from "./chain.ts";
import { describeSpent, SPENT_ON, type Spent } from "./kinds.ts";
import type { Part } from "./parts.ts";
import { USUAL, type Usual, usualTimes } from "./usual.ts";

const MAX_LINKS = 200;
/** A call that took less of the whole is not looked into, which bounds how many runs are read. */
const LEAST_CALL_SHARE = 1 / MAX_LINKS;

const KIND = z.enum(Object.keys(SPENT_ON) as [Spent]);
const TIMES = z.object({ durationMs: z.int(), waitingMs: z.int(), workingMs: z.int() });
const LINK = TIMES.extend({
  run: z.string().describe("The run itself, or one that it has called"),
  flow: z.string(),
  task: z.string().nullable().describe("Null for a time that the run spent on no task"),
  attempt: z.string().nullable(),
  status: ATTEMPT.shape.status.nullable(),
  item: z.int().nullable(),
  retries: z.int(),
  since: TIME,
  parts: z
    .array(
      z.object({
        kind: KIND,
        name: z.string().optional().describe("Of the queue, lock, rate or agent"),
        durationMs: z.int(),
      }),
    )
    .describe("They add up to its duration"),
  usual: USUAL.nullable().describe("Of that task, in the flow's newest other runs that succeeded"),
});
const SLOW = TIMES.extend({
  id: z.string(),
  flow: z.string(),
  status: RUN_STATUS,
  startedAt: TIME,
  summary: z.string(),
  totals: z.array(z.object({ kind: KIND, durationMs: z.int() })).describe("They add up to its duration. Longest first"),
  chain: z.array(LINK).describe("Oldest first. With what is left out, they add up to its duration"),
  leftOut: z.object({ links: z.int(), durationMs: z.int() }).describe("The shortest links of a very long chain"),
});

export type Slow = z.output<typeof SLOW>;
export type SlowLink = z.output<typeof LINK>;

export const getSlow = runOperation(
  {
    needs: "read",
    summary: "Gives the chain of attempts that decided a run's length, and what each waited for",
    request: ONE_RUN,
    answer: SLOW,
  },
  async (needs, caller, { id }) => {
    const journal = await needs.store.readJournal(id);
    const { head, span, own } = await readExistingRun(needs, id, (live) => {
      const { createdAt: from, endedAt = needs.clock.now() } = live.run.head;
      const span = { from, to: Math.max(from, endedAt) };
      return { head: live.run.head, span, own: chainOf(live, journal, span) };
    });
    const links = await throughCalls(needs, caller, own, (span.to - span.from) * LEAST_CALL_SHARE);
    const longest = links.toSorted((a, b) => lengthOf([b]) - lengthOf([a]));
    const [kept, rest] = [new Set(longest.slice(0, MAX_LINKS)), longest.slice(MAX_LINKS)];
    const usual = new Map<string, Map<string, Usual>>();
    const chain: SlowLink[] = [];
    for (const link of links.filter((each) => kept.has(each))) {
      const key = `${link.head.dialect} ${link.head.flow}`;
      if (!usual.has(key)) usual.set(key, await usualTimes(needs, caller, link.head));
      chain.push(linkJson(link, link.attempt && usual.get(key)?.get(link.attempt.task)));
    }
    const parts = links.flatMap((link) => link.parts);
    const totals = Array.from(
      groupBy(parts, ({ kind }) => kind),
      ([kind, all]) => ({ kind, durationMs: lengthOf(all) }),
    );
    totals.sort((a, b) => b.durationMs - a.durationMs);
    const { flow, status, createdAt, endedAt } = head;
    const times = timesOf(parts);
    const summary = sumUp(`${flow} ${endedAt === undefined ? "has taken" : "took"}`, times, chain);
    const leftOut = { links: rest.length, durationMs: lengthOf(rest) };
    return { id, flow, status, startedAt: timeText(createdAt), ...times, summary, totals, chain, leftOut };
  },
);

function lengthOf(spans: { from: number; to: number }[]): number {
  return spans.reduce((sum, { from, to }) => sum + to - from, 0);
}

function timesOf(parts: Part[]): z.output<typeof TIMES> {
  const [durationMs, workingMs] = [lengthOf(parts), lengthOf(parts.filter(({ kind }) => kind === "work"))];
  return { durationMs, waitingMs: durationMs - workingMs, workingMs };
}

/** Puts the chain of each called run in place of the wait for it, if the caller may see that run. */
async function throughCalls(needs: Needs, caller: Principal, links: Link[], leastMs: number): Promise<Link[]> {
  const pieces: Link[][] = [];
  for (const link of links) {
    const [child, wait] = [link.attempt?.child, link.parts.at(-1)];
    const isWorthIt = child && wait?.kind === "child" && lengthOf([wait]) >= leastMs;
    const inner = isWorthIt && (await calledChain(needs, caller, link, child, wait));
    if (!inner) {
      pieces.push([link]);
      continue;
    }
    const before = { ...link, to: wait.from, parts: link.parts.slice(0, -1) };
    pieces.push([before], await throughCalls(needs, caller, inner, leastMs));
  }
  return pieces.flat();
}

async function calledChain(
  needs: Needs,
  caller: Principal,
  { head }: Link,
  id: string,
  wait: Part,
): Promise<Link[] | undefined> {
  const journal = await needs.store.readJournal(id);
  const view = viewRun(needs, caller, id, (live) =>
    live.run.head.parent?.run === head.id ? chainOf(live, journal, wait) : undefined,
  );
  return view.catch((error: unknown) => {
    if (error instanceof Refusal) return undefined;
    throw error;
  });
}

function linkJson({ head, attempt, item = null, from, to, parts }: Link, usual: Usual | undefined): SlowLink {
  const mask = maskOf(head.masks);
  return {
    run: head.id,
    flow: head.flow,
    task: attempt?.task ?? null,
    attempt: attempt ? attemptId(head.id, attempt.seq) : null,
    status: attempt?.status ?? null,
    item,
    retries: attempt?.retries ?? 0,
    since: timeText(from),
    ...timesOf(parts),
    parts: parts.map((part) => ({
      kind: part.kind,
      name: part.name && mask.text(part.name),
      durationMs: lengthOf([part]),
    })),
    // The usual time of a call or a container would be that of all that is inside it.
    usual: ((attempt?.job || to > (attempt?.startedAt ?? to)) && usual) || null,
  };
}

function sumUp(
  subject: string,
  { durationMs, waitingMs, workingMs }: z.output<typeof TIMES>,
  chain: SlowLink[],
): string {
  const short = (ms: number): string => formatDuration(ms, "short");
  const whole = `${subject} ${short(durationMs)}: ${short(workingMs)} working and ${short(waitingMs)} waiting.`;
  const alike = groupBy(
    chain.flatMap(({ task, parts }) => parts.map((part) => ({ ...part, task }))),
    (part) => `${part.task === null ? "the run" : `"${part.task}"`} was ${describeSpent(part)}`,
  );
  const sums = Array.from(alike, ([text, parts]) => ({
    text,
    ms: parts.reduce((sum, part) => sum + part.durationMs, 0),
  }));
  const [most] = sums.sort((a, b) => b.ms - a.ms);
  return most ? `${whole} The largest share, ${short(most.ms)}, passed while ${most.text}.` : whole;
}
