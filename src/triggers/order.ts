// Events with one key reach their runs in order, and still share commits: each checks inside the transaction that the one
// before it is there too. One that finds itself ahead waits for its turn, and is handled again.
import type { Firing } from "../store/firing.ts";
import type { TriggerBatch, TriggerChange } from "../store/triggers.ts";

/** An event's place among those with its key. */
export class Place {
  /** Resolves once this event and all before it are on disk, and rejects if one of them is not. */
  done: Promise<unknown> = Promise.resolve();
  /** It reaches no run, so nothing needs to wait for it. */
  private isPassed = false;
  private hasWaited = false;
  /** It has a `change` only until that is stored. */
  private reached: { change?: TriggerChange; started?: string } | undefined;

  constructor(private readonly before: Place | undefined) {}

  async waitForTurn(): Promise<void> {
    await this.before?.done;
    this.hasWaited = true;
  }

  /** Is told what came of the event, as soon as that is decided, or for a run's start or signal once it is stored. */
  note({ outcome }: Firing): void {
    this.isPassed = outcome === "skipped" || outcome === "failed";
    if (outcome === "kept") this.reached = undefined;
    else if (this.reached) this.reached.change = undefined;
  }

  /** Gives whether a change that starts or signals a run may be made now. Lines of runs go by id, so ids must rise too. */
  take(batch: TriggerBatch, change: TriggerChange, started: string | undefined): boolean {
    let before = this.hasWaited ? undefined : this.before;
    while (before?.isPassed) before = before.before;
    const last = before?.reached;
    const isBehind = last && (!last.change || batch.has(last.change)) && !(started && started < (last.started ?? ""));
    if (before && !isBehind) return false;
    [this.reached, this.isPassed] = [{ change, started }, false];
    return true;
  }
}

/** Gives events their places. It holds on to all of them, so use one for a bounded number. */
export class Order {
  private readonly last = new Map<string, Place>();

  /** Events without a key keep no order. */
  add<T>(key: string | undefined, fire: (place: Place) => Promise<T>): Promise<T> {
    const before = key === undefined ? undefined : this.last.get(key);
    const place = new Place(before);
    if (key !== undefined) this.last.set(key, place);
    const fired = fire(place);
    place.done = Promise.all([before?.done, fired]);
    place.done.catch(() => {});
    return fired;
  }
}
