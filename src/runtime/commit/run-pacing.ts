import { fullName } from "../../store/full-names.ts";
import type { Clock } from "../clock.ts";
import type { LiveRun } from "./live-run.ts";
import { isLarge } from "./loader.ts";

/** A commit is long if it changes this many attempts of one run, or delivers this many messages and timers of one flow. */
const MANY = { attempts: 250, deliveries: 16 };
const PAUSE_MS = 30;
const LONGEST_PAUSE_MS = 150;
/** Receiving, parsing and storing a payload takes about this long, and the others get as much again. */
const PAUSE_MS_PER_BYTE = 12 / 2 ** 20;
/** Cancels that have ended this many runs in a row are in a hurry, since someone waits for the last of them. */
const MANY_CANCELS = 2000;
/** A flow counts as active for this long after a request about a small run of it. */
const ACTIVE_MS = 500;

interface Paced {
  flow: string;
  work: { run: string; runs?: string[]; isBackground?: boolean; isUrgent?: boolean };
}

export function runsOf({ run, runs }: Paced["work"]): string[] {
  return runs ?? [run];
}

/**
 * While other flows are active, a wide or heavy run, or a flow with a flood of messages and timers, pauses after each long
 * commit. So most of the others' requests meet none. A large cancel pauses less, or not at all.
 */
export class Pacing {
  private readonly runs = new Map<string, Promise<void>>();
  private readonly flows = new Map<string, Promise<void>>();
  /** The last two active flows, newest first, since one of them may be the busy one. */
  private active: { flow: string; untilMs: number }[] = [];
  private cancels = { count: 0, untilMs: 0 };

  constructor(private readonly clock: Clock) {}

  committed(changed: LiveRun[], done: Iterable<Paced>, commitMs: number): void {
    const nowMs = this.clock.elapsed?.();
    if (nowMs === undefined) return;
    if (this.cancels.untilMs < nowMs) this.cancels.count = 0;
    for (const { run } of changed)
      if (run.head.status === "canceled") this.cancels = { count: this.cancels.count + 1, untilMs: nowMs + ACTIVE_MS };
    const deliveries = new Map<string, number>();
    const requested = new Set<string>();
    for (const { flow, work } of done) {
      if (this.isDelivery(work)) deliveries.set(flow, (deliveries.get(flow) ?? 0) + 1);
      else if (!work.isBackground) for (const run of runsOf(work)) requested.add(run);
    }
    for (const { run } of changed) {
      const [id, flow] = [run.head.id, fullName(run.head.namespace, run.head.flow)];
      if (!requested.has(id) || isLarge(run.memory)) continue;
      const [newest] = this.active;
      if (newest?.flow === flow) newest.untilMs = nowMs + ACTIVE_MS;
      else this.active = [{ flow, untilMs: nowMs + ACTIVE_MS }, ...this.active.slice(0, 1)];
    }
    for (const { run, attempts, writtenBytes } of changed) {
      const { id, namespace, stopping } = run.head;
      if (stopping || !isLarge(run.memory)) continue;
      const flow = fullName(namespace, run.head.flow);
      if (isLarge(writtenBytes) && this.isActive(flow)) {
        const pauseMs = Math.min(Math.max(PAUSE_MS + writtenBytes * PAUSE_MS_PER_BYTE, 1.5 * commitMs), ACTIVE_MS);
        this.pause(this.runs, id, pauseMs);
        this.pause(this.flows, flow, pauseMs);
      } else if (attempts.size >= MANY.attempts && this.isActive()) this.pause(this.runs, id);
    }
    // Where a commit is slow, so are the others' requests, and too few of them would fit in a fixed pause.
    const floodMs = this.isInHurry ? PAUSE_MS : Math.min(Math.max(2 * commitMs, PAUSE_MS), LONGEST_PAUSE_MS);
    for (const [flow, count] of deliveries)
      if (count >= MANY.deliveries && this.isActive(flow)) this.pause(this.flows, flow, floodMs);
  }

  /** For work that sets its own pace. */
  async rest(pauseMs: number): Promise<void> {
    if (pauseMs > 0 && this.isActive())
      await new Promise<void>((resolve) => this.clock.after(pauseMs, () => resolve()));
  }

  /** Whether any flow is active, or any but this one. */
  isActive(except?: string): boolean {
    return this.active.some(({ flow, untilMs }) => flow !== except && untilMs > (this.clock.elapsed?.() ?? untilMs));
  }

  /** What this work must wait for, if anything. */
  pauseOf({ flow, work }: Paced): Promise<void> | undefined {
    const ofRun =
      this.runs.size > 0 &&
      runsOf(work)
        .map((id) => this.runs.get(id))
        .find(Boolean);
    return ofRun || (this.isDelivery(work) ? this.flows.get(flow) : undefined);
  }

  private get isInHurry(): boolean {
    return this.cancels.count >= MANY_CANCELS;
  }

  private isDelivery({ isBackground, isUrgent }: Paced["work"]): boolean {
    return isBackground === true && !(isUrgent && this.isInHurry);
  }

  private pause(pauses: Map<string, Promise<void>>, key: string, pauseMs = PAUSE_MS): void {
    if (pauses.has(key)) return;
    const pause = new Promise<void>((resolve) => this.clock.after(pauseMs, () => resolve()));
    pauses.set(
      key,
      pause.then(() => void pauses.delete(key)),
    );
  }
}
