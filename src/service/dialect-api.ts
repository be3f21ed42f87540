import type { FastifyRequest } from "fastify";
import type { Principal } from "../access/principal.ts";
import type { Needs } from "./needs.ts";

/** What a reader can do, by name. Each gives a value, or JSON text in pieces. */
export type ReaderCalls<Parts = Needs> = Record<string, (parts: Parts, caller: Principal, input: never) => unknown>;

/** The options of a server that are for its dialects. */
export interface DialectSettings {
  /** The task types of Conductor's optional modules that it runs itself. */
  conductorModules?: string[];
}

/** What a server gives the routes of a dialect that has an API of its own. */
export interface DialectApiOptions {
  needs: Needs;
  firesTriggers: boolean;
  /** The server lets in callers without a key. */
  isAnonymous: boolean;
  explain(error: unknown): { status: number; message: string };
  /** Trades a valid key for a token. */
  tokenFor(request: FastifyRequest, key: string): Promise<string | undefined>;
  warn(message: string): void;
  onUnknownCall(request: FastifyRequest): void;
}
