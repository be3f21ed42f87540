import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { McpError, ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import type { Outcome } from "../../engine/run.ts";
import { MAX_TIMER_MS } from "../../expressions/duration.ts";
import { isObject, type JsonObject, member, tryParseJson } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { unlessAborted } from "../abortable.ts";
import { retryAfterMs } from "../http/retry-after.ts";
import type { SendOptions } from "../http/send.ts";
import { type Endpoint, HttpTransport, StatusError } from "./transport.ts";

export type Ask = (method: string, params?: JsonObject) => Promise<JsonObject>;

/** Why a request has no result. `status` or `rpcError` is set if the server said so itself. */
export type Failure = { message: string; status?: number; body?: string; rpcError?: JsonObject };

export interface SessionOptions extends SendOptions {
  /** Goes on without a session if the server does not know `initialize`. */
  mayOmitHandshake?: boolean;
  describe(failure: Failure): string;
}

/** The SDK would give up after a minute. */
const UNTIMED = { timeout: MAX_TIMER_MS };
/** A longer body of a refusal is not searched for its reason. */
const MAX_EXPLAINED = 10_000;

/** Has `work` ask a server what it needs, in a session of its own. The client declares nothing that a server could use. */
export async function inSession(
  endpoint: Endpoint,
  options: SessionOptions,
  work: (ask: Ask) => Promise<Outcome>,
): Promise<Outcome> {
  const { signal, limits, mayOmitHandshake, describe } = options;
  const client = new Client({ name: "baton", version: "1" });
  let transport = new HttpTransport(endpoint, options);
  // The SDK's schemas for results take no exact numbers.
  const ask: Ask = async (method, params) =>
    (await unlessAborted(client.request({ method, params }, ResultSchema, UNTIMED), signal)) as JsonObject;
  try {
    try {
      await unlessAborted(client.connect(transport, UNTIMED), signal);
      transport.listen();
    } catch (error) {
      if (!mayOmitHandshake || !refusesHandshake(error)) throw error;
      await transport.close();
      transport = new HttpTransport(endpoint, options);
      // The SDK begins no session on a transport that has an id, and an empty one is not sent.
      transport.sessionId = "";
      await client.connect(transport);
    }
    const outcome = await work(ask);
    const problem = payloadProblem("The response", outcome.output ?? null, limits);
    return problem ? { status: "failed", error: problem } : outcome;
  } catch (error) {
    if (signal.aborted) return { status: "canceled" };
    const failed = { status: "failed", error: describe(failureOf(error as Error)) } as const;
    if (transport.unanswered?.method === "tools/call")
      return { ...failed, cause: "lost", error: `${failed.error}. The tool was called, and its outcome is unknown` };
    return error instanceof StatusError ? { ...failed, retryAfterMs: retryAfterMs(error.response.headers) } : failed;
  } finally {
    await transport.close();
  }
}

export function contentOf({ content = [] }: JsonObject): JsonObject[] {
  if (Array.isArray(content) && content.every(isObject)) return content;
  throw new Error("The tool's content is not a list of maps");
}

function refusesHandshake(error: unknown): boolean {
  return error instanceof StatusError ? [400, 404, 501].includes(error.response.status) : error instanceof McpError;
}

function failureOf(error: Error): Failure {
  if (error instanceof McpError) {
    const { code, data } = error;
    const message = error.message.replace(`MCP error ${code}: `, "");
    return { message, rpcError: { code, message, ...(data !== undefined && { data }) } as JsonObject };
  }
  if (!(error instanceof StatusError)) return { message: error.message };
  const { status, text: body = "" } = error.response;
  const reason = body.length < MAX_EXPLAINED && member(member(tryParseJson(body), "error"), "message");
  return { message: typeof reason === "string" ? `${error.message}: ${reason}` : error.message, status, body };
}
