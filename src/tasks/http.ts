import type { Outcome } from "../engine/run.ts";
import { type Json, type JsonObject, parseJson } from "../expressions/json.ts";
import { type Limits, payloadProblem } from "../expressions/limits.ts";
import type { Executor } from "./executor.ts";
import type { HttpRequest, HttpResponse } from "./http-send.ts";
import { inputText } from "./input-text.ts";

type HttpInput = {
  url: string;
  method?: string;
  headers?: JsonObject;
  query?: JsonObject;
  body?: Json;
  hasTimeout?: boolean;
};

/** For a task with no `timeout`, so that a silent host cannot keep a slot for ever. */
const DEFAULT_TIMEOUTS = { connectTimeoutMs: 30_000, readTimeoutMs: 300_000 };
const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;

export function httpExecutor({ limits }: { limits: Limits }): Executor {
  return {
    slots: limits.httpSlots,
    repeatable: false,
    async run(input, signal) {
      const { sendHttp } = await import("./http-send.ts");
      const timeouts = (input as HttpInput).hasTimeout ? undefined : DEFAULT_TIMEOUTS;
      try {
        return outcomeOf(await sendHttp(requestOf(input as HttpInput), { limits, signal, ...timeouts }), limits);
      } catch (error) {
        return signal.aborted ? { status: "canceled" } : { status: "failed", error: (error as Error).message };
      }
    },
  };
}

function requestOf({ url, method, headers, query, body }: HttpInput): HttpRequest {
  const sent = pairsOf(headers);
  const byDefault = (name: string, value: string): void => {
    if (!sent.some(([given]) => given.toLowerCase() === name)) sent.push([name, value]);
  };
  byDefault("user-agent", "baton");
  byDefault("accept", "*/*");
  if (body !== undefined) {
    byDefault("content-type", typeof body === "string" ? "text/plain; charset=utf-8" : "application/json");
  }
  return {
    url: withQuery(inputText(url), new URLSearchParams(pairsOf(query)).toString()),
    method: method?.toUpperCase() ?? (body === undefined ? "GET" : "POST"),
    headers: sent,
    body: body === undefined ? undefined : Buffer.from(inputText(body)),
  };
}

/** A list repeats its name. */
function pairsOf(values: JsonObject = {}): [string, string][] {
  return Object.entries(values).flatMap(([name, value]) =>
    (Array.isArray(value) ? value : [value]).map((item): [string, string] => [name, inputText(item)]),
  );
}

// `searchParams` would encode the URL's own query anew, which breaks a signed one.
function withQuery(url: string, query: string): string {
  const [base = ""] = url.split("#");
  return query ? `${base}${base.includes("?") ? "&" : "?"}${query}` : url;
}

function outcomeOf(response: HttpResponse, limits: Limits): Outcome {
  const { status, reason } = response;
  // Cookies hold commas of their own, so they stay a list.
  const headers = Object.fromEntries(
    Object.entries(response.headers).map(([name, values]) => [
      name,
      name === "set-cookie" ? values : values.join(", "),
    ]),
  );
  const output = { status, headers, body: bodyOf(response) };
  const problem = payloadProblem("The response", output, limits);
  if (problem) return { status: "failed", error: problem };
  if (status >= 200 && status < 300) return { status: "succeeded", output };
  return { status: "failed", output, error: `The server answered ${status} ${reason}`.trim() };
}

function bodyOf({ headers, text }: HttpResponse): Json {
  try {
    return JSON_TYPE.test(headers["content-type"]?.[0] ?? "") ? parseJson(text) : text;
  } catch {
    // An empty or mislabeled body must not hide the status of a request that has had its effect.
    return text;
  }
}
