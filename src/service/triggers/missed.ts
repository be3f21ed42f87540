// The events that reached no run: reading them, firing them again and discarding them.
import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { maskOf } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { AuditEntry } from "../../store/audit.ts";
import { type Bytes, verified } from "../../store/blobs/content.ts";
import { type KeptEvent, missedKey } from "../../store/kept-events.ts";
import { ABSENT, RECORD_LENGTH } from "../../store/triggers.ts";
import { Handling } from "../../triggers/events/handling.ts";
import { fireAgain } from "../../triggers/events/missed.ts";
import { hasMostRunning } from "../../triggers/running.ts";
import { changeOf, type Trigger } from "../../triggers/trigger.ts";
import { operation } from "../operation.ts";
import { countUpTo, WHOLE_NUMBER } from "../request.ts";
import { ENTRY, entryJson, FIRING, firingJson, type TriggerNeeds } from "./trigger-json.ts";
import { findKeeper, NAMED } from "./triggers.ts";

const EVENTS_PER_PAGE = 100;
/** A request for all of them goes on to no further page after this long. */
const LONGEST_MS = 5000;
/** How long an answer is held back while `max_running` allows no run. */
const ROOM_RECHECK_MS = 200;

const ONE = NAMED.extend({ entry: WHOLE_NUMBER.describe("Its number in the record") });
const ENTRY_NUMBER = z.int().min(1).describe("Its number in the record");
const UP_TO = z.int().min(0).optional().describe("The last entry to take. Default: the newest");
const MORE = z.int().nullable().describe("If some are left, send the request again with this as `upTo`");

async function findMissed({ store }: TriggerNeeds, { id }: Trigger, entry: number): Promise<KeptEvent> {
  const missed = await store.triggers.events.find(id, "missed", missedKey(entry));
  if (!missed) throw new Refusal("missing", `Entry ${entry} of the record has no event that is kept.`);
  return missed;
}

function auditOf(caller: Principal, action: string, { owner, name }: Trigger, detail: string): AuditEntry {
  return { by: caller.name, action: `trigger.${action}`, target: `${owner}.${name}`, detail };
}

async function findFirable(needs: TriggerNeeds, caller: Principal, named: z.output<typeof NAMED>): Promise<Trigger> {
  const row = await findKeeper(needs, caller, named);
  if (row.kind === ABSENT) throw new Refusal("conflict", "The flow no longer has this trigger. Add it again first.");
  return row;
}

/**
 * Goes from the oldest to `upTo`, so that it leaves those that come, or fail again, meanwhile. Gives that if it stops
 * early, as it does when `take` gives false.
 */
async function inPages(
  { store, clock }: TriggerNeeds,
  { id, recorded }: Trigger,
  upTo = recorded,
  size: number,
  take: (page: KeptEvent[]) => Promise<unknown>,
): Promise<number | null> {
  const last = Math.min(upTo, recorded);
  for (let [after, endMs] = [0, clock.now() + LONGEST_MS]; ; await nextTurn()) {
    const page = (await store.triggers.events.missedAfter(id, after, size)).filter(({ n }) => n <= last);
    if (page.length === 0) return null;
    if ((after > 0 && clock.now() > endMs) || (await take(page)) === false) return last;
    after = page.at(-1)?.n ?? last;
  }
}

export const listMissed = operation(
  {
    needs: "read",
    summary: "Lists the entries of a trigger's record whose events can be fired again, oldest first",
    request: NAMED.extend({
      after: WHOLE_NUMBER.default(0).describe("Only those after this entry"),
      limit: countUpTo(RECORD_LENGTH).default(100),
    }),
    answer: z.array(ENTRY),
  },
  async (needs: TriggerNeeds, caller, { after, limit, ...named }) => {
    const { id } = await findKeeper(needs, caller, named);
    return (await needs.store.triggers.events.missedAfter(id, after, limit)).map(missedJson);
  },
);

function missedJson(missed: KeptEvent): z.output<typeof ENTRY> {
  const { n, info } = missed;
  return entryJson({ at: 0, outcome: "failed", ...info.firing, n }, missed);
}

export const getMissed = operation(
  {
    needs: "read",
    summary: "Gives an event that reached no run",
    request: ONE,
    answer: ENTRY.extend({
      fired: z.custom<JsonObject>().meta({ type: "object" }).describe("What its run would see as `trigger`"),
    }),
  },
  async (needs: TriggerNeeds, caller, { entry, ...named }) => {
    const row = await findKeeper(needs, caller, named);
    const missed = await findMissed(needs, row, entry);
    const { facts, ancestry } = await new Handling(needs.scheduler.needs, row).read(missed);
    return { ...missedJson(missed), fired: maskOf(ancestry?.masks).json(facts) as JsonObject };
  },
);

