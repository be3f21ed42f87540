import type { Outcome } from "../../engine/run.ts";
import { isObject, type JsonObject, member, tryParseJson } from "../../expressions/json.ts";
import { payloadProblem } from "../../expressions/limits.ts";
import { retryAfterMs } from "../http/retry-after.ts";
import type { SendOptions } from "../http/send.ts";
import { type Endpoint, McpClient, NoAnswer, RpcError, StatusError } from "./client.ts";

export type Ask = McpClient["ask"];

/** Why a request has no result. `status` or `rpcError` is set if the server said so itself. */
export type Failure = { message: string; status?: number; body?: string; rpcError?: JsonObject };

export interface SessionOptions extends SendOptions {
  /** Goes on without a session if the server does not know `initialize`. */
  mayOmitHandshake?: boolean;
  describe(failure: Failure): string;
}

/** A longer body of a refusal is not searched for its reason. */
const MAX_EXPLAINED = 10_000;
const WRONG_URL = "The URL must be that of an MCP server with Streamable HTTP. The older SSE transport does not work";

/** Has `work` ask a server what it needs, in a session of its own. */
export async function inSession(
  endpoint: Endpoint,
  options: SessionOptions,
  work: (ask: Ask) => Promise<Outcome>,
): Promise<Outcome> {
  const { signal, limits, mayOmitHandshake, describe } = options;
  const client = new McpClient(endpoint, options);
  let hasToolAnswered = false;
  try {
    await client.initialize().catch((error: Error) => {
      if (mayOmitHandshake && (error instanceof RpcError || hasStatus(error, [400, 404, 501]))) return;
      if (error instanceof NoAnswer || hasStatus(error, [404, 405]))
        throw new Error(`${failureOf(error).message.replace(/\.$/, "")}. ${WRONG_URL}`);
      throw error;
    });
    const outcome = await work(async (method, params) => {
      const result = await client.ask(method, params);
      hasToolAnswered ||= method === "tools/call";
      return result;
    });
    const problem = payloadProblem("The response", outcome.output ?? null, limits);
    if (problem) throw new Error(problem);
    return outcome;
  } catch (error) {
    if (signal.aborted) return { status: "canceled" };
    const asked = error instanceof StatusError && { retryAfterMs: retryAfterMs(error.response.headers) };
    const failed = { status: "failed", error: describe(failureOf(error as Error)), ...asked } as const;
    if (!hasToolAnswered && client.unanswered?.method !== "tools/call") return failed;
    const reason = failed.error.replace(/\.$/, "");
    return { ...failed, cause: "lost", error: `${reason}. The tool was called, and its outcome is unknown` };
  } finally {
    await client.close();
  }
}

export function contentOf({ content = [] }: JsonObject): JsonObject[] {
  if (Array.isArray(content) && content.every(isObject)) return content;
  throw new Error("The tool's content is not a list of maps");
}

function hasStatus(error: Error, statuses: number[]): boolean {
  return error instanceof StatusError && statuses.includes(error.response.status);
}

function failureOf(error: Error): Failure {
  if (error instanceof RpcError) return { message: error.message, rpcError: error.error };
  if (!(error instanceof StatusError)) return { message: error.message };
  const { status, text: body = "" } = error.response;
  const json = body.length < MAX_EXPLAINED ? tryParseJson(body) : undefined;
  // As JSON-RPC, OAuth and most other APIs give it.
  const reason =
    member(member(json, "error"), "message") ?? member(json, "error_description") ?? member(json, "message");
  return { message: typeof reason === "string" ? `${error.message}: ${reason}` : error.message, status, body };
}
