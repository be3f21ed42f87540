// An event that reached no run is kept, and an operator may fire it again.
import { buffer } from "node:stream/consumers";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { AuditEntry } from "../../store/audit.ts";
import type { Firing } from "../../store/firing.ts";
import { missedKey } from "../../store/kept-events.ts";
import { unchanged } from "../fire.ts";
import { serverOf, type TriggerNeeds } from "../needs.ts";
import { kindOf } from "../table.ts";
import { applyRules } from "./arrival.ts";
import { deliver } from "./delivery.ts";
import { type Event, Handling } from "./handling.ts";
import { Repeat } from "./repeats.ts";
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
    const accept: Handling["accept"] = (row) => ({ row: unchanged(trigger, row), auditEntry: audit });
    const handling = new Handling(needs, trigger, accept);
    const missed = await handling.find("missed", missedKey(entry));
    if (!missed) return undefined;
    const kept = await handling.resume(missed);
    if (missed.info.limit) handling.limits = [missed.info.limit];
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
  });
  needs.scheduler.wake();
  return firing;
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
