import { setTimeout as sleep } from "node:timers/promises";
import { ExactNumber, type Json, stringifyJson } from "../../expressions/json.ts";
import type { Rows } from "./rows.ts";

export const CONNECT_TIMEOUT_MS = 10_000;
const INTERRUPT_EVERY_MS = 250;
const GIVE_UP_MS = 10_000;

export type Parameter = null | boolean | number | bigint | string;
export type Statement = { query: string; params: Parameter[] };

/** One connection to a database server, for one statement. */
export interface Session {
  open(): Promise<void>;
  /** Resolves with the number of rows changed. */
  run(statement: Statement, rows: Rows): Promise<number>;
  /** Asks the server, over another connection, to stop the statement. */
  interrupt(): Promise<void>;
  close(): void;
}

export function parameterOf(value: Json): Parameter {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (!(value instanceof ExactNumber)) return typeof value === "object" && value ? stringifyJson(value) : value;
  const whole = /^-?\d+$/.test(value.text) ? BigInt(value.text) : undefined;
  if (whole !== undefined) return BigInt.asIntN(64, whole) === whole ? whole : value.text;
  return Math.abs(Number(value.text)) <= Number.MAX_SAFE_INTEGER ? Number(value.text) : value.text;
}

/** Settles once the server has stopped working on the statement, or cannot be made to say so. */
export async function runInSession(
  session: Session,
  statement: Statement,
  rows: Rows,
  signal: AbortSignal,
  force: AbortSignal,
): Promise<number> {
  const [aborted, refused, forced] = [signal, rows.refused, force].map(
    (each) => new Promise((resolve) => each.addEventListener("abort", resolve)),
  );
  try {
    signal.throwIfAborted();
    await Promise.race([session.open(), aborted]);
    signal.throwIfAborted();
    const running = session.run(statement, rows);
    let hasEnded = false;
    const ended = running.catch(() => {}).then(() => (hasEnded = true));
    await Promise.race([ended, aborted, refused]);
    // An interrupt that overtakes its statement does nothing, so it is repeated.
    const giveUpAt = performance.now() + GIVE_UP_MS;
    while (!hasEnded && !rows.refused.aborted) {
      await Promise.race([session.interrupt().catch(() => {}), ended]);
      await Promise.race([sleep(INTERRUPT_EVERY_MS), ended, forced]);
      if (!hasEnded && (force.aborted || performance.now() > giveUpAt)) throw new StillRunning();
    }
    if (!rows.refused.aborted) return await running;
    // Hanging up comes first, since the rest of the result would go on arriving.
    session.close();
    await session.interrupt().catch(() => {});
    throw rows.refused.reason;
  } finally {
    session.close();
  }
}

export class StillRunning extends Error {
  constructor() {
    super("The database did not confirm that the query has stopped");
  }
}
