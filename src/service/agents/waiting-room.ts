import type { Agent } from "../../catalog/agents.ts";
import type { Attempt } from "../../engine/run.ts";
import { fullName, splitName } from "../../store/full-names.ts";
import { placementOf, selects } from "../../tasks/placement.ts";
import type { Needs } from "../needs.ts";

type Parts = Pick<Needs, "store" | "clock" | "runs">;

/** How often a server in a cluster looks for what the others have done, once for all its waiting agents. */
const LOOK_MS = 200;

export interface Waiter {
  agent: Agent;
  free: Record<string, number>;
  /** The runs in which it holds attempts, as last read. */
  versions: Map<string, number>;
  /** False if the time ran out first. */
  hasNews: Promise<boolean>;
  wake(hasNews: boolean): void;
  leave(): void;
}

/** What waits on the agents' queue of this full name. */
export function workIn(full: string) {
  const [namespace, queue] = splitName(full);
  const { selector = "", executor = "", users = [], isForGroup = false } = placementOf(queue) ?? {};
  const isFor = (agent: Agent): boolean => agent.namespaces.includes(namespace) && selects(selector, agent);
  return { namespace, queue, selector, executor, users, isForGroup, isFor };
}

/** The agents whose requests wait for an order. */
export class WaitingRoom {
  private readonly waiters = new Set<Waiter>();
  private cancelLook: (() => void) | undefined;
  private isClosed = false;

  constructor(private readonly needs: Parts) {
    needs.runs.eraser.onMark.push(() => {
      for (const waiter of this.waiters) waiter.wake(true);
    });
    needs.runs.observers.push({
      committed: (changed) => {
        if (this.waiters.size === 0) return;
        for (const { run, attempts } of changed)
          this.notice(
            run.head.namespace,
            Array.from(attempts.values(), ({ after }) => after),
          );
      },
    });
  }

  /** Enter before looking for orders, so that none can slip in between. */
  enter(agent: Agent, free: Waiter["free"], waitMs: number): Waiter {
    let wake = (_hasNews: boolean): void => {};
    const hasNews = new Promise<boolean>((resolve) => (wake = resolve));
    if (waitMs <= 0 || this.isClosed) wake(false);
    const cancelTimer = this.needs.clock.after(Math.max(0, waitMs), () => wake(false));
    const leave = (): void => {
      cancelTimer();
      this.waiters.delete(waiter);
    };
    const waiter: Waiter = { agent, free, versions: new Map(), hasNews, wake, leave };
    this.waiters.add(waiter);
    this.lookSoon();
    return waiter;
  }

  close(): void {
    this.isClosed = true;
    this.cancelLook?.();
    for (const waiter of this.waiters) waiter.wake(false);
  }

  private notice(namespace: string, attempts: Attempt[]): void {
    const news = attempts.filter(({ job, status }) => job?.executor?.startsWith("@") && status !== "running");
    if (news.length === 0) return;
    for (const queue of new Set(news.flatMap(({ job, status }) => (status === "queued" && job?.executor) || [])))
      this.offer(fullName(namespace, queue));
    const agents = new Set(news.map(({ worker }) => worker));
    for (const waiter of this.waiters) if (agents.has(waiter.agent.name)) waiter.wake(true);
  }

  offer(queue: string): void {
    const work = workIn(queue);
    for (const waiter of this.waiters) if (waiter.free[work.executor] && work.isFor(waiter.agent)) waiter.wake(true);
  }

  private lookSoon(): void {
    if (!this.needs.store.isShared || this.isClosed || this.waiters.size === 0) return;
    this.cancelLook ??= this.needs.clock.after(LOOK_MS, async () => {
      // In an outage the agents' own requests fail, and say so.
      await this.look().catch(() => {});
      this.cancelLook = undefined;
      this.lookSoon();
    });
  }

  private async look(): Promise<void> {
    const { store } = this.needs;
    const held = [...this.waiters].flatMap((waiter) =>
      Array.from(waiter.versions, ([run, version]) => ({ waiter, run, version })),
    );
    const [queues, versions] = await Promise.all([
      store.agents.readyQueues(),
      store.runVersions(held.map(({ run }) => run)),
    ]);
    for (const queue of queues) this.offer(queue);
    for (const { waiter, run, version } of held) if (versions.get(run) !== version) waiter.wake(true);
  }
}
