// For what lasts a while and is reported again and again, such as an alert: each episode fires once, after its hold.
import { formatDuration } from "../../expressions/duration.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Firing } from "../../store/firing.ts";
import type { KeptEvent, KnownEpisode } from "../../store/kept-events.ts";
import { Overtaken } from "../fire.ts";
import type { Episode, TriggerEvent } from "../kind.ts";
import { debounce } from "./debounce.ts";
import { deliver } from "./delivery.ts";
import { DAY_MS, DISABLED, type Event, Handling } from "./handling.ts";

/** From its last report. It is far more than any sender waits to repeat one. */
const GOING_KEPT_MS = 90 * DAY_MS;
const ENDED_KEPT_MS = 7 * DAY_MS;
/** How far two senders' times for the same start may be apart. */
const SENDERS_DIFFER_MS = 60_000;
/** How long a report may be on its way. One that comes later than this after the end shows that it was no end. */
const LATE_REPORT_MS = 10 * 60_000;
/** Alertmanager's longest pause between two tries of a report. */
const RETRY_PAUSE_MS = 90_000;

/** Deals with a report, unless it is of a new episode. That is noted along with what `handle` commits. */
export async function followEpisode(
  handling: Handling,
  { subject, refusal }: TriggerEvent,
  episode: Episode,
  handle: () => Promise<Firing>,
): Promise<Firing | undefined> {
  const { trigger, nowMs } = handling;
  const [key, { startedAt, endedAt, sender }] = [keyOf(episode), episode];
  const row = await handling.find("known", key);
  const known = row?.info.episode;
  handling.subject = subject;
  if (refusal && !known) return undefined;
  if (endedAt !== undefined) return end(handling, { ...episode, endedAt }, known);
  if (row && known && !isNew(episode, known, nowMs)) {
    // Most repeats need no write.
    if (row.dueAt < nowMs + GOING_KEPT_MS - DAY_MS) await handling.note(key, GOING_KEPT_MS, row.info).commit();
    return undefined;
  }
  // It is not noted, and so fires if it still lasts once the trigger is enabled.
  if (!trigger.enabled) return handling.record(DISABLED);
  const held = await heldUntil(handling, key, startedAt);
  if (held) handling.drop(held, { outcome: "replaced", reason: "It resolved, and has begun anew" });
  handling.note(key, GOING_KEPT_MS, { episode: { startedAt, sender } });
  return handle();
}

function keyOf({ of }: Episode): string {
  return digestOf(["episode", of]);
}

function isNew({ startedAt, sender }: Episode, known: KnownEpisode, nowMs: number): boolean {
  if (known.newFrom !== undefined && nowMs >= known.newFrom) return true;
  if (startedAt <= known.startedAt) return false;
  const hasEnded = known.endedAt !== undefined && known.endedAt <= startedAt;
  return hasEnded || sender === known.sender || startedAt - known.startedAt > SENDERS_DIFFER_MS;
}

/** The end is noted even if the start is unknown, since the report of that may be yet to come. */
async function end(
  handling: Handling,
  episode: Episode & { endedAt: number },
  known: KnownEpisode | undefined,
): Promise<Firing | undefined> {
  const [key, { startedAt, endedAt, sender }] = [keyOf(episode), episode];
  const isEarlier = known && startedAt < known.startedAt && endedAt <= known.startedAt;
  const isRepeat = known?.endedAt !== undefined && startedAt <= known.startedAt;
  if (isEarlier || isRepeat) return undefined;
  const held = await heldUntil(handling, key, endedAt);
  const hasFired = known && !held && !isNew(episode, known, handling.nowMs) && known.newFrom === undefined;
  const newFrom = hasFired ? undefined : handling.nowMs + LATE_REPORT_MS;
  const latest = known && known.startedAt >= startedAt ? known : { startedAt, sender };
  handling.note(key, ENDED_KEPT_MS, { episode: { ...latest, endedAt, newFrom } });
  if (!held) return handling.commit().then(() => undefined);
  handling.drop(held);
  return handling.record({ outcome: "skipped", reason: "It resolved within its hold" });
}

/** The event that is held, of an episode that was over at this time. One that outlasted its hold fires first. */
async function heldUntil(
  { needs, trigger, nowMs }: Handling,
  key: string,
  overAt: number,
): Promise<KeptEvent | undefined> {
  const own = new Handling(needs, trigger);
  const held = await own.find("held", key);
  if (!held || !trigger.enabled || (held.info.hold?.endsAt ?? held.dueAt) > Math.min(nowMs, overAt)) return held;
  await endHold(own, held);
  throw new Overtaken();
}

export async function hold(handling: Handling, event: Event, episode: Episode): Promise<Firing> {
  const [time, dueAt] = [formatDuration(episode.holdMs), handling.nowMs + episode.holdMs];
  const info = { hold: { ms: episode.holdMs, endsAt: dueAt } };
  const cause = `by an alert that had not resolved after ${time}`;
  await handling.keep({ ...event, cause }, { stage: "held", key: keyOf(episode), dueAt, info });
  return handling.record({ outcome: "kept", reason: `It is held for ${time}, in case it resolves` });
}

/** A server that has just started may have missed the report of an end. It waits for a retry once, so restarts add no more. */
export async function advanceHeld(handling: Handling, held: KeptEvent): Promise<unknown> {
  const [{ needs, nowMs }, { hold }] = [handling, held.info];
  const dueAt = Math.min(needs.scheduler.startedAt, nowMs) + Math.min(hold?.ms ?? 0, RETRY_PAUSE_MS);
  if (dueAt <= nowMs || held.dueAt !== hold?.endsAt) return endHold(handling, held);
  return handling.move(held, await handling.read(held), { dueAt }).commit();
}

async function endHold(handling: Handling, held: KeptEvent): Promise<Firing> {
  const [event, rule] = [await handling.resume(held), handling.trigger.rules?.debounce];
  return handling.orRefused(() => (rule ? debounce(handling, event, rule) : deliver(handling, event)), event);
}
