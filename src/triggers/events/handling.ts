import type { Occasion } from "../../catalog/dialect.ts";
import { maskOf } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { maskedError, Unopened } from "../../runtime/sealing/masks.ts";
import type { Content } from "../../store/blobs/content.ts";
import type { Firing } from "../../store/firing.ts";
import {
  type EventChanges,
  type KeptEvent,
  missedKey,
  NEVER,
  type Size,
  SPARE,
  type Stage,
  UNDELIVERED,
  WAITING,
} from "../../store/kept-events.ts";
import { Opener, Sealer } from "../../store/sealing.ts";
import type { TriggerBatch, TriggerChange, TriggerUpdate } from "../../store/triggers.ts";
import { firingDialect, Overtaken, unchanged } from "../fire.ts";
import { IS_DISABLED } from "../kind.ts";
import type { TriggerNeeds } from "../needs.ts";
import type { Place } from "../order.ts";
import { makeRoom, sizeAfter, TriggerFull } from "../room.ts";
import type { RuleExpression } from "../rules.ts";
import { kindOf } from "../table.ts";
import { changeOf, type Trigger } from "../trigger.ts";
import { demandUnseen, seenState } from "./repeats.ts";

export const DAY_MS = 86_400_000;
const MISSED_KEPT_MS = 30 * DAY_MS;
const MAX_SHOWN_KEY_LENGTH = 200;

/** An event on its way to a run. */
export interface Event extends Occasion {
  subject?: string;
  /** Once it has been worked out: the signal that it is, and the key of its run. */
  signal?: { name: string; key: string };
  /** It has yet to pass `if` and `debounce`. */
  isNew?: boolean;
  /** The one of its files from which its facts have yet to be read. */
  unread?: Content;
}

export type Entry = Omit<Firing, "at">;
type Keeping = Pick<KeptEvent, "stage" | "key" | "dueAt"> & Partial<Pick<KeptEvent, "n" | "info">>;

export const DISABLED: Entry = { outcome: "skipped", reason: IS_DISABLED };

export function shownKey(key: string, { ancestry }: Pick<Event, "ancestry">): string {
  return maskOf(ancestry?.masks).text(key).slice(0, MAX_SHOWN_KEY_LENGTH);
}

/**
 * Gathers all that one event does to its trigger, to be committed at once. What a trigger keeps changes only along with
 * its row, so the row's version guards whatever was read after it.
 */
export class Handling {
  readonly nowMs: number;
  /** What the record calls the event, and its key. */
  subject: string | undefined;
  key: string | undefined;
  /** The limit that remembers the event's id, if it has one. */
  limits: [string] | undefined;
  place: Place | undefined;
  /** Other events of the trigger are being handled beside this one, so what waits there is not its to change. */
  isOutOfTurn = false;
  /** The event came from the store, so no sender will offer it again. */
  wasKept = false;
  private readonly events: EventChanges = { put: [], drop: [] };
  /** At least what the trigger kept before these changes. */
  private kept: Size | undefined;
  private readonly earlier: Firing[] = [];
  private readonly retracted: number[] = [];

  /** `accept` is given the row under its lock. It throws `Overtaken`, or gives what else is to be stored. */
  constructor(
    readonly needs: TriggerNeeds,
    readonly trigger: Trigger,
    readonly accept = (row?: Trigger): Omit<TriggerChange<Trigger>, "firings"> => ({
      row: unchanged(trigger, row),
    }),
  ) {
    this.nowMs = needs.clock.now();
    this.kept = trigger.kept;
  }

  /** Such a trigger's missed events take no room from others, and never make room. */
  get keepsFailures(): boolean {
    return kindOf(this.trigger)?.keepsFailures === true;
  }

  /** Its sender is told what came of an event. */
  get isHook(): boolean {
    return kindOf(this.trigger)?.receive !== undefined;
  }

  find(stage: Stage, key: string): Promise<KeptEvent | undefined> {
    return this.needs.store.triggers.events.find(this.trigger.id, stage, key);
  }

