// An event's id is a row of `limits`, written in the transaction that stores what came of the event. It belongs to no run,
// so neither retention nor an erasure takes it, and it expires by itself.
import type { Json } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Firing } from "../../store/firing.ts";
import { fullName } from "../../store/full-names.ts";
import { originOf, type Trigger } from "../trigger.ts";

const ID_KEPT_MS = 7 * 86_400_000;

/** A member called `run` would tie the row to that run. */
type Seen = { reached?: string; expiresAt: number };

/** The event has come before. Nothing was committed. */
export class Repeat extends Error {
  readonly entry: Omit<Firing, "at">;

  constructor(run: string | undefined) {
    super("It is a repeat");
    this.entry = { outcome: "skipped", by: "repeat", reason: this.message, run };
  }
}

/** An id may hold someone's data, so only its hash is stored. */
export function limitFor(trigger: Trigger, id: unknown): string {
  return fullName(trigger.namespace, `seen ${digestOf([trigger.dialect, originOf(trigger), id])}`);
}

export function demandUnseen(state: Json, nowMs: number): void {
  const seen = state as Seen | null;
  if (seen && seen.expiresAt >= nowMs) throw new Repeat(seen.reached);
}

export function seenState(run: string | undefined, nowMs: number): Json {
  return { ...(run && { reached: run }), expiresAt: nowMs + ID_KEPT_MS };
}
