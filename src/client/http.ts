import * as http from "node:http";
import * as https from "node:https";
import { buffer } from "node:stream/consumers";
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
  const payload = Buffer.from(call.body === undefined ? "" : stringifyJson(call.body));
  const { origin } = remote.url;
  const { status, body } = await exchange(remote, call, payload).catch((error: NodeJS.ErrnoException) => {
    const reason = error.code === "ECONNREFUSED" ? 'nothing listens there. Is "baton serve" running?' : error.message;
    throw new Refusal("unavailable", `No answer from ${origin}: ${reason}`);
  });
  if (status < 300 && call.isText) return body as T;
  const value = tryParseJson(body);
  if (status < 300 && typeof value === "object" && value !== null) return value as T;
  if (isObject(value) && typeof value.message === "string") throw new ServerRefusal(status, value);
  throw new ForeignAnswer(origin, status);
}

async function exchange(
  { url, key, namespace, ca }: Remote,
  { method, path, signal, isNewConnection }: Call,
  payload: Buffer,
): Promise<{ status: number; body: string }> {
  const target = url.origin + url.pathname.replace(/\/$/, "") + path;
  // Node gives a DELETE's body no length by itself, and the server would read it as the next request.
  const headers = {
    authorization: `Bearer ${key}`,
    ...(namespace && { [NAMESPACE_HEADER]: namespace }),
    "content-type": "application/json",
    "content-length": payload.length,
  };
  const tunnel = tunnelFor(url) && (await import("../tasks/http/tunnel-agent.ts")).tunnelAgent;
  const agent = tunnel || (isNewConnection ? false : undefined);
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const { request } = url.protocol === "https:" ? https : http;
    const sent = request(target, { method, headers, timeout: SILENCE_MS, ca, agent, signal }, resolve).on(
      "error",
      reject,
    );
    sent.on("timeout", () => sent.destroy(new Error("it stayed silent for a minute"))).end(payload);
  });
  // Only something that is not Baton answers with other bytes, and its status then says more than they do.
  return { status: response.statusCode ?? 0, body: escapedText(await buffer(response)) };
}