  /** Gives nothing for an expression that the trigger does not have. */
  async evaluate(expression: RuleExpression, event: Event): Promise<string | boolean | undefined> {
    return firingDialect(this.needs, this.trigger)
      .evaluate?.(this.trigger, expression, event.facts)
      .catch((error: unknown) => Promise.reject(maskedError(error, event.ancestry?.masks)));
  }

  async read(kept: KeptEvent): Promise<Event> {
    const { triggers, keyring } = this.needs.store;
    const [body, opener] = [await triggers.events.body(this.trigger.id, kept), new Opener(keyring)];
    if (body === undefined) throw new Overtaken();
    const event = opener.record<Event>("event", body);
    if (opener.hasFailed) throw new Unopened();
    return event;
  }

  /** Takes the event that this is about out of the store. */
  resume(kept: KeptEvent): Promise<Event> {
    [this.subject, this.key, this.wasKept] = [kept.info.subject, kept.info.key, true];
    this.drop(kept);
    return this.read(kept);
  }

  /** Keeps an event on other terms. Its entry in the record stays. */
  move(kept: KeptEvent, event: Event, to: Partial<Keeping>): this {
    this.events.drop.push(kept);
    this.events.put.push(this.stored(event, { ...kept, ...to }));
    return this;
  }

  /** For all that neither starts nor signals a run. */
  async commit(firing?: Firing, missed?: Event): Promise<void> {
    await this.needs.runs.changeTrigger(this.update(firing, missed));
  }

  update(firing?: Firing, missed?: Event): TriggerUpdate<Trigger> {
    const { trigger, limits } = this;
    return { trigger: trigger.id, limits, decide: (row, _run, batch) => this.change(row, batch, firing, missed) };
  }

  /** What becomes of a held or debounced event or an early signal takes the place of the entry that said it was kept. */
  drop(kept: KeptEvent, entry?: Entry): void {
    this.events.drop.push(kept);
    if (UNDELIVERED.some((stage) => stage === kept.stage)) this.retracted.push(kept.n);
    if (entry) this.earlier.push({ ...entry, at: this.nowMs, subject: kept.info.subject, key: kept.info.key });
  }

  /** Replaces what is known under this key. */
  note(key: string, keptMs: number, info: KeptEvent["info"]): this {
    this.events.put.push({ stage: "known", key, n: 0, dueAt: this.nowMs + keptMs, bytes: 0, info, body: "", runs: [] });
    return this;
  }

  /** Throws `TriggerFull`. */
  async keep(event: Event, keeping: Keeping): Promise<void> {
    if (this.isOutOfTurn) throw new Overtaken();
    const kept = this.stored(event, keeping);
    await this.makeRoom(kept);
    this.events.put.push(kept);
  }

  firing(entry: Entry): Firing {
    return { at: this.nowMs, subject: this.subject, key: this.key, ...entry };
  }

