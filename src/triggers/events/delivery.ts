// The last of an event's way: it starts a run, or goes to one as a signal.
import type { Reaction } from "../../catalog/dialect.ts";
import { hasEnded, type Launch } from "../../engine/run.ts";
import { formatDuration } from "../../expressions/duration.ts";
import type { Decide } from "../../runtime/change.ts";
import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Firing } from "../../store/firing.ts";
import type { KeptEvent } from "../../store/kept-events.ts";
import { fire, firingDialect, launchFor, Overtaken } from "../fire.ts";
import { type Event, Handling, shownKey } from "./handling.ts";

type Signal = Event & Required<Pick<Event, "signal">>;

export async function deliver(handling: Handling, event: Event): Promise<Firing> {
  const { needs, trigger, nowMs } = handling;
  const reaction = await firingDialect(needs, trigger).react?.(trigger, event);
  if (reaction) return react(handling, event, reaction);
  const rule = trigger.rules?.signal;
  if (!rule) return start(handling, event, () => launchFor(needs, trigger, event));
  const [name, key] = [await handling.evaluate("signal.name", event), await handling.evaluate("signal.key", event)];
  if (name === undefined || key === undefined) throw new Refusal("unavailable", "The trigger is being changed");
  const signal = { ...event, signal: { name: String(name), key: String(key) } };
  handling.key = shownKey(signal.signal.key, event);
  const sent = await send(handling, signal);
  if (sent) return sent;
  const info = { key: handling.key, expiresAt: nowMs + rule.keepMs };
  // Another server may start the run before this is stored, and find nothing to take. This one would wait its turn.
  const dueAt = needs.store.isShared ? nowMs : info.expiresAt;
  await handling.keep(signal, { stage: "early", key: digestOf(key), dueAt, info });
  const reason = `It waits up to ${formatDuration(rule.keepMs)} for a run with its key`;
  return handling.record({ outcome: "kept", reason });
}

/** Looks for the run of a signal that was kept. */
export async function deliverEarly(handling: Handling, early: KeptEvent): Promise<void> {
  const { needs, trigger, nowMs } = handling;
  const signal = (await handling.resume(early)) as Signal;
  if (await send(handling, signal, early)) return;
  const { expiresAt = 0 } = early.info;
  if (expiresAt > nowMs) return new Handling(needs, trigger).move(early, signal, { dueAt: expiresAt }).commit();
  await handling.record({ outcome: "expired", reason: "No run with its key started in time" }, signal);
}

/** A refusal is the caller's to record. */
async function react(handling: Handling, event: Event, reaction: Reaction): Promise<Firing> {
  if ("skip" in reaction) return handling.record({ outcome: "skipped", by: "if", reason: reaction.skip });
  if ("launch" in reaction) return start(handling, event, async () => reaction.launch);
  const { run, decide } = reaction;
  const firing = handling.firing({ outcome: "signaled", run });
  const sent = await handling.needs.runs.send(run, decide, () => firing, { triggerUpdate: handling.update(firing) });
  if (!sent) throw new Refusal("missing", `There is no run ${shownKey(run, event)}`);
  return sent;
}

function start(handling: Handling, event: Event, launch: () => Promise<Launch>): Promise<Firing> {
  const { needs, trigger, subject, key } = handling;
  const isOwed = handling.wasKept || handling.keepsFailures;
  return fire(needs, {
    trigger,
    subject,
    key,
    launch,
    limits: handling.limits,
    change: (row, firing, batch) =>
      handling.change(row, batch, firing, isOwed && firing.outcome !== "started" ? event : undefined),
    // The run that has the key never sees this event. Only a sender who is answered with that run has what it asked for.
    ifKeyInUse: (skip) => (skip.run && handling.isHook ? undefined : handling.record(skip, event)),
    ifFailed: (failure) => (handling.isHook ? handling.record(failure, event) : undefined),
  });
}

/** Gives nothing, and commits nothing, if no run has had the key. */
async function send(handling: Handling, event: Signal, self?: KeptEvent): Promise<Firing | undefined> {
  const { needs, trigger } = handling;
  const { name, key } = event.signal;
  const run = (await needs.store.keyedRun(trigger.owner, key))?.id;
  if (run === undefined) return undefined;
  // Signals reach a run in the order in which they came.
  const oldest = await handling.find("early", digestOf(key));
  if (oldest && oldest.n !== self?.n) {
    await deliverEarly(new Handling(needs, trigger), oldest);
    throw new Overtaken();
  }
  const change = firingDialect(needs, trigger).signal?.(trigger, name, event);
  const decide: Decide = (live) => {
    if (hasEnded(live.run.head.status)) throw new Refusal("conflict", "Its run has ended");
    return { ...change, by: `trigger ${trigger.name}` };
  };
  const firing = handling.firing({ outcome: "signaled", run });
  const triggerUpdate = handling.update(firing);
  try {
    return await needs.runs.send(run, decide, () => firing, { triggerUpdate });
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof Overtaken) throw error;
    return handling.record({ outcome: "skipped", by: "run", reason: error.message, run }, event);
  }
}
