import { formatDuration } from "../../expressions/duration.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Firing } from "../../store/firing.ts";
import type { KeptEvent } from "../../store/kept-events.ts";
import { Overtaken } from "../fire.ts";
import type { Rules } from "../rules.ts";
import type { Trigger } from "../trigger.ts";
import { deliver } from "./delivery.ts";
import { type Event, Handling, shownKey } from "./handling.ts";

/** Keeps an event in place of the last one with its key. */
export async function debounce(handling: Handling, event: Event, rule: Required<Rules>["debounce"]): Promise<Firing> {
  const { needs, trigger, nowMs } = handling;
  const key = await handling.evaluate("debounce.key", event);
  const last = await handling.find("debouncing", digestOf(key ?? ""));
  // Its pause is over, although the scheduler has yet to see that, as after an outage.
  if (last && dueTimeOf(trigger, last) <= nowMs) {
    await endPause(new Handling(needs, trigger), last);
    throw new Overtaken();
  }
  if (last) handling.drop(last, { outcome: "replaced", reason: "A later event took its place" });
  if (key !== undefined) handling.key = shownKey(String(key), event);
  const { since = nowMs, count = 0 } = last?.info.burst ?? {};
  const [pauseEndsAt, latest] = [nowMs + rule.waitMs, since + (rule.maxWaitMs ?? Number.POSITIVE_INFINITY)];
  const events = `${count === 0 ? "one event" : `${count + 1} events`}${key === undefined ? "" : ` for ${handling.key}`}`;
  const end = latest < pauseEndsAt ? "once max_wait had passed" : `after a pause of ${formatDuration(rule.waitMs)}`;
  const cause = [event.cause, `by a debounce of ${events}, ${end}`].filter(Boolean).join(", ");
  const dueAt = Math.min(pauseEndsAt, latest);
  const info = { key: handling.key, burst: { since, count: count + 1, lastAt: nowMs } };
  await handling.keep({ ...event, cause }, { stage: "debouncing", key: digestOf(key ?? ""), dueAt, info });
  return handling.record({ outcome: "kept", reason: `It waits for a pause of ${formatDuration(rule.waitMs)}` });
}

/** A new version may have shortened or removed the debounce, and then later events must not overtake one that waits. */
export function dueTimeOf({ rules }: Trigger, { dueAt, info: { burst } }: KeptEvent): number {
  const { waitMs = 0, maxWaitMs = Number.POSITIVE_INFINITY } = rules?.debounce ?? {};
  return burst ? Math.min(dueAt, burst.lastAt + waitMs, burst.since + maxWaitMs) : dueAt;
}

export async function endPause(handling: Handling, last: KeptEvent): Promise<Firing> {
  const event = await handling.resume(last);
  return handling.orRefused(() => deliver(handling, event), event);
}
