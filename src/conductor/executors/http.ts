import { STATUS_CODES } from "node:http";
import type { Outcome } from "../../engine/run.ts";
import { escapedText } from "../../expressions/charset.ts";
import { MAX_TIMER_MS } from "../../expressions/duration.ts";
import { asNumber, isObject, type Json, type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { readJson, unlessSyntax } from "../../expressions/read-json.ts";
import type { Executor } from "../../tasks/executor.ts";
import { retryAfterMs } from "../../tasks/http/retry-after.ts";
import type { HttpRequest, HttpResponse } from "../../tasks/http/send.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap } from "../rows/rows.ts";

const DEFAULT_TIMEOUT_MS = 3000;
const JSON_TYPE = "application/json";

function requestOf({ uri = null, method = null, headers, body = null, accept, contentType }: JsonObject): HttpRequest {
  const given = Object.entries(isObject(headers) ? headers : {}).filter(([, value]) => value !== null);
  const defaults: [string, Json][] = [
    ["Content-Type", contentType ?? JSON_TYPE],
    ["Accept", [accept ?? JSON_TYPE].flat().map(javaText).join(", ")],
  ];
  const all = [
    ...defaults.filter(([name]) => !given.some(([other]) => other.toLowerCase() === name.toLowerCase())),
    ...given,
  ];
  const isForm = all.some(
    ([name, value]) => /^content-type$/i.test(name) && /x-www-form-urlencoded/i.test(javaText(value)),
  );
  const form =
    isForm &&
    isObject(body) &&
    new URLSearchParams(Object.entries(body).map(([key, value]): [string, string] => [key, javaText(value)]));
  return {
    url: javaText(uri),
    method: javaText(method).toUpperCase(),
    headers: all.map(([name, value]) => [name, javaText(value)]),
    body:
      body === null
        ? undefined
        : Buffer.from(form ? form.toString() : typeof body === "string" ? body : stringifyJson(body)),
  };
}

/** JSON whatever its content type says. A value that is no map, list or number is given as text. */
async function bodyOf(text: string, limits: Limits): Promise<Json> {
  if (text === "") return null;
  const value = await readJson(text, "The response", limits).catch(unlessSyntax);
  if (value === undefined) return text;
  return value === null || typeof value === "boolean" ? String(value) : value;
}

function timeoutMs(value: Json | undefined): number {
  const given = asNumber(value) ?? Number(typeof value === "string" ? value : Number.NaN);
  return given >= 0 ? Math.min(Math.ceil(given), MAX_TIMER_MS) : DEFAULT_TIMEOUT_MS;
}

/** After a crash the request is sent again, as Conductor's users expect. */
export function conductorHttpExecutor(limits: Limits): Executor {
  return {
    slots: limits.httpSlots,
    repeatable: true,
    async run(input, signal, { reserve, guard }): Promise<Outcome> {
      const settings = asMap(asMap(input).http_request ?? input);
      if ((settings.uri ?? null) === null) return { status: "failed", error: "Missing HTTP URI" };
      if ((settings.method ?? null) === null) return { status: "failed", error: "No HTTP method specified" };
      const { sendHttp } = await import("../../tasks/http/send.ts");
      const timeouts = {
        connectTimeoutMs: timeoutMs(settings.connectionTimeOut),
        readTimeoutMs: timeoutMs(settings.readTimeOut),
      };
      const failure = (response: string): Outcome => {
        const error = `Failed to invoke HTTP task due to: ${response.slice(0, 500)}`;
        return { status: "failed", error, output: { response } };
      };
      try {
        const response = await sendHttp(requestOf(settings), {
          limits,
          signal,
          reserve,
          guard: await guard?.(),
          ...timeouts,
        });
        return { ...(await outcomeOf(response, limits, failure)), retryAfterMs: retryAfterMs(response.headers) };
      } catch (error) {
        return signal.aborted ? { status: "canceled" } : failure((error as Error).message);
      }
    },
  };
}

async function outcomeOf(
  { status, reason, headers, bytes, text }: HttpResponse,
  limits: Limits,
  failure: (text: string) => Outcome,
): Promise<Outcome> {
  const reasonPhrase = STATUS_CODES[status] ?? reason;
  if (status >= 400) {
    const said = text ?? escapedText(bytes);
    return failure(`${status} ${reasonPhrase}: ${said ? `"${said}"` : "[no body]"}`);
  }
  const body: JsonObject =
    text === undefined ? { body: null, bodyBase64: bytes.toString("base64") } : { body: await bodyOf(text, limits) };
  const output = { response: { headers: spelled(headers), reasonPhrase, ...body, statusCode: status } };
  return status < 300
    ? { status: "succeeded", output }
    : { status: "failed", error: `${status} ${reasonPhrase}`, output };
}

/** Paths such as `headers.Content-Type[0]` are written in the usual spelling, which the HTTP client does not keep. */
function spelled(headers: Record<string, string[]>): JsonObject {
  const usual = (name: string): string =>
    name === "etag" ? "ETag" : name.replace(/(^|-)[a-z]/g, (start) => start.toUpperCase());
  return Object.fromEntries(Object.entries(headers).map(([name, values]) => [usual(name), values]));
}
