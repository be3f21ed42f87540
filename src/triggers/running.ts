// A limit on the runs that one trigger has going. They are counted in the store, so it holds across restarts and servers.
import { once } from "node:events";
import { hasEnded } from "../engine/run.ts";
import { pause } from "../runtime/clock.ts";
import { Overtaken } from "./fire.ts";
import type { TriggerNeeds } from "./needs.ts";
import { kindOf } from "./table.ts";
import { settingsOf, type Trigger } from "./trigger.ts";

/** After a count that took longer, the server is left alone for a multiple of that time. */
const SLOW_COUNT_MS = 20;
const REST_FACTOR = 3;

function limitOf(trigger: Trigger): number | undefined {
  return kindOf(trigger)?.maxRunning?.(settingsOf(trigger));
}

function goingRuns(
  { store }: TriggerNeeds,
  { owner, name, formerName = name }: Trigger,
  most: number,
): Promise<string[]> {
  return store.triggers.goingRuns(owner, [...new Set([name, formerName])], most);
}

export async function hasMostRunning(needs: TriggerNeeds, trigger: Trigger): Promise<boolean> {
  const most = limitOf(trigger);
  return most !== undefined && (await goingRuns(needs, trigger, most)).length === most;
}

/** Lets a source wait until its trigger may start runs. It reads nothing meanwhile, since it is told of each run's end. */
export class Running {
  private readonly watched = new Set<string>();
  private ended = new AbortController();

  constructor(
    private readonly needs: TriggerNeeds,
    private readonly trigger: Trigger,
  ) {}

  /** Gives how many it may start. Rejects on the signal. */
  async room(signal: AbortSignal): Promise<number> {
    const [{ clock, runs }, most] = [this.needs, limitOf(this.trigger)];
    if (most === undefined) return Number.POSITIVE_INFINITY;
    for (;;) {
      signal.throwIfAborted();
      if (runs.isClosing) throw new Overtaken();
      this.ended = new AbortController();
      const startMs = clock.now();
      const going = await goingRuns(this.needs, this.trigger, most);
      const tookMs = clock.now() - startMs;
      if (tookMs > SLOW_COUNT_MS) await pause(clock, REST_FACTOR * tookMs, signal);
      if (going.length < most) return most - going.length;
      for (const run of going) this.watch(run);
      await this.anEnd(signal);
    }
  }

  private watch(run: string): void {
    if (this.watched.has(run)) return;
    this.watched.add(run);
    const wake = (): void => {
      this.watched.delete(run);
      this.ended.abort();
    };
    // If the store fails, the next count says so.
    this.needs.runs.untilProgress(run, ({ status }) => hasEnded(status)).then(wake, wake);
  }

  private async anEnd(signal: AbortSignal): Promise<void> {
    if (!this.ended.signal.aborted) await once(this.ended.signal, "abort", { signal });
  }
}