  /** If the work is refused, this records why. A conflict counts as a skip, and any other as a failure. */
  async orRefused(work: () => Promise<Firing>, missed?: Event): Promise<Firing> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Refusal) || error instanceof Overtaken || error instanceof TriggerFull) throw error;
      return this.record({ outcome: error.code === "conflict" ? "skipped" : "failed", reason: error.message }, missed);
    }
  }

  async record(entry: Entry, missed?: Event): Promise<Firing> {
    const firing = this.firing(entry);
    this.place?.note(firing);
    if (missed && !this.keepsFailures) await this.makeRoom(this.missed(missed, firing, this.trigger));
    await this.commit(firing, missed);
    return firing;
  }

  /** `missed` is kept, so that it can be fired again. A transaction may be tried again, so this changes nothing. */
  change(
    locked: Trigger | undefined,
    batch: TriggerBatch,
    firing: Firing | undefined,
    missed?: Event,
  ): TriggerChange<Trigger> {
    const { row, ...more } = this.accept(locked);
    const limits = this.remember(batch, firing, missed);
    const [put, drop] = [[...this.events.put], this.events.drop];
    if (missed && firing) {
      // The room for it was found in the row as it was read.
      if (!this.keepsFailures) unchanged(this.trigger, locked);
      put.push(this.missed(missed, firing, row));
    }
    const [added, removed] = [this.counted(put), this.counted(drop)];
    const kept = added.length + removed.length > 0 && { kept: sizeAfter(this.kept, added, removed) };
    const times = put.flatMap(({ stage, dueAt }) => (WAITING.some((each) => each === stage) ? dueAt : []));
    const wakeAt = Math.min(...times, row.wakeAt ?? Number.POSITIVE_INFINITY);
    const waking = times.length > 0 && { hasWaitingEvents: true, wakeAt };
    const next = { ...row, ...kept, ...waking, ...(missed && { hasMissedEvents: true }) };
    const entries = changeOf(next, firing ? [...this.earlier, firing] : this.earlier);
    const change = { limits, retracted: this.retracted, events: { put, drop }, ...entries, ...more };
    const started = firing?.outcome === "started" ? firing.run : undefined;
    if ((started || firing?.outcome === "signaled") && this.place?.take(batch, change, started) === false)
      throw new Overtaken();
    return change;
  }

  /** Throws `Repeat`. */
  private remember(batch: TriggerBatch, firing: Firing | undefined, missed?: Event): TriggerChange["limits"] {
    const [limit] = this.limits ?? [];
    if (limit === undefined) return undefined;
    demandUnseen(batch.limit(limit), this.nowMs);
    // A sender that hears of it may try again with what was turned away.
    const isTurnedAway = firing?.outcome === "failed" || (firing?.outcome === "skipped" && !missed);
    return isTurnedAway && !this.keepsFailures ? undefined : [[limit, seenState(firing?.run, this.nowMs)]];
  }

  private counted(events: KeptEvent[]): KeptEvent[] {
    return events.filter(({ stage }) => stage !== "known" && !(stage === "missed" && this.keepsFailures));
  }

  /** It is stored under the number that its entry gets in that row's record. */
  private missed(event: Event, firing: Firing, { recorded }: Trigger): EventChanges["put"][number] {
    const n = recorded + this.earlier.length + 1;
    const dueAt = this.keepsFailures && firing.outcome === "failed" ? NEVER : this.nowMs + MISSED_KEPT_MS;
    const limit = !this.keepsFailures && firing.outcome === "failed" ? this.limits?.[0] : undefined;
    const kept = this.stored(event, {
      stage: "missed",
      key: missedKey(n),
      n,
      dueAt,
      info: { firing, key: firing.key, limit },
    });
    // A signal is erased with its run. A message that only found its key in use is not that run's, and has no other copy.
    const erasedWith = firing.run && (firing.by === "run" || !this.keepsFailures) ? [firing.run] : [];
    return { ...kept, runs: [...kept.runs, ...erasedWith] };
  }

  private stored(event: Event, keeping: Keeping): EventChanges["put"][number] {
    const { subject, ancestry, files, unread } = event;
    const n = this.trigger.recorded + this.earlier.length + 1;
    const body = new Sealer(this.needs.store.keyring, ancestry?.masks).event(event);
    const bytes = Buffer.byteLength(body);
    return {
      n,
      ...keeping,
      info: { subject, files, unread, ...keeping.info },
      bytes,
      body,
      runs: ancestry?.runs ?? [],
    };
  }

  private async makeRoom(added: KeptEvent): Promise<void> {
    if (this.wasKept) return;
    const { put, drop } = this.events;
    const { events } = this.needs.store.triggers;
    const room = await makeRoom(
      events,
      this.trigger.id,
      this.kept,
      [...this.counted(put), added],
      drop,
      this.keepsFailures ? [] : SPARE,
    );
    this.kept = room.kept;
    drop.push(...room.spares);
  }
}
