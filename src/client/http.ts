import * as http from "node:http";
import * as https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { NAMESPACE_HEADER, NAMESPACE_NAME, NAMESPACE_RULE } from "../engine/namespace.ts";
import { escapedText } from "../expressions/charset.ts";
import { isObject, type JsonObject, member, stringifyJson, tryParseJson } from "../expressions/json.ts";
import { Refusal, type RefusalCode } from "../runtime/refusal.ts";
import { tunnelFor } from "../tasks/http/proxy.ts";

/** Shorter than the time for which proxies let a request be silent. */
export const LONG_WAIT_MS = 25_000;
const SILENCE_MS = 60_000;
const CODES: Record<number, RefusalCode> = {
  400: "invalid",
  401: "unauthorized",
  403: "forbidden",
  404: "missing",
  409: "conflict",
  413: "invalid",
  429: "throttled",
};

interface Call {
  method: string;
  path: string;
  body?: unknown;
  /** Streamed in place of a body. */
  file?: Readable;
  /** For a route that answers with text, or with nothing. */
  isText?: boolean;
  signal?: AbortSignal;
  /** The connections that are kept open may have gone silent. */
  isNewConnection?: boolean;
}

export interface Remote {
  url: URL;
  key: string;
  /** Default: the key's only one, or else `default`. */
  namespace?: string;
  /** The certificate that the server's is checked against. */
  ca?: string | Buffer;
}

/** The server's own refusal, with what it said beside the message. */
export class ServerRefusal extends Refusal {
  readonly problems: unknown;
  readonly unconfirmed: unknown;

  constructor(
    readonly status: number,
    { message, problems, unconfirmed, validationErrors }: JsonObject,
  ) {
    // Conductor's routes give the causes apart from the message.
    const causes = [validationErrors ?? []].flat().map((each) => member(each, "message"));
    super(CODES[status] ?? (status < 500 ? "conflict" : "unavailable"), causes.join("; ") || String(message));
    this.problems = problems;
    this.unconfirmed = unconfirmed;
  }
}

/** What answered was a proxy, or the wrong server. */
class ForeignAnswer extends Refusal {
  readonly isForeign = true;

  constructor(
    from: string,
    readonly status: number,
  ) {
    const [code, message]: [RefusalCode, string] =
      status === 413
        ? [
            "invalid",
            `The proxy at ${from} takes no request this large. Raise its limit, in nginx client_max_body_size.`,
          ]
        : ["unavailable", `${from} answered ${status}, and not as Baton does. Is it the right server?`];
    super(code, message);
  }
}

export function checkedKey(key: string): string {
  if (/^[!-~]+$/.test(key)) return key;
  throw new Refusal("invalid", "The key is empty, or has characters that no key has.");
}

export function checkedNamespace(name: string | undefined): string | undefined {
  if (name === undefined || (typeof name === "string" && NAMESPACE_NAME.test(name))) return name;
  throw new Refusal("invalid", `A namespace's name is ${NAMESPACE_RULE}.`);
}

/** Gives the value that was answered, or throws the refusal. It follows no redirect, which could lead the key elsewhere. */
export async function callRemote<T>(remote: Remote, call: Call): Promise<T> {
  const response = await exchange(remote, call).catch((error: Error) => noAnswer(remote, error));
  return readAnswer(remote, response, call.isText);
}

/** As `callRemote`, for a route that answers with a file. */
export async function* streamRemote(remote: Remote, call: Call): AsyncIterable<Uint8Array> {
  const response = await exchange(remote, call).catch((error: Error) => noAnswer(remote, error));
  if (response.statusCode !== 200) return await readAnswer(remote, response, false).then(() => {});
  try {
    yield* response;
  } catch {
    throw new Refusal("unavailable", `The download from ${remote.url.origin} was cut short.`);
  }
}

function noAnswer({ url }: Remote, error: NodeJS.ErrnoException): never {
  const reason = error.code === "ECONNREFUSED" ? 'nothing listens there. Is "baton serve" running?' : error.message;
  throw new Refusal("unavailable", `No answer from ${url.origin}: ${reason}`);
}

async function readAnswer<T>(remote: Remote, response: http.IncomingMessage, isText = false): Promise<T> {
  const status = response.statusCode ?? 0;
  // Only something that is not Baton answers with other bytes, and its status then says more than they do.
  const body = escapedText(await bodyOf(response).catch((error: Error) => noAnswer(remote, error)));
  if (status < 300 && isText) return body as T;
  const value = tryParseJson(body);
  if (status < 300 && typeof value === "object" && value !== null) return value as T;
  if (isObject(value) && typeof value.message === "string") throw new ServerRefusal(status, value);
  throw new ForeignAnswer(remote.url.origin, status);
}

/** Node's own `buffer` goes through a Blob, which takes longer than the rest of a small answer. */
function bodyOf(response: http.IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

async function exchange(remote: Remote, call: Call): Promise<http.IncomingMessage> {
  const [{ url, key, ca, namespace }, { method, path, body, file, signal, isNewConnection }] = [remote, call];
  const payload = Buffer.from(body === undefined ? "" : stringifyJson(body));
  const target = url.origin + url.pathname.replace(/\/$/, "") + path;
  // Node gives a DELETE's body no length by itself, and the server would read it as the next request.
  const headers = {
    authorization: `Bearer ${key}`,
    ...(namespace && { [NAMESPACE_HEADER]: namespace }),
    "content-type": file ? "application/octet-stream" : "application/json",
    ...(!file && { "content-length": payload.length }),
  };
  const tunnel = tunnelFor(url) && (await import("../tasks/http/tunnel-agent.ts")).tunnelAgent;
  const agent = tunnel || (isNewConnection ? false : undefined);
  return new Promise((resolve, reject) => {
    const { request } = url.protocol === "https:" ? https : http;
    const sent = request(target, { method, headers, timeout: SILENCE_MS, ca, agent, signal }, resolve).on(
      "error",
      reject,
    );
    sent.on("timeout", () => sent.destroy(new Error("it stayed silent for a minute")));
    if (!file) return void sent.end(payload);
    // An answer that comes before the file's end is a refusal, and the rest need not be sent.
    sent.once("response", (response) => response.once("end", () => sent.writableEnded || sent.destroy()));
    pipeline(file, sent, (error) => error && reject(error));
  });
}
