import { enrolledAgent } from "../../catalog/agents.ts";
import { formatDuration } from "../../expressions/duration.ts";
import { member } from "../../expressions/json.ts";
import { Background } from "../../runtime/background.ts";
import { unlessUnopened } from "../../runtime/sealing/masks.ts";
import type { ExecutingAttempt } from "../../store/run-records.ts";
import { agentOf, holderOf, lostOutcome, onChosenAgent } from "../../tasks/placement.ts";
import type { Needs } from "../needs.ts";
import { workIn } from "./waiting-room.ts";

const LONGEST_REST_MS = 5000;
/** How many commands that wait for one lost agent are failed in one look. */
const FAILED_AT_ONCE = 500;

/** Gives up on the attempts of agents that have gone silent. */
export class Leases {
  private readonly background: Background;
  /** Since when this server has been able to hear agents without a gap. */
  private steadySince = 0;
  private lastLookAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly needs: Needs,
    readonly leaseMs: number,
    onError: (error: unknown) => void,
  ) {
    this.background = new Background(needs.clock, onError);
  }

  start(): void {
    this.background.later(Math.min(this.leaseMs / 4, LONGEST_REST_MS), () => {
      void this.background.start(this.expire()).then(() => this.start());
    });
  }

  stop(): Promise<void> {
    this.background.stop();
    return this.background.finish();
  }

  /** For a removed agent. The next one to take its name must not inherit what it held. */
  async end(id: string): Promise<void> {
    await this.giveUp(await this.needs.server.store.agents.held(holderOf(id)), "was removed");
  }

  private async expire(): Promise<void> {
    const [{ clock }, { store, runs }] = [this.needs, this.needs.server];
    const [held, queues] = await Promise.all([store.agents.held(), store.agents.readyQueues()]);
    const nowMs = clock.now();
    // After a restart, an outage or a jump of the clock, every agent gets a whole lease to show that it is not silent.
    if (Math.abs(nowMs - this.lastLookAt) > this.leaseMs / 2) this.steadySince = nowMs;
    this.lastLookAt = nowMs;
    if (held.length + queues.length === 0 || nowMs - Math.max(this.steadySince, runs.outages.lastAt) < this.leaseMs)
      return;
    const presences = await store.agents.presences();
    const isSilent = (id = ""): boolean => {
      const seenAt = presences.get(id)?.seenAt ?? 0;
      return nowMs - seenAt >= this.leaseMs || seenAt - clock.now() >= this.leaseMs;
    };
    const why = `was silent for ${formatDuration(this.leaseMs)}`;
    await this.giveUp(
      held.filter(({ server }) => isSilent(agentOf(server))),
      why,
      { hasLeaseEnded: true },
    );
    for (const { namespace, queue, selector: name } of queues.map(workIn)) {
      if (typeof name !== "string" || queue !== onChosenAgent(name)) continue;
      const agent = enrolledAgent(this.needs.catalog.in(namespace), name);
      if (!agent || isSilent(agent.id)) await this.failWaiting(namespace, name, agent ? why : "was removed");
    }
  }

  /** A group's commands can go nowhere else, so they fail. They have not begun, so its `retry` may choose another agent. */
  private async failWaiting(namespace: string, agent: string, why: string): Promise<void> {
    const { runs } = this.needs.in(namespace);
    const error = `The group's agent ${agent} ${why}, so this has not begun`;
    // No agent has this id. After a crash, what is left claimed goes back to its queue as any silent agent's does.
    const server = holderOf("-");
    const claimed = await runs.poll({
      queue: onChosenAgent(agent),
      lanes: ["executor"],
      count: FAILED_AT_ONCE,
      waitMs: 0,
      server,
      worker: agent,
      view: ({ run }, { seq }) => ({ run: run.head.id, attempt: seq }),
    });
    const endings = claimed.map(({ run, attempt }) =>
      runs.send(run, (live) =>
        live.run.attempt(attempt)?.job?.server === server
          ? { event: { type: "executed", attempt, outcome: { status: "failed", error } } }
          : undefined,
      ),
    );
    await Promise.all(endings.map((ending) => ending.catch(unlessUnopened)));
  }

  private async giveUp(held: ExecutingAttempt[], why: string, { hasLeaseEnded = false } = {}): Promise<void> {
    const endings = held.map(({ run, attempt, server }) =>
      this.needs.server.runs.send(run, (live) => {
        const open = live.run.attempt(attempt);
        const { server: holder, handle } = open?.job ?? {};
        if (!open || holder !== server) return;
        if (handle === undefined) return { event: { type: "release", attempt, delayMs: 0 } };
        // The handle tells, since an older agent ignores the order to fence.
        const turn = hasLeaseEnded && member(handle, "isFenced") === true ? live.turn() : undefined;
        const failsOver = turn?.nodeOf(open).kind.failsOver?.(turn, open);
        return { event: { type: "executed", attempt, outcome: lostOutcome(`${open.worker} ${why}`, !failsOver) } };
      }),
    );
    await Promise.all(endings.map((ending) => ending.catch(unlessUnopened)));
  }
}
