import type { Clock } from "../clock.ts";
import type { LiveRun } from "./live-run.ts";
import { isLarge } from "./loader.ts";

/** A commit that changes this many attempts of one run is long. */
const MANY_ATTEMPTS = 250;
const PAUSE_MS = 30;
/** Small runs count as active for this long after one has changed. */
const ACTIVE_MS = 500;

/** While small runs are active, a wide one pauses after each long commit, so that most of their requests meet none. */
export class Pacing {
  private readonly pauses = new Map<string, Promise<void>>();
  private activeUntilMs = 0;

  constructor(private readonly clock: Clock) {}

  committed(changed: LiveRun[]): void {
    const nowMs = this.clock.elapsed?.();
    if (nowMs === undefined) return;
    for (const { run, attempts } of changed) {
      const { id, stopping } = run.head;
      if (!isLarge(run.memory)) this.activeUntilMs = nowMs + ACTIVE_MS;
      else if (attempts.size >= MANY_ATTEMPTS && nowMs < this.activeUntilMs && !stopping && !this.pauses.has(id)) {
        const pause = new Promise<void>((resolve) => this.clock.after(PAUSE_MS, () => resolve()));
        this.pauses.set(
          id,
          pause.then(() => void this.pauses.delete(id)),
        );
      }
    }
  }

  /** What work on these runs must wait for, if anything. */
  pauseOf(runs: readonly string[]): Promise<void> | undefined {
    return this.pauses.size > 0 ? runs.map((id) => this.pauses.get(id)).find(Boolean) : undefined;
  }
}
