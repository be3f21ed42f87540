// An event passes `after` several flows, `if`, `hold` and `debounce`, in that order, as far as its trigger has them.
import { stringifyJson } from "../../expressions/json.ts";
import type { Firing } from "../../store/firing.ts";
import { Overtaken, unchanged } from "../fire.ts";
import type { Episode, TriggerEvent } from "../kind.ts";
import type { TriggerNeeds } from "../needs.ts";
import { TriggerFull } from "../room.ts";
import { identityOf } from "../table.ts";
import type { Trigger } from "../trigger.ts";
import { debounce } from "./debounce.ts";
import { deliver } from "./delivery.ts";
import { followEpisode, hold } from "./episodes.ts";
import { DISABLED, type Event, Handling, shownKey } from "./handling.ts";
import { match, matchedFlows } from "./matching.ts";
import { limitFor, Repeat } from "./repeats.ts";
import { inTurn } from "./turns.ts";

/**
 * Fires for something that has happened. Gives nothing if its mark or episode is known. Throws `Overtaken` if the trigger
 * has gone or no longer `takes` it, and `TriggerFull` if its sender should offer it again later.
 */
export async function fireEvent(
  all: TriggerNeeds,
  trigger: Trigger,
  arrived: TriggerEvent,
  takes: (row: Trigger) => boolean = () => true,
): Promise<Firing | undefined> {
  const needs = all.in(trigger.namespace);
  const { mark, episode, position: value } = arrived;
  const moved = value !== undefined && { position: { identity: identityOf(trigger), value } };
  // Where nothing that is stored has a say, events need no turns, and many share a commit.
  async function outOfTurn(): Promise<Firing | undefined> {
    if (needsTurn(trigger, arrived)) return undefined;
    const handling = new Handling(needs, trigger, (row) => {
      if (row && !takes(row)) throw new Overtaken();
      return { row: { ...onSameTerms(trigger, row), ...moved } };
    });
    handling.isOutOfTurn = true;
    return handle(handling, arrived).catch((error: unknown) =>
      error instanceof Overtaken ? undefined : Promise.reject(error),
    );
  }
  // One that was ahead of its place waits for those with its key, and still shares a commit with other keys.
  const shared = (await outOfTurn()) ?? (await arrived.place?.waitForTurn().then(outOfTurn));
  if (shared) return shared;
  const taken = await inTurn(needs, trigger.id, async (seen) => {
    if (!takes(seen)) return undefined;
    const known = mark && (await needs.store.triggers.mark(seen.id, mark[0]));
    if (mark && known === mark[1]) return {};
    const verdict = (known && arrived.after?.(known)) || "fire";
    if (verdict !== "fire") return verdict === "ignore" ? {} : { instead: verdict };
    const handling = new Handling(needs, seen, (row) => ({ row: { ...unchanged(seen, row), ...moved }, mark }));
    const go = (): Promise<Firing> => handle(handling, arrived);
    const firing = await (episode ? followEpisode(handling, arrived, episode, go) : go()).catch(
      async (error: unknown) => {
        // A source shows this as its problem, and keeps offering the event.
        if (error instanceof TriggerFull && !mark && !moved && !handling.keepsFailures)
          await new Handling(needs, seen).record({
            outcome: "failed",
            subject: handling.subject,
            reason: error.message,
          });
        throw error;
      },
    );
    if (keepsEvents(seen) || (firing && episode?.holdMs)) needs.scheduler.wake();
    return { firing };
  });
  if (!taken) throw new Overtaken();
  return taken.instead ? fireEvent(all, trigger, taken.instead, takes) : taken.firing;
}

/** In place of `unchanged`, for an event that is handled out of turn. */
export function onSameTerms(planned: Trigger, row: Trigger | undefined): Trigger {
  const termsOf = (each: Trigger): string => stringifyJson([each.enabled, each.rules, keepsEvents(each)]);
  if (!row || termsOf(row) !== termsOf(planned)) throw new Overtaken();
  return row;
}

function keepsEvents(trigger: Trigger): boolean {
  return Boolean(trigger.rules?.debounce ?? trigger.rules?.signal ?? matchedFlows(trigger));
}

/** A signal whose run is there changes nothing that its trigger keeps, and its place keeps it in order. */
function needsTurn(trigger: Trigger, { mark, episode, place }: TriggerEvent): boolean {
  return Boolean(
    mark ?? episode ?? trigger.rules?.debounce ?? matchedFlows(trigger) ?? (trigger.rules?.signal && !place),
  );
}

async function handle(handling: Handling, arrived: TriggerEvent): Promise<Firing> {
  const { needs, trigger, accept } = handling;
  const { id, subject = id, place } = arrived;
  const key = arrived.key && shownKey(arrived.key, arrived);
  Object.assign(handling, { subject, key, place, limits: id ? [limitFor(trigger, id)] : undefined });
  const firing = await take(handling, arrived, subject).catch((error: unknown) => {
    if (!(error instanceof Repeat)) throw error;
    const repeat = Object.assign(new Handling(needs, trigger, accept), { subject, key, place });
    return repeat.record(error.entry);
  });
  place?.note(firing);
  return firing;
}

function take(handling: Handling, arrived: TriggerEvent, subject: string | undefined): Promise<Firing> {
  const { trigger, keepsFailures } = handling;
  const { facts = {}, id, refusal, ancestry, unread } = arrived;
  const files = arrived.files && { holder: arrived.files.holder, hashes: arrived.files.hashes };
  // A sender that may try again at any time is told of the run for as long as that is stored.
  const key = id && !keepsFailures && `${trigger.name} ${ancestry ? "after" : "for"} ${id}`;
  const own: Event = { facts, subject, ancestry, files, once: key ? { key, again: "refuse" } : undefined };
  // One that is refused may be only a note for the record, with nothing to keep.
  const isOwed = refusal
    ? keepsFailures && refusal.code !== "conflict" && (arrived.facts ?? unread)
    : keepsFailures || handling.isHook;
  return handling.orRefused(
    async () => {
      if (refusal) throw refusal;
      // That a flow has succeeded is true also while the trigger is disabled.
      const event = ancestry && matchedFlows(trigger) ? await match(handling, own, ancestry) : own;
      if (!trigger.enabled) return handling.record(DISABLED);
      return "outcome" in event ? handling.record(event) : applyRules(handling, event, arrived.episode);
    },
    isOwed ? { ...own, isNew: true, unread } : undefined,
  );
}

export async function applyRules(handling: Handling, event: Event, episode?: Episode): Promise<Firing> {
  const { rules = {} } = handling.trigger;
  if (rules.if !== undefined && (await handling.evaluate("if", event)) === false)
    return handling.record({ outcome: "skipped", by: "if", reason: `"if" was false: ${rules.if}` });
  if (episode?.holdMs) return hold(handling, event, episode);
  return rules.debounce ? debounce(handling, event, rules.debounce) : deliver(handling, event);
}
