/** Virtual time. One event runs at a time, and all the promises that it settles run before the next. */
export class Scheduler {
  nowMs = 1_800_000_000_000;
  events = 0;
  /** Latest first. A world has a few dozen, too few for a heap to pay. */
  private readonly pending = [];

  /** An event of a process waits while that is paused, and is dropped once it is dead. Returns what cancels it. */
  after(delayMs, work, owner = undefined) {
    const event = { atMs: this.nowMs + Math.max(0, delayMs), work, owner };
    this.insert(event);
    return () => {
      event.work = undefined;
    };
  }

  sleep(delayMs, owner = undefined) {
    return new Promise((resolve) => this.after(delayMs, resolve, owner));
  }

  /** Resolves when `isDone` says so, or nothing is left to happen. */
  run(isDone) {
    return new Promise((resolve, reject) => {
      // A tick that is asked for from a microtask comes only once there are no more microtasks.
      const whenQuiet = () => process.nextTick(turn);
      const settled = Promise.resolve();
      const turn = () => {
        try {
          if (isDone() || !this.fireNext()) resolve();
          else settled.then(whenQuiet);
        } catch (error) {
          reject(error);
        }
      };
      settled.then(whenQuiet);
    });
  }

  private insert(event) {
    let index = this.pending.length;
    for (; index > 0 && this.pending[index - 1].atMs <= event.atMs; index--)
      this.pending[index] = this.pending[index - 1];
    this.pending[index] = event;
  }

  private fireNext() {
    for (let event = this.pending.pop(); event; event = this.pending.pop()) {
      const { work, owner } = event;
      if (!work || owner?.isDead) continue;
      if (owner && owner.pausedUntilMs > event.atMs) {
        event.atMs = owner.pausedUntilMs;
        this.insert(event);
        continue;
      }
      this.nowMs = event.atMs;
      this.events++;
      work();
      return true;
    }
    return false;
  }
}
