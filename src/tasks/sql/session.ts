import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ExactNumber, type Json, stringifyJson } from "../../expressions/json.ts";
import { whileConnecting } from "../../store/drivers/dialing.ts";
import type { Rows } from "./rows.ts";

export const CONNECT_TIMEOUT_MS = 10_000;
const INTERRUPT_EVERY_MS = 250;
const GIVE_UP_MS = 10_000;

export type Parameter = null | boolean | number | bigint | string;
export type Statement = { query: string; params: Parameter[] };

/** One connection to a database server, for one statement. */
export interface Session {
  readonly socket: Socket;
  setUp(): Promise<void>;
  /** Commits if the rows are accepted, and resolves with the number of rows changed. */
  run(query: string, params: Json[], rows: Rows): Promise<number>;
  /** Asks the server, over another connection, to stop this session's statement and no other. */
  interrupt(): Promise<void>;
  close(): void;
}

export function parameterOf(value: Json): Parameter {
  // Drivers would send U+FFFD in its place.
  if (typeof value === "string" && /\p{Surrogate}/u.test(value))
    throw new Error("A param has half of a surrogate pair, which is no text that a database can hold");
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (!(value instanceof ExactNumber)) return typeof value === "object" && value ? stringifyJson(value) : value;
  const whole = /^-?\d+$/.test(value.text) ? BigInt(value.text) : undefined;
  if (whole !== undefined) return BigInt.asIntN(64, whole) === whole ? whole : value.text;
  return Math.abs(Number(value.text)) <= Number.MAX_SAFE_INTEGER ? Number(value.text) : value.text;
}

/** Gives the result as JSON. It settles once the server has stopped working on the statement, or cannot be made to say so. */
export async function runInSession(
  session: Session,
  { query, params = [] }: { query: string; params?: Json[] },
  rows: Rows,
  signal: AbortSignal,
  force: AbortSignal,
): Promise<Buffer> {
  const [aborted, refused, forced] = [signal, rows.refused, force].map(
    (each) => new Promise((resolve) => each.addEventListener("abort", resolve)),
  );
  // The session stays open until this has ended, or a pooler might have given its connection to someone else.
  const interrupt = (): Promise<unknown> => Promise.race([session.interrupt().catch(() => {}), forced]);
  try {
    await whileConnecting(session.setUp(), { timeoutMs: CONNECT_TIMEOUT_MS, signal });
    signal.throwIfAborted();
    session.socket.on("data", ({ length }: Buffer) => rows.receive(length));
    const running = session.run(query, params, rows);
    let hasEnded = false;
    const ended = running.catch(() => {}).then(() => (hasEnded = true));
    await Promise.race([ended, aborted, refused]);
    // An interrupt that overtakes its statement, or reaches another server, does nothing. So it is repeated.
    const giveUpAt = performance.now() + GIVE_UP_MS;
    while (!hasEnded && !rows.refused.aborted) {
      await interrupt();
      await Promise.race([sleep(INTERRUPT_EVERY_MS), ended, forced]);
      if (!hasEnded && (force.aborted || performance.now() > giveUpAt)) throw new StillRunning();
    }
    if (!rows.refused.aborted) return rows.output(await running);
    // The rest of the result would go on arriving.
    session.socket.pause();
    if (!hasEnded) await interrupt();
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
