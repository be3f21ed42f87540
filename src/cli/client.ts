import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { isObject, type JsonObject, member, parseJson, stringifyJson } from "../expressions/json.ts";
import { Refusal, type RefusalCode } from "../runtime/refusal.ts";
import { dataPaths } from "../server/data-folder.ts";
import { isLoopback } from "../server/loopback.ts";
import { DEFAULT_DATA, DEFAULT_PORT } from "./options.ts";

/** Shorter than the time for which proxies let a request be silent. */
export const LONG_WAIT_MS = 25_000;
const SILENCE_MS = 60_000;
const PAGE_SIZE = 200;
const CODES: Record<number, RefusalCode> = { 400: "invalid", 404: "missing", 413: "invalid" };

type Query = Record<string, string | string[] | number | undefined>;

export interface ClientOptions {
  /** A file with the certificate that the server's is checked against. */
  ca?: string;
  server?: string;
  data?: string;
  json?: boolean;
}

/** The server's own refusal, with what it said beside the message. */
export class ServerRefusal extends Refusal {
  readonly status: number;
  readonly problems: unknown;
  readonly unconfirmed: unknown;

  constructor(status: number, { message, problems, unconfirmed, validationErrors }: JsonObject) {
    // Conductor's routes give the causes apart from the message.
    const causes = [validationErrors ?? []].flat().map((each) => member(each, "message"));
    super(CODES[status] ?? "conflict", causes.join("; ") || String(message));
    this.status = status;
    this.problems = problems;
    this.unconfirmed = unconfirmed;
  }
}

/** Which server to call, and with which key. */
export function findServer({ server, data }: ClientOptions, givenKey: string | undefined): { url: URL; key: string } {
  const paths = dataPaths(data ?? DEFAULT_DATA);
  const url = new URL(server ?? readIfThere(paths.url) ?? `http://127.0.0.1:${DEFAULT_PORT}`);
  // A mistyped or hostile --server must not be handed the key that happens to lie in this folder.
  const isElsewhere = server !== undefined && data === undefined && !isLoopback(url.hostname);
  const key = givenKey?.trim() ?? (isElsewhere ? undefined : readIfThere(paths.key));
  if (key && /^[!-~]+$/.test(key)) return { url, key };
  if (key !== undefined) throw new Refusal("invalid", "The key is empty, or has characters that no key has.");
  const lack = isElsewhere ? `${url.origin} needs a key` : `There is no key in ${paths.key}. Is "baton serve" running?`;
  throw new Refusal(
    "unauthorized",
    `${lack}${isElsewhere ? "." : ""} Set BATON_KEY, or name the server's folder with --data.`,
  );
}

function readIfThere(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8").trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

export function runPath(id: string): string {
  if (!/^[\da-f-]+$/i.test(id))
    throw new Refusal("missing", `${JSON.stringify(id)} is not a run's id or an end of one.`);
  return `/v1/runs/${id}`;
}

/** Calls the server. It follows no redirect, which could lead the key elsewhere. */
export class Client {
  private readonly url: URL;
  private readonly key: string;

  private readonly ca: Buffer | undefined;

  constructor(options: ClientOptions, givenKey: string | undefined = process.env.BATON_KEY) {
    this.ca = options.ca === undefined ? undefined : readFileSync(options.ca);
    ({ url: this.url, key: this.key } = findServer(options, givenKey));
  }

  get<T>(path: string, query: Query = {}): Promise<T> {
    const search = new URLSearchParams();
    for (const [name, given] of Object.entries(query))
      for (const value of [given ?? []].flat()) search.append(name, String(value));
    return this.call("GET", `${path}?${search}`);
  }

  /** The first so many of a list that is paged by `before`. */
  async list<T extends { id: string }>(
    path: string,
    filter: Query,
    count: number,
  ): Promise<{ items: T[]; hasMore: boolean }> {
    const found: T[] = [];
    // One more than was asked for shows whether any are left out.
    while (found.length <= count) {
      const limit = Math.min(PAGE_SIZE, count + 1 - found.length);
      const page = await this.get<T[]>(path, { ...filter, limit, before: found.at(-1)?.id });
      found.push(...page);
      // A short page is not the last if its items were large.
      if (page.length === 0) break;
    }
    return { items: found.slice(0, count), hasMore: found.length > count };
  }

  post<T>(path: string, body: unknown, signal?: AbortSignal): Promise<T> {
    return this.call("POST", path, body, { signal });
  }

  /** For a route that answers with text, or with nothing. */
  send(method: string, path: string, body: unknown): Promise<string> {
    return this.call(method, path, body, { isText: true });
  }

  async call<T>(
    method: string,
    path: string,
    body?: unknown,
    { isText, signal }: { isText?: boolean; signal?: AbortSignal } = {},
  ): Promise<T> {
    const { origin } = this.url;
    const { status, answer } = await this.exchange(method, path, body, signal).catch((error: NodeJS.ErrnoException) => {
      const reason = error.code === "ECONNREFUSED" ? 'nothing listens there. Is "baton serve" running?' : error.message;
      throw new Refusal("unavailable", `No answer from ${origin}: ${reason}`);
    });
    if (status < 300 && isText) return answer as T;
    const value = jsonOrNull(answer);
    if (status < 300 && typeof value === "object" && value !== null) return value as T;
    if (isObject(value) && typeof value.message === "string") throw new ServerRefusal(status, value);
    throw new Refusal("unavailable", `${origin} answered ${status}, and not as Baton does. Is it the right server?`);
  }

  private async exchange(
    method: string,
    path: string,
    body: unknown,
    signal?: AbortSignal,
  ): Promise<{ status: number; answer: string }> {
    const target = this.url.origin + this.url.pathname.replace(/\/$/, "") + path;
    const payload = Buffer.from(body === undefined ? "" : stringifyJson(body));
    // Node gives a DELETE's body no length by itself, and the server would read it as the next request.
    const headers = {
      authorization: `Bearer ${this.key}`,
      "content-type": "application/json",
      "content-length": payload.length,
    };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const { request } = this.url.protocol === "https:" ? https : http;
      const sent = request(target, { method, headers, timeout: SILENCE_MS, ca: this.ca, signal }, resolve).on(
        "error",
        reject,
      );
      sent.on("timeout", () => sent.destroy(new Error("it stayed silent for a minute"))).end(payload);
    });
    return { status: response.statusCode ?? 0, answer: await text(response) };
  }
}

function jsonOrNull(answer: string): unknown {
  try {
    return parseJson(answer);
  } catch {
    return null;
  }
}
