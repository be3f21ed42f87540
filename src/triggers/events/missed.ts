// An event that reached no run is kept, and an operator may fire it again.
import { buffer } from "node:stream/consumers";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { AuditEntry } from "../../store/audit.ts";
import type { Firing } from "../../store/firing.ts";
import { type KeptEvent, missedKey } from "../../store/kept-events.ts";
import { Overtaken, unchanged } from "../fire.ts";
import { serverOf, type TriggerNeeds } from "../needs.ts";
import { kindOf } from "../table.ts";
import { applyRules, onSameTerms } from "./arrival.ts";
import { deliver } from "./delivery.ts";
import { type Event, Handling } from "./handling.ts";
import { limitFor, Repeat } from "./repeats.ts";
import { inTurn } from "./turns.ts";

/**
 * Takes it to where the trigger now sends it. It does not meet `if` and `debounce` again once it has passed them. Gives
 * nothing if that entry has no event.
 */
export async function fireAgain(
  needs: TriggerNeeds,
  id: string,
  entry: number,
  audit: AuditEntry,
): Promise<Firing | undefined> {
  const firing = await inTurn(needs, id, async (trigger) => {
    if (!trigger.enabled) throw new Refusal("conflict", "The trigger is disabled. Enable it first.");
    const missed = await needs.store.triggers.events.find(id, "missed", missedKey(entry));
    if (!missed) return undefined;
    const fire = (check: typeof unchanged): Promise<Firing> => {
      const handling = new Handling(needs, trigger, (row) => ({ row: check(trigger, row), auditEntry: audit }));
      handling.isOutOfTurn = check === onSameTerms;
      return fireMissed(handling, missed);
    };
    if (!kindOf(trigger)?.keepsFailures) return fire(unchanged);
    // A busy source changes the row faster than it can be read.
    return fire(onSameTerms).catch((error: unknown) =>
      error instanceof Overtaken ? fire(unchanged) : Promise.reject(error),
    );
  });
  needs.scheduler.wake();
  return firing;
}

async function fireMissed(handling: Handling, missed: KeptEvent): Promise<Firing> {
  const { needs, trigger, accept } = handling;
  const kept = await handling.resume(missed);
  // Out of turn, only this keeps two servers from both firing it.
  const limit = handling.keepsFailures ? limitFor(trigger, [missed.n, missed.info.firing?.at]) : missed.info.limit;
  if (limit) handling.limits = [limit];
  try {
    return await handling.orRefused(async () => {
      const { isNew, ...event } = await withFactsRead(handling, kept);
      return isNew ? applyRules(handling, event) : deliver(handling, event);
    }, kept);
  } catch (error) {
    if (!(error instanceof Repeat)) throw error;
    const repeat = new Handling(needs, trigger, accept);
    await repeat.resume(missed);
    return repeat.record(error.entry);
  }
}

async function withFactsRead({ needs, trigger }: Handling, { unread, ...event }: Event): Promise<Event> {
  if (!unread) return event;
  const reread = kindOf(trigger)?.reread;
  if (!reread) throw new Refusal("invalid", "Its content could not be read");
  const reader = { namespace: trigger.namespace ?? DEFAULT_NAMESPACE, caller: event.files?.holder };
  const read = (): Promise<Buffer> => buffer(needs.store.blobs.read(reader, unread.sha256));
  const { facts = {}, files } = await reread({ length: unread.bytes, read }, event.facts, serverOf(needs));
  return { ...event, facts, files: files && { holder: files.holder, hashes: files.hashes } };
}
