import type { Store } from "../../store/store.ts";
import type { Clock } from "../clock.ts";

const SYNC_MS = 1000;
/** A smaller gap is left alone, so that time does not jitter with the network. */
const TOLERANCE_MS = 10;

/** Tells the database's time, so that servers agree on deadlines however their own clocks are set. */
export async function storeClock(store: Store, own: Clock): Promise<Clock> {
  let offsetMs = 0;
  let isStopped = false;
  let cancel: (() => void) | undefined;

  async function sync(): Promise<void> {
    const askedAt = own.now();
    const storeMs = await store.nowMs();
    // The database read its clock at some moment between the question and the answer.
    const [least, most] = [storeMs - own.now(), storeMs - askedAt];
    // No further than it must: after a slow answer, the middle of that span can be seconds off.
    if (offsetMs < least - TOLERANCE_MS) offsetMs = least;
    else if (offsetMs > most + TOLERANCE_MS) offsetMs = most;
  }
  function repeat(): void {
    // While the database is away the last offset holds, and others report the outage.
    if (!isStopped) cancel = own.after(SYNC_MS, () => void sync().then(repeat, repeat));
  }

  await sync();
  repeat();
  return {
    now: () => own.now() + offsetMs,
    elapsed: own.elapsed,
    after: (delayMs, work) => own.after(delayMs, work),
    soon: (work) => own.soon(work),
    stop() {
      isStopped = true;
      cancel?.();
    },
  };
}
