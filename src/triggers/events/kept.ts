// What brings a kept event back: its time, or the start of its run.
import { digestOf } from "../../runtime/digest.ts";
import { type KeptEvent, UNDELIVERED, WAITING } from "../../store/kept-events.ts";
import { unchanged } from "../fire.ts";
import type { TriggerNeeds } from "../needs.ts";
import { hasMostRunning } from "../running.ts";
import { changeOf, type Trigger } from "../trigger.ts";
import { dueTimeOf, endPause } from "./debounce.ts";
import { deliverEarly } from "./delivery.ts";
import { advanceHeld } from "./episodes.ts";
import { DISABLED, Handling } from "./handling.ts";
import { inTurn } from "./turns.ts";

/** The scheduler comes back for the rest. */
const EVENTS_PER_ROUND = 64;
/** For an event whose pause is over while its trigger has as many runs going as it may. */
const ROOM_RECHECK_MS = 1000;

/** Deals with the events that are due, and then notes when the next one is. */
export async function advanceEvents(needs: TriggerNeeds, id: string): Promise<void> {
  for (let count = 0; count < EVENTS_PER_ROUND && !needs.runs.isClosing; count++)
    if (!(await inTurn(needs, id, (trigger) => advanceOne(new Handling(needs, trigger))))) return;
}

/** Gives whether there may be more. */
async function advanceOne(handling: Handling): Promise<boolean> {
  const { needs, trigger, nowMs } = handling;
  const { id, enabled, schedule } = trigger;
  const { events } = needs.store.triggers;
  // That a flow has succeeded stays true while the trigger is disabled.
  const [dropped] = await events.first(id, schedule ? WAITING : enabled ? [] : UNDELIVERED, 1);
  const [next] = dropped ? [dropped] : await events.first(id, WAITING, 1);
  const isDue = next && next.dueAt <= nowMs;
  const mustWait = isDue && !dropped && next.stage === "debouncing" && (await hasMostRunning(needs, trigger));
  if (next && (dropped || isDue) && !mustWait) {
    await advance(handling, next, dropped !== undefined);
    return true;
  }
  const [latest] = await events.last(id, "debouncing", 1);
  if (latest && dueTimeOf(trigger, latest) < latest.dueAt) {
    await handling.move(latest, await handling.read(latest), { dueAt: dueTimeOf(trigger, latest) }).commit();
    return true;
  }
  const state = {
    hasWaitingEvents: next && true,
    wakeAt: schedule ? nowMs : mustWait ? nowMs + ROOM_RECHECK_MS : next?.dueAt,
  };
  await needs.runs.changeTrigger<Trigger>({
    trigger: id,
    decide: (row) => changeOf({ ...unchanged(trigger, row), ...state }),
  });
  return false;
}

async function advance(handling: Handling, kept: KeptEvent, isDropped: boolean): Promise<unknown> {
  if (kept.stage === "matching") return handling.move(kept, await handling.read(kept), { stage: "matched" }).commit();
  if (!isDropped && kept.stage === "held") return advanceHeld(handling, kept);
  if (!isDropped) return kept.stage === "early" ? deliverEarly(handling, kept) : endPause(handling, kept);
  const entry = handling.trigger.enabled ? { ...DISABLED, reason: "The trigger has become a schedule" } : DISABLED;
  return handling.record(entry, await handling.resume(kept));
}

/** Sends a run that has started the signals that came before it. */
export async function deliverSignalsFor(needs: TriggerNeeds, id: string, key: string): Promise<void> {
  let last: number | undefined;
  const deliverNext = async (trigger: Trigger): Promise<boolean> => {
    const handling = new Handling(needs, trigger);
    const early = trigger.enabled ? await handling.find("early", digestOf(key)) : undefined;
    // It stays if the run has been deleted since.
    if (!early || early.n === last) return false;
    await deliverEarly(handling, early);
    last = early.n;
    return true;
  };
  while (await inTurn(needs, id, deliverNext));
}
