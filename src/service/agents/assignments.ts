import { stopTime } from "../../engine/deadlines.ts";
import { attemptId, parseAttemptId } from "../../engine/ids.ts";
import type { Host } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { isUnderLock } from "../../engine/takeover.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { unlessUnopened } from "../../runtime/sealing/masks.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { holderOf, placementOf, selects } from "../../tasks/placement.ts";
import { triggersWatchedBy } from "../../triggers/agent-files.ts";
import type { Needs } from "../needs.ts";
import { type Claim, keyOf, MAX_WAIT_MS, type Orders, type Report } from "./protocol.ts";
import { type Waiter, WaitingRoom } from "./waiting-room.ts";

/** The attempt, if the agent still holds it by this claim. */
export function heldBy({ run }: RunSnapshot, agent: string, { id, claims }: Claim): Attempt | undefined {
  const attempt = run.attempt(parseAttemptId(id)?.attempt ?? 0);
  return attempt?.job?.server === holderOf(agent) && attempt.claims === claims ? attempt : undefined;
}

export function runOf({ id }: Claim): string {
  return parseAttemptId(id)?.run ?? "";
}

/** Compares what an agent says that it holds with what the store says, and gives it the difference as orders. */
export class Assignments {
  readonly room: WaitingRoom;
  private readonly waitMs: number;
  private readonly lease: Orders["lease"];

  constructor(
    private readonly needs: Needs,
    leaseMs: number,
  ) {
    this.room = new WaitingRoom(needs);
    this.waitMs = Math.min(MAX_WAIT_MS, leaseMs / 4);
    // A report that comes soon after another is not noted.
    this.lease = { ms: leaseMs - this.waitMs / 2, isSole: !needs.store.isShared };
  }

  /** Waits until there is an order, or it is time for the agent to show that it is alive. `caller` may refuse. */
  async serve(caller: () => Host, report: Report, isGone: () => boolean): Promise<Orders> {
    const { clock, limits } = this.needs;
    const { waitMs, lease } = this;
    const untilMs = clock.now() + (report.isFirst ? 0 : waitMs);
    let agent = caller();
    await this.notePresence(agent.name, report);
    const recover = await this.settleUnlisted(agent.name, report);
    for (;;) {
      const waiter = this.room.enter(agent, report.free, untilMs - clock.now());
      try {
        const stop = await this.stops(agent.name, report, waiter);
        const start = await this.claim(agent, report, isGone);
        if (start.length + stop.length + recover.length > 0 || !(await waiter.hasNews) || isGone())
          return { start, stop, recover, watch: await this.watches(agent), limits, waitMs, lease };
      } finally {
        waiter.leave();
      }
      // It may have been removed, labeled anew or replaced while it waited.
      await this.notePresence(agent.name, report);
      agent = caller();
    }
  }

  private async notePresence(name: string, { instance, isFirst, slots, host }: Report): Promise<void> {
    const { store, clock } = this.needs;
    const known = (await store.agents.presences(name)).get(name);
    // Two processes would each take the other's commands for leftovers.
    if (known && known.instance !== instance && !isFirst)
      throw new Refusal("conflict", `Another process has started as the agent ${name}, on ${known.host}.`);
    if (!known || isFirst || Math.abs(clock.now() - known.seenAt) >= this.waitMs / 2)
      await store.agents.note({ name, seenAt: clock.now(), instance, slots, host });
  }

  /** Claims whose answer never reached the agent go back. Those that an earlier process began must be cleaned up. */
  private async settleUnlisted(name: string, { holding }: Report): Promise<Orders["recover"]> {
    const listed = new Set(holding.map(keyOf));
    const held = await this.needs.store.agents.held(holderOf(name));
    const orders = held.map(({ run, attempt: seq, server }) => {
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

  private async stops(name: string, { holding }: Report, waiter: Waiter): Promise<Orders["stop"]> {
    const orders = holding.map(async ({ stop: known, hasOverrun, ...claim }) => {
      if (hasOverrun)
        await this.needs.runs
          .send(runOf(claim), (live) => {
            const held = heldBy(live, name, claim);
            return held && { event: { type: "overran", attempt: held.seq } };
          })
          .catch(unlessUnopened);
      const stop = await this.needs.runs.readRun(runOf(claim), (live) => {
        const held = heldBy(live, name, claim);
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

  private async claim(agent: Host, report: Report, isGone: () => boolean): Promise<Orders["start"]> {
    const { store } = this.needs;
    const free = new Map(Object.entries(report.free));
    const start: Orders["start"] = [];
    for (const queue of await store.agents.readyQueues()) {
      const { selector = "", executor = "" } = placementOf(queue) ?? {};
      const count = selects(selector, agent) ? (free.get(executor) ?? 0) : 0;
      if (count === 0) continue;
      const claimed = await this.needs.runs.poll({
        queue,
        lanes: ["executor"],
        // One at a time from a queue that others share, so that the work spreads.
        count: typeof selector === "string" ? count : 1,
        waitMs: 0,
        server: holderOf(agent.name),
        worker: agent.name,
        keepsTime: report.keepsTime,
        isGone,
        view(live, attempt, { input, masks }) {
          const task = { ...taskOf(live.run.head.id, attempt), ...termsOf(live, attempt) };
          return { ...task, input, masks, secrets: [] };
        },
      });
      free.set(executor, count - claimed.length);
      start.push(...claimed);
    }
    return start;
  }

  private async watches(agent: Host): Promise<Orders["watch"]> {
    return (await triggersWatchedBy(this.needs.store, agent)).map(({ id, extra }) => {
      const { pattern, folder, stableMs, takesAnyCase = false } = extra.files;
      return { trigger: id, pattern, folder, stableMs, takesAnyCase };
    });
  }
}

/** No retry follows a silent agent's task, so only a lock asks for a fence. */
function termsOf(live: RunSnapshot, attempt: Attempt): { timeoutMs: number | undefined; isFenced: boolean } {
  const turn = live.turn();
  const stopsAt = stopTime(turn, attempt);
  return { timeoutMs: stopsAt && stopsAt - live.nowMs, isFenced: isUnderLock(turn, attempt) };
}

function taskOf(run: string, { seq, claims, job }: Attempt): Claim & { run: string; executor: string } {
  return { id: attemptId(run, seq), claims, run, executor: placementOf(job?.executor)?.executor ?? "" };
}
