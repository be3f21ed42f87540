import { basename } from "node:path";
import type { Outcome } from "../../engine/run.ts";
import { isObject, type Json, type JsonObject } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { readJson, unlessSyntax } from "../../expressions/read-json.ts";
import type { Bytes } from "../../store/blobs/content.ts";
import type { Executor } from "../executor.ts";
import { demandInnerPath, demandReadable, demandReference, readReferenced } from "../files/reference.ts";
import { inputText } from "../input-text.ts";
import type { RunFiles } from "../run-files.ts";
import { encodeForm, FORM_TYPE } from "./form.ts";
import { retryAfterMs } from "./retry-after.ts";
import type { HttpRequest, HttpResponse } from "./send.ts";

type HttpInput = {
  url: string;
  method?: string;
  headers?: JsonObject;
  query?: JsonObject;
  body?: Json;
  file?: Json;
  saveAs?: string;
  hasTimeout?: boolean;
};

/** For a task with no `timeout`, so that a silent host cannot keep a slot for ever. */
export const DEFAULT_TIMEOUTS = { connectTimeoutMs: 30_000, readTimeoutMs: 300_000 };
const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;

export function httpExecutor({ limits }: { limits: Limits }): Executor {
  return {
    slots: limits.httpSlots,
    repeatable: false,
    async run(input, signal, { reserve, files, guard }) {
      const { sendHttp } = await import("./send.ts");
      const { file, saveAs, hasTimeout } = input as HttpInput;
      const timeouts = hasTimeout ? undefined : DEFAULT_TIMEOUTS;
      try {
        const path = saveAs === undefined ? undefined : demandInnerPath(saveAs, "save_as");
        let saved: Outcome["files"];
        const save =
          path === undefined
            ? undefined
            : async (body: Bytes): Promise<void> => {
                saved = { [path]: { name: basename(path), ...(await files.keep(() => body)) } };
              };
        const request = requestOf(input as HttpInput, file === undefined ? undefined : await fileBody(file, files));
        const options = { limits, signal, reserve, save, guard: await guard?.(), ...timeouts };
        return await outcomeOf(await sendHttp(request, options), limits, saved);
      } catch (error) {
        return signal.aborted ? { status: "canceled" } : { status: "failed", error: (error as Error).message };
      }
    },
  };
}

async function fileBody(file: Json, files: RunFiles): Promise<HttpRequest["body"]> {
  const reference = demandReference(file, '"file"');
  await demandReadable(files, reference);
  return { length: reference.bytes, open: () => readReferenced(files, reference) };
}

function requestOf({ url, method, headers, query, body }: HttpInput, file: HttpRequest["body"]): HttpRequest {
  const sent = pairsOf(headers);
  const byDefault = (name: string, value: string): void => {
    if (!sent.some(([given]) => given.toLowerCase() === name)) sent.push([name, value]);
  };
  byDefault("user-agent", "baton");
  byDefault("accept", "*/*");
  if (file) byDefault("content-type", "application/octet-stream");
  if (body !== undefined) {
    byDefault("content-type", typeof body === "string" ? "text/plain; charset=utf-8" : "application/json");
  }
  const type = sent.find(([name]) => /^content-type$/i.test(name));
  const form = type && FORM_TYPE.test(type[1]) && isObject(body) ? encodeForm(pairsOf(body), type[1]) : undefined;
  if (type && form) type[1] = form.type;
  return {
    url: withQuery(inputText(url), new URLSearchParams(pairsOf(query)).toString()),
    method: method?.toUpperCase() ?? (body === undefined && !file ? "GET" : "POST"),
    headers: sent,
    body: body === undefined ? file : Buffer.from(form?.text ?? inputText(body)),
  };
}

/** A list repeats its name. */
export function pairsOf(values: JsonObject = {}): [string, string][] {
  return Object.entries(values).flatMap(([name, value]) =>
    (Array.isArray(value) ? value : [value]).map((item): [string, string] => [name, inputText(item)]),
  );
}

// `searchParams` would encode the URL's own query anew, which breaks a signed one.
function withQuery(url: string, query: string): string {
  const [base = ""] = url.split("#");
  return query ? `${base}${base.includes("?") ? "&" : "?"}${query}` : url;
}

async function outcomeOf(response: HttpResponse, limits: Limits, files: Outcome["files"]): Promise<Outcome> {
  const { status, reason, bytes, text } = response;
  // Cookies hold commas of their own, so they stay a list.
  const headers = Object.fromEntries(
    Object.entries(response.headers).map(([name, values]) => [
      name,
      name === "set-cookie" ? values : values.join(", "),
    ]),
  );
  if (files) return { status: "succeeded", output: { status, headers }, files };
  // Under a name of its own, so that no task takes the base64 for the text that it expected.
  const output: JsonObject =
    text === undefined
      ? { status, headers, body_base64: bytes.toString("base64") }
      : { status, headers, body: await bodyOf(text, limits, response.headers["content-type"]?.[0]) };
  const problem = payloadProblem("The response", output, limits);
  if (problem) return { status: "failed", error: problem };
  if (status >= 200 && status < 300) return { status: "succeeded", output };
  const error = `The server answered ${status} ${reason}`.trim();
  return { status: "failed", output, error, retryAfterMs: retryAfterMs(response.headers) };
}

async function bodyOf(text: string, limits: Limits, contentType = ""): Promise<Json> {
  const json = JSON_TYPE.test(contentType)
    ? await readJson(text, "The response", limits).catch(unlessSyntax)
    : undefined;
  // An empty or mislabeled body must not hide the status of a request that has had its effect.
  return json === undefined ? text : json;
}
