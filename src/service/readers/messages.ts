// What a server and its readers tell each other.

import type { Principal } from "../../access/principal.ts";
import type { Json } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Refusal } from "../../runtime/refusal.ts";
import type { SqlParameter } from "../../store/database.ts";

export interface ReaderSettings {
  /** A database's URL, or a SQLite file. */
  db: string;
  limits: Limits;
  secretsKey?: string;
  approvesDefinitions?: boolean;
}

export interface Call {
  /** A route, such as `GET /v1/runs`, or another name in the table of `src/server/reader-calls.ts`. */
  name: string;
  caller: Principal;
  /** Already checked. It is copied with the structured clone. */
  input: unknown;
  /** Who has polled which queue, for a call that asks. */
  polls?: Json;
}

/** What only the server knows. */
export interface ServerState {
  version: string;
  /** Past this, the reader asks for the whole heap. */
  heapShareBytes: number;
  nowMs: number;
  dataKeys: Map<string, Buffer>;
}

export interface Order {
  settings: ReaderSettings;
  work: { sql: string; parameters: SqlParameter[] } | (Call & ServerState);
}

/** After a reply that `isWaiting`, the reader does nothing more until it is told to continue. */
export type Reply =
  /** The next piece of the answer. No bytes at all mean that there is no content. */
  | { text: Buffer; isWaiting: boolean }
  | { needsWholeHeap: true; isWaiting: true }
  | { refusal: Pick<Refusal, "code" | "message"> }
  | { fault: string };
