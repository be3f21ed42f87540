import { LRUCache } from "lru-cache";
import type { Agent } from "../../catalog/agents.ts";
import { stopTime } from "../../engine/deadlines.ts";
import { attemptId, parseAttemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import { isUnderLock } from "../../engine/takeover.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { member } from "../../expressions/json.ts";
import { weigh } from "../../expressions/limits.ts";
import { EVERYTHING } from "../../expressions/mask.ts";
import { CLAIMS_AT_ONCE } from "../../runtime/dispatch/dispatch.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { unlessUnopened } from "../../runtime/sealing/masks.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { namespaceOf } from "../../store/full-names.ts";
import { holderOf, placementOf } from "../../tasks/placement.ts";
import { triggersWatchedBy } from "../../triggers/agent-files.ts";
import type { Needs } from "../needs.ts";
import { AgentChoice } from "./choice.ts";
import { type Holding, Holdings } from "./holdings.ts";
import { type Claim, keyOf, MAX_WAIT_MS, type Orders, type Report } from "./protocol.ts";
import { type Waiter, WaitingRoom, workIn } from "./waiting-room.ts";

/** An answer takes from no more queues once its inputs weigh this much. */
const ANSWER_BYTES = 4 * 1024 * 1024;
const FILE_KEYS = ["flowFiles", "inputFiles", "outputFiles"];
/** How soon an agent looks again at a group that it has left for another. */
const RETURN_MS = 250;

/** The attempt, if the agent still holds it by this claim. */
export function heldBy({ run }: RunSnapshot, agent: Agent, { id, claims }: Claim): Attempt | undefined {
  const attempt = run.attempt(parseAttemptId(id)?.attempt ?? 0);
  return attempt?.job?.server === holderOf(agent.id) && attempt.claims === claims ? attempt : undefined;
}

export function runOf({ id }: Claim): string {
  return parseAttemptId(id)?.run ?? "";
}

/** Compares what an agent says that it holds with what the store says, and gives it the difference as orders. */
export class Assignments {
  readonly room: WaitingRoom;
  private readonly holdings: Holdings;
  private readonly choice: AgentChoice;
  /** By agent and queue, the count of `claims` when it last claimed from there. */
  private readonly served = new LRUCache<string, number>({ max: 10_000 });
  private claims = 0;
  private readonly waitMs: number;
  private readonly lease: Orders["lease"];

  /** With the store and the runs of every namespace. An agent reaches a run only through its claim. */
  private readonly needs: Needs;

  constructor(needs: Needs, leaseMs: number) {
    this.needs = { ...needs, ...needs.server };
    this.room = new WaitingRoom(this.needs);
    this.holdings = new Holdings(this.needs);
    this.choice = new AgentChoice(this.needs);
    this.waitMs = Math.min(MAX_WAIT_MS, leaseMs / 4);
    // A report that comes soon after another is not noted.
    this.lease = { ms: leaseMs - this.waitMs / 2, isSole: !needs.store.isShared };
  }

  /** Waits until there is an order, or it is time for the agent to show that it is alive. `caller` may refuse. */
  async serve(caller: () => Agent, report: Report, isGone: () => boolean): Promise<Orders> {
    const { clock, limits } = this.needs;
    const { waitMs, lease } = this;
    const { retention, eraser } = this.needs.runs;
    const untilMs = clock.now() + (report.isFirst ? 0 : waitMs);
    const markAtFirst = eraser.mark;
    let agent = caller();
    await this.notePresence(agent, report);
    const recover = await this.settleUnlisted(agent.id, report);
    const awaited = new Map<string, number>();
    for (;;) {
      const waiter = this.room.enter(agent, report.free, untilMs - clock.now());
      let cancelReturn: (() => void) | undefined;
      try {
        const held = await this.holdings.of(agent.id, waiter.versions);
        const stop = await this.stops(agent, report, held, waiter);
        const untime = untimed(report, held);
        const { start, waitsForOther } = await this.claim(agent, report, [...held.values()], awaited, isGone);
        if (waitsForOther) cancelReturn = clock.after(RETURN_MS, () => waiter.wake(true));
        else awaited.clear();
        const isDue = start.length + stop.length + untime.length + recover.length > 0 || eraser.mark !== markAtFirst;
        if (isDue || !(await waiter.hasNews) || isGone()) {
          const sweeps = { sweepMs: retention.fileRestMs, sweepMark: eraser.mark };
          return { start, stop, untime, recover, watch: await this.watches(agent), limits, waitMs, lease, ...sweeps };
        }
      } finally {
        cancelReturn?.();
        waiter.leave();
      }
      // It may have been removed, labeled anew or replaced while it waited.
      await this.notePresence(agent, report);
      agent = caller();
    }
  }

  private async notePresence({ id, name }: Agent, { instance, isFirst, slots, host, users }: Report): Promise<void> {
    const { store, clock } = this.needs;
    const known = (await store.agents.presences(id)).get(id);
    // Two processes would each take the other's commands for leftovers.
    if (known && known.instance !== instance && !isFirst)
      throw new Refusal("conflict", `Another process has started as the agent ${name}, on ${known.host}.`);
    if (!known || isFirst || Math.abs(clock.now() - known.seenAt) >= this.waitMs / 2)
      await store.agents.note({
        name: id,
        seenAt: clock.now(),
        instance,
        slots,
        host,
        users,
        chosenAt: known?.chosenAt,
      });
  }

  /** Claims whose answer never reached the agent go back. Those that an earlier process began must be cleaned up. */
  private async settleUnlisted(agentId: string, { holding }: Report): Promise<Orders["recover"]> {
    const listed = new Set(holding.map(keyOf));
    const server = holderOf(agentId);
    const held = [...(await this.holdings.of(agentId))].flatMap(([id, { run, attempt }]) =>
      listed.has(keyOf({ id, ...attempt })) ? [] : { run, seq: attempt.seq },
    );
    const orders = held.map(({ run, seq }) => {
      const unlisted = (live: RunSnapshot): Attempt | undefined => {
        const attempt = live.run.attempt(seq);
        return attempt?.job?.server === server && !listed.has(keyOf(taskOf(run, attempt))) ? attempt : undefined;
      };
      return this.needs.runs.send(
        run,
        (live) => {
          const attempt = unlisted(live);
          return attempt && attempt.job?.handle === undefined
            ? { event: { type: "release", attempt: seq, delayMs: 0 } }
            : [];
        },
        (sent): Orders["recover"] => {
          const attempt = unlisted(sent);
          return attempt?.job?.handle === undefined ? [] : [{ ...taskOf(run, attempt), handle: attempt.job?.handle }];
        },
      );
    });
    return (await Promise.all(orders.map((some) => some.catch(unlessUnopened)))).flatMap((some) => some ?? []);
  }

  private async stops(
    agent: Agent,
    { holding }: Report,
    held: Map<string, Holding>,
    waiter: Waiter,
  ): Promise<Orders["stop"]> {
    const needsLook = holding.filter(({ id, claims, hasOverrun }) => {
      const attempt = held.get(id)?.attempt;
      return hasOverrun || attempt?.status !== "running" || attempt.claims !== claims;
    });
    const orders = needsLook.map(async ({ stop: known, hasOverrun, id, claims }) => {
      const claim = { id, claims };
      if (hasOverrun)
        await this.needs.runs
          .send(runOf(claim), (live) => {
            const held = heldBy(live, agent, claim);
            return held && { event: { type: "overran", attempt: held.seq } };
          })
          .catch(unlessUnopened);
      const stop = await this.needs.runs.readRun(runOf(claim), (live) => {
        const held = heldBy(live, agent, claim);
        if (!held && !agent.namespaces.includes(live.run.head.namespace)) return "asked";
        waiter.versions.set(live.run.head.id, live.loaded.version);
        if (held?.status === "running") return "none";
        return live.run.head.stopping?.force ? "forced" : "asked";
      });
      return stop === "none" || known === "forced" || (stop ?? "asked") === known
        ? []
        : [{ ...claim, stop: stop ?? "asked" } as const];
    });
    return (await Promise.all(orders)).flat();
  }

  private async claim(
    agent: Agent,
    report: Report,
    held: Holding[],
    awaited: Map<string, number>,
    isGone: () => boolean,
  ): Promise<{ start: Orders["start"]; waitsForOther: boolean }> {
    const { store } = this.needs;
    const free = new Map(Object.entries(report.free));
    const start: Orders["start"] = [];
    const heldFrom = groupBy(held, ({ queue }) => queue);
    const heldFor = groupBy(held, ({ queue }) => namespaceOf(queue));
    const rank = (queue: string): [inNamespace: number, held: number, servedAt: number] => [
      heldFor.get(namespaceOf(queue))?.length ?? 0,
      heldFrom.get(queue)?.length ?? 0,
      this.served.get(`${agent.id} ${queue}`) ?? 0,
    ];
    // Several queues may select one agent, and they take turns as flows do.
    const queues = (await store.agents.readyQueues()).filter((queue) => workIn(queue).isFor(agent));
    const lag = lagAmong(queues, queues.length > 1 ? await store.agents.topPriorities() : new Map());
    queues.sort(
      (a, b) => rank(a)[0] - rank(b)[0] || lag(a) - lag(b) || rank(a)[1] - rank(b)[1] || rank(a)[2] - rank(b)[2],
    );
    let [bytes, waitsForOther] = [0, false];
    for (const full of queues) {
      const work = workIn(full);
      const { namespace, queue, selector, executor } = work;
      const count = free.get(executor) ?? 0;
      if (count === 0 || bytes >= ANSWER_BYTES) continue;
      const verdict = await this.choice.verdict(agent, work, awaited);
      waitsForOther ||= verdict === "wait";
      if (verdict !== "take") continue;
      const claimed = await this.needs.in(namespace).runs.poll({
        queue,
        lanes: ["executor"],
        // One at a time from a queue that others share, so that the work spreads.
        count: typeof selector === "string" ? Math.min(count, CLAIMS_AT_ONCE) : 1,
        sharing: { held: () => held.flatMap((each) => (workIn(each.queue).executor === executor ? each.turn : [])) },
        waitMs: 0,
        server: holderOf(agent.id),
        worker: agent.name,
        keepsTime: report.keepsTime,
        isGone,
        view(live, attempt, { input, masks }) {
          const task = { ...taskOf(live.run.head.id, attempt), ...termsOf(live, attempt) };
          // An agent that would ignore the files refuses an executor that it does not know.
          if (!report.hasFiles && FILE_KEYS.some((key) => member(input, key) !== undefined))
            task.executor = "a task with files";
          else if (!report.hasFiles && member(input, "item")) task.executor = "a group inside an each";
          if (!report.users && member(input, "user") !== undefined) task.executor = "a task with a user";
          return { ...task, input, masks: attempt.isSecret ? [EVERYTHING] : masks, secrets: [] };
        },
      });
      free.set(executor, count - claimed.length);
      start.push(...claimed);
      for (const { input } of claimed) bytes += weigh(input);
      if (claimed.length > 0) this.served.set(`${agent.id} ${full}`, ++this.claims);
      if (claimed.length === 0 || !work.isForGroup) continue;
      await this.choice.noteChosen(agent);
      // Another agent may be the least loaded now.
      this.room.offer(full);
    }
    return { start, waitsForOther };
  }

  private async watches(agent: Agent): Promise<Orders["watch"]> {
    return (await triggersWatchedBy(this.needs, agent)).map(({ id, extra }) => {
      const { pattern, folder, stableMs, takesAnyCase = false } = extra.files;
      return { trigger: id, pattern, folder, stableMs, takesAnyCase, with: extra.files.with };
    });
  }
}

/** The tasks that the agent would stop at a time which a migration has taken back. */
function untimed({ holding }: Report, held: Map<string, Holding>): Claim[] {
  return holding.flatMap(({ id, claims, isTimed }) => {
    const attempt = held.get(id)?.attempt;
    return isTimed && attempt?.status === "running" && attempt.claims === claims && !attempt.keepsTime
      ? { id, claims }
      : [];
  });
}

/** A fence is needed where another may go on without a silent agent: with its lock, or with its group. */
function termsOf(live: RunSnapshot, attempt: Attempt): { timeoutMs: number | undefined; isFenced: boolean } {
  const turn = live.turn();
  const stopsAt = stopTime(turn, attempt);
  const isFenced = isUnderLock(turn, attempt) || turn.nodeOf(attempt).kind.failsOver?.(turn, attempt) === true;
  return { timeoutMs: stopsAt && stopsAt - live.nowMs, isFenced };
}

function taskOf(run: string, { seq, claims, job }: Attempt): Claim & { run: string; executor: string } {
  return { id: attemptId(run, seq), claims, run, executor: placementOf(job?.executor)?.executor ?? "" };
}

/** How far each queue's top priority is below the highest in its namespace, since priorities count only there. */
function lagAmong(queues: string[], priorities: Map<string, number>): (queue: string) => number {
  const priority = (queue: string): number => priorities.get(queue) ?? 0;
  const ascending = queues.toSorted((a, b) => priority(a) - priority(b));
  const highest = new Map(ascending.map((queue) => [namespaceOf(queue), priority(queue)]));
  return (queue) => (highest.get(namespaceOf(queue)) ?? 0) - priority(queue);
}
