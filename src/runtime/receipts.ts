import type { Json, JsonObject } from "../expressions/json.ts";

/** As long as a lease is by default, after which a repeat would find its claims gone anyway. */
const KEPT_MS = 3_600_000;

export type Claim = { run: string; attempt: number; claim: number };

/**
 * What a worker's request did, kept so that a repeat of it gets the same answer. It is a row of the limits, written in
 * the transaction that did it. Its lock lets only one copy of the request claim, whichever servers the copies reach.
 */
export type Receipt = {
  fates?: JsonObject;
  /** Once this is set, even to none, the request claims no more. */
  claims?: Claim[];
  /** For an agent's claim, the last batch of its log that is stored. */
  logBatch?: number;
  /** For a worker's text, that it is in the log. */
  isLogged?: boolean;
  /** The run with which it is deleted, if that comes first. */
  run?: string;
};

export interface OpenLimits {
  nowMs: number;
  limit(name: string): Json;
  setLimit(name: string, state: Json): void;
}

export function receiptFrom(state: Json | undefined): Receipt {
  return (state ?? {}) as Receipt;
}

export function addToReceipt(batch: OpenLimits, name: string, more: Receipt): void {
  batch.setLimit(name, { ...receiptFrom(batch.limit(name)), ...more, expiresAt: batch.nowMs + KEPT_MS });
}
