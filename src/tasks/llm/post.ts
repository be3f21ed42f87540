import { CANCELED, type Outcome } from "../../engine/run.ts";
import type { Usage } from "../../engine/usage.ts";
import { asNumber, isObject, type Json, type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { Mask } from "../../expressions/mask.ts";
import { readJson, unlessSyntax } from "../../expressions/read-json.ts";
import type { ExecutorContext } from "../executor.ts";
import { DEFAULT_TIMEOUTS } from "../http/http.ts";
import { retryAfterMs } from "../http/retry-after.ts";
import type { HttpResponse } from "../http/send.ts";
import { endpointOf, type Route } from "./endpoint.ts";

export interface ModelRequest {
  url: string;
  route: Route;
  key?: string;
  /** The header that holds the key, where that is not sent as a bearer token. */
  keyHeader?: string;
  body: JsonObject;
  /** The task has a timeout of its own, so the provider may be silent for any time. */
  hasTimeout?: boolean;
}

/** Whoever makes an outcome of the answer puts `usage` in it, also if that is a failure. */
export type ModelReply = { answer: JsonObject; usage?: Usage } | { outcome: Outcome };

const MAX_REASON_LENGTH = 500;
/** No request has more. A false count near 2^53 would leave a total too large to be added to. */
const MAX_TOKENS = 100_000_000;
/** As chat completions and the Responses API name them. */
const COUNT_NAMES = [
  ["prompt_tokens", "input_tokens"],
  ["completion_tokens", "output_tokens"],
] as const;

/** Posts to an OpenAI-compatible API. It never rejects. If the server refuses, the output is `{status, body}`. */
export async function postToModel(
  { url, route, key = "", keyHeader, body, hasTimeout }: ModelRequest,
  limits: Limits,
  signal: AbortSignal,
  { reserve, guard }: Pick<ExecutorContext, "reserve" | "guard">,
): Promise<ModelReply> {
  const { sendHttp } = await import("../http/send.ts");
  const token = key.trim();
  const headers = Object.entries({
    "user-agent": "baton",
    accept: "application/json",
    "content-type": "application/json",
    ...(token && (keyHeader ? { [keyHeader]: token } : { authorization: `Bearer ${token}` })),
  });
  try {
    const response = await sendHttp(
      { url: endpointOf(url, route) ?? url, method: "POST", headers, body: Buffer.from(stringifyJson(body)) },
      { limits, signal, reserve, guard: await guard?.(), ...(!hasTimeout && DEFAULT_TIMEOUTS) },
    );
    const answer = await readJson(response.text ?? "", "The response", limits).catch(unlessSyntax);
    const usage = usageOf(answer);
    if (response.status < 300 && isObject(answer) && !answer.error) return { answer, usage };
    // Some providers quote the key that they refuse.
    return { outcome: { ...failureOf(response, answer, new Mask(token ? [token] : [])), usage } };
  } catch (error) {
    return { outcome: signal.aborted ? CANCELED : { status: "failed", error: (error as Error).message } };
  }
}

function failureOf(
  { status, reason, headers, text = "" }: HttpResponse,
  answer: Json | undefined,
  mask: Mask,
): Outcome {
  const body = mask.json(answer ?? text);
  // OpenAI's form, Ollama's, that of older vLLM, and that of a web framework in front of one.
  const error = member(body, "error");
  const said = [member(error, "message"), error, member(body, "message"), member(body, "detail")].find(
    (part) => typeof part === "string",
  );
  const unusable = isObject(answer) ? " with an error" : ", but not with a JSON object. Check the URL";
  const summary = `The server answered ${`${status} ${mask.text(reason)}`.trim()}${status < 300 ? unusable : ""}`;
  return {
    status: "failed",
    output: { status, body },
    error: said ? `${summary}: ${said.slice(0, MAX_REASON_LENGTH)}` : summary,
    retryAfterMs: retryAfterMs(headers),
  };
}

export function usageOf(answer: Json | undefined): Usage | undefined {
  const counts = member(answer, "usage");
  const [input, output] = COUNT_NAMES.map(([name, inResponses]) => {
    const count = asNumber(member(counts, name) ?? member(counts, inResponses)) ?? -1;
    return Number.isInteger(count) && count >= 0 && count <= MAX_TOKENS ? count : undefined;
  });
  return (input ?? output) === undefined ? undefined : { inputTokens: input ?? 0, outputTokens: output ?? 0 };
}