export const readUnread = operation(
  {
    needs: "read",
    summary: "Streams the bytes of an event that could not be read",
    request: ONE,
    answer: z.custom<{ bytes: number; body: Bytes }>().meta({ type: "string", format: "binary" }),
  },
  async (needs: TriggerNeeds, caller, { entry, ...named }, signal?: AbortSignal) => {
    const { files, unread } = (await findMissed(needs, await findKeeper(needs, caller, named), entry)).info;
    if (!files || !unread)
      throw new Refusal(
        "missing",
        `The event of entry ${entry} could be read, so it is kept as JSON and not as bytes.`,
      );
    const reader = { namespace: needs.namespace, caller: files.holder };
    const { bytes, body } = await needs.store.blobs.open(reader, unread.sha256, 0, signal);
    return { bytes, body: verified(body, unread.sha256) };
  },
);

export const fireOneAgain = operation(
  {
    needs: "operate",
    summary: "Fires an event of a trigger's record again, if it reached no run",
    request: NAMED.extend({ entry: ENTRY_NUMBER }),
    answer: FIRING,
  },
  async (needs: TriggerNeeds, caller, { entry, ...named }) => {
    const row = await findFirable(needs, caller, named);
    const firing = await fireAgain(
      needs.scheduler.needs,
      row.id,
      entry,
      auditOf(caller, "fire", row, `Entry ${entry}`),
    );
    if (!firing) throw new Refusal("conflict", `Entry ${entry} of the record has no event that can be fired again.`);
    return firingJson(firing);
  },
);

export const fireAllAgain = operation(
  {
    needs: "operate",
    summary: "Fires all of a trigger's events again that reached no run, oldest first and within its max_running",
    request: NAMED.extend({ upTo: UP_TO }),
    answer: z.object({
      fired: z.int().describe("How many are now dealt with"),
      missed: z.int().describe("How many reached no run again, and are kept under new entries"),
      upTo: MORE,
    }),
  },
  async (needs: TriggerNeeds, caller, { upTo, ...named }) => {
    const row = await findFirable(needs, caller, named);
    const counts = { fired: 0, missed: 0 };
    const more = await inPages(needs, row, upTo, 1, async (page) => {
      if (row.enabled && (await hasMostRunning(needs, row)))
        return new Promise((resolve) => needs.clock.after(ROOM_RECHECK_MS, () => resolve(false)));
      const [{ n }] = page as [KeptEvent];
      const firing = await fireAgain(needs.scheduler.needs, row.id, n, auditOf(caller, "fire", row, `Entry ${n}`));
      const isMissed =
        firing?.outcome === "failed" || (firing?.outcome === "skipped" && firing.by !== "if" && firing.by !== "repeat");
      // Someone else may have fired it meanwhile.
      if (firing) counts[isMissed ? "missed" : "fired"]++;
      return true;
    });
    return { ...counts, upTo: more };
  },
);

export const discardMissed = operation(
  {
    needs: "operate",
    summary: "Deletes an event that reached no run, or with `all` each one of the trigger's",
    request: NAMED.extend({ entry: ENTRY_NUMBER.optional(), all: z.literal(true).optional(), upTo: UP_TO }),
    answer: z.object({ discarded: z.int(), upTo: MORE }),
  },
  async (needs: TriggerNeeds, caller, { entry, all, upTo, ...named }) => {
    if ((entry === undefined) === (all === undefined)) throw new Refusal("invalid", 'Give "entry" or "all".');
    const row = await findKeeper(needs, caller, named);
    let discarded = 0;
    async function discard(drop: KeptEvent[]): Promise<void> {
      const detail = `Entry ${drop.map(({ n }) => n).join(", ")}`;
      await needs.store.transaction(async ({ triggers, audit }) => {
        const [locked] = await triggers.lock<Trigger>([row.id]);
        if (!locked) throw new Refusal("conflict", "The trigger has just been renamed.");
        await triggers.write([{ ...changeOf(locked), events: { put: [], drop } }]);
        await audit.write([auditOf(caller, "discard", row, detail)], needs.clock.now());
      });
      discarded += drop.length;
    }
    if (entry !== undefined) await discard([await findMissed(needs, row, entry)]);
    const more = all ? await inPages(needs, row, upTo, EVENTS_PER_PAGE, discard) : null;
    return { discarded, upTo: more };
  },
);
