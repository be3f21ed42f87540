import { parseAttemptId } from "../../engine/ids.ts";
import { hasEnded, type Outcome } from "../../engine/run.ts";
import { formatDuration } from "../../flow/duration.ts";
import { agentOf } from "../../runtime/agents.ts";
import { Chores } from "../../runtime/chores.ts";
import type { Runtime } from "../../runtime/runtime.ts";

const LONGEST_REST_MS = 5000;

/** Gives up on the attempts of agents that have gone silent, and deletes what ended copies have left in the store. */
export class Leases {
  readonly leaseMs: number;
  private readonly runtime: Runtime;
  private readonly chores: Chores;
  /** Since when this server has been able to hear agents without a gap. */
  private steadySince = 0;
  private lastLookAt = Number.NEGATIVE_INFINITY;
  private cancel: (() => void) | undefined;

  constructor(runtime: Runtime, leaseMs: number, onError: (error: unknown) => void) {
    this.runtime = runtime;
    this.leaseMs = leaseMs;
    this.chores = new Chores(runtime.clock, onError);
  }

  start(): void {
    if (this.chores.isClosing) return;
    this.cancel = this.runtime.clock.after(Math.min(this.leaseMs / 4, LONGEST_REST_MS), () => {
      void this.chores.start(this.expire().then(() => this.dropPipes())).then(() => this.start());
    });
  }

  stop(): Promise<void> {
    this.chores.isClosing = true;
    this.cancel?.();
    return this.chores.finish();
  }

  private async expire(): Promise<void> {
    const { store, clock } = this.runtime;
    const held = await store.agents.held();
    const nowMs = clock.now();
    // After a restart or an outage every agent looks silent. Each gets a whole lease to show that it is not.
    if (nowMs - this.lastLookAt > this.leaseMs / 2) this.steadySince = nowMs;
    this.lastLookAt = nowMs;
    if (held.length === 0 || nowMs - this.steadySince < this.leaseMs) return;
    const presences = await store.agents.presences();
    const silent = held.filter(
      ({ server }) => nowMs - (presences.get(agentOf(server) ?? "")?.seenAt ?? 0) >= this.leaseMs,
    );
    await Promise.all(
      silent.map(({ run, attempt, server }) =>
        this.runtime.withRun(run, (live) => {
          const error = `${agentOf(server)} was silent for ${formatDuration(this.leaseMs)}: agent lost, outcome unknown`;
          // The command may still be running, so `retry` must not start it again.
          const outcome: Outcome = { status: "failed", cause: "lost", error, final: true };
          const { server: holder, handle } = live.run.attempt(attempt) ?? {};
          if (holder !== server) return;
          if (handle === undefined) live.send({ type: "release", attempt, delayMs: 0 });
          else live.send({ type: "executed", attempt, outcome });
        }),
      ),
    );
  }

  private async dropPipes(): Promise<void> {
    const { pipes } = this.runtime.store;
    for (const pipe of await pipes.list()) {
      const { run = "", attempt = 0 } = parseAttemptId(pipe) ?? {};
      const status = await this.runtime.withRun(run, (live) => live.run.attempt(attempt)?.status);
      if (!status || hasEnded(status)) await pipes.drop(pipe);
    }
  }
}
