// An event passes `after` several flows, `if` and `debounce`, in that order, as far as its trigger has them.
import { stringifyJson } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Firing } from "../../store/firing.ts";
import { Overtaken, unchanged } from "../fire.ts";
import type { TriggerEvent } from "../kind.ts";
import type { TriggerNeeds } from "../needs.ts";
import { identityOf } from "../table.ts";
import type { Trigger } from "../trigger.ts";
import { debounce } from "./debounce.ts";
import { deliver } from "./delivery.ts";
import { DISABLED, type Event, Handling } from "./handling.ts";
import { match, matchedFlows } from "./matching.ts";
import { TriggerFull } from "./room.ts";
import { inTurn } from "./turns.ts";

/**
 * Fires for something that has happened. Gives nothing if its mark is stored already. Throws `Overtaken` if the trigger
 * has gone or no longer `takes` it, and `TriggerFull` if its sender should offer it again later.
 */
export async function fireEvent(
  all: TriggerNeeds,
  trigger: Trigger,
  arrived: TriggerEvent,
  takes: (row: Trigger) => boolean = () => true,
): Promise<Firing | undefined> {
  const needs = all.in(trigger.namespace);
  const { mark, position: value } = arrived;
  const moved = value !== undefined && { position: { identity: identityOf(trigger), value } };
  // Where nothing that is stored has a say, events need no turns, and many share a commit.
  if (!mark && !keepsEvents(trigger)) {
    const termsOf = (row: Trigger): string => stringifyJson([row.enabled, row.rules, keepsEvents(row)]);
    const handling = new Handling(needs, trigger, (row) => {
      if (!row || !takes(row) || termsOf(row) !== termsOf(trigger)) throw new Overtaken();
      return { row: { ...row, ...moved } };
    });
    try {
      return await handle(handling, arrived);
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
    }
  }
  const taken = await inTurn(needs, trigger.id, async (seen) => {
    if (!takes(seen)) return undefined;
    if (mark && (await needs.store.triggers.mark(seen.id, mark[0])) === mark[1]) return {};
    const handling = new Handling(needs, seen, (row) => ({ row: { ...unchanged(seen, row), ...moved }, mark }));
    const firing = await handle(handling, arrived).catch(async (error: unknown) => {
      // A source shows this as its problem, and keeps offering the event.
      if (error instanceof TriggerFull && !mark && !moved)
        await new Handling(needs, seen).record({ outcome: "failed", subject: handling.subject, reason: error.message });
      throw error;
    });
    if (keepsEvents(seen)) needs.scheduler.wake();
    return { firing };
  });
  if (!taken) throw new Overtaken();
  return taken.firing;
}

function keepsEvents(trigger: Trigger): boolean {
  return Boolean(trigger.rules?.debounce ?? trigger.rules?.signal ?? matchedFlows(trigger));
}

function handle(
  handling: Handling,
  { facts = {}, id, subject = id, refusal, ancestry }: TriggerEvent,
): Promise<Firing> {
  const { trigger } = handling;
  const key = `${trigger.name} ${ancestry ? "after" : "for"} ${id}`;
  handling.subject = subject;
  return handling.orRefused(async () => {
    if (refusal) throw refusal;
    // That a flow has succeeded is true also while the trigger is disabled.
    if (!trigger.enabled && !matchedFlows(trigger)) return handling.record(DISABLED);
    // Elsewhere the start key tells a repeat, since each event has a run of its own.
    if (id && keepsEvents(trigger)) {
      const seen = await handling.find("seen", digestOf(id));
      if (seen) return handling.record({ outcome: "skipped", by: "repeat", reason: "It is a repeat", ...seen.info });
      handling.id = id;
    }
    const own: Event = { facts, subject, ancestry, once: id ? { key, again: "refuse" } : undefined };
    const event = ancestry && matchedFlows(trigger) ? await match(handling, own, ancestry) : own;
    if (!trigger.enabled) return handling.record(DISABLED);
    if ("outcome" in event) return handling.record(event);
    const { rules = {} } = trigger;
    if (rules.if !== undefined && (await handling.evaluate("if", event)) === false)
      return handling.record({ outcome: "skipped", by: "if", reason: `"if" was false: ${rules.if}` });
    return rules.debounce ? debounce(handling, event, rules.debounce) : deliver(handling, event);
  });
}
