import { readFileSync } from "node:fs";
import { callRemote, checkedKey, type Remote } from "../client/http.ts";
import { stringifyJson } from "../expressions/json.ts";
import { Refusal } from "../runtime/refusal.ts";
import { dataPaths } from "../server/data-folder.ts";
import { isLoopback } from "../tasks/loopback.ts";
import { DEFAULT_DATA, DEFAULT_PORT } from "./options.ts";

export { LONG_WAIT_MS, runPath, ServerRefusal } from "../client/http.ts";

const PAGE_SIZE = 200;

type Query = Record<string, string | string[] | number | undefined>;

export interface ClientOptions {
  /** A file with the certificate that the server's is checked against. */
  ca?: string;
  server?: string;
  data?: string;
  json?: boolean;
}

/** Which server to call, and with which key. */
export function findServer({ server, data }: ClientOptions, givenKey: string | undefined): { url: URL; key: string } {
  const paths = dataPaths(data ?? DEFAULT_DATA);
  const url = new URL(server ?? readIfThere(paths.url) ?? `http://127.0.0.1:${DEFAULT_PORT}`);
  // A mistyped or hostile --server must not be handed the key that happens to lie in this folder.
  const isElsewhere = server !== undefined && data === undefined && !isLoopback(url.hostname);
  const key = givenKey?.trim() ?? (isElsewhere ? undefined : readIfThere(paths.key));
  if (key !== undefined) return { url, key: checkedKey(key) };
  const lack = isElsewhere ? `${url.origin} needs a key` : `There is no key in ${paths.key}. Is "baton serve" running?`;
  throw new Refusal(
    "unauthorized",
    `${lack}${isElsewhere ? "." : ""} Set BATON_KEY, or name the server's folder with --data.`,
  );
}

function readIfThere(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8").trim() || undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** Calls the server that the options and the data folder name. */
export class Client {
  private readonly remote: Remote;

  constructor(options: ClientOptions, givenKey: string | undefined = process.env.BATON_KEY) {
    const ca = options.ca === undefined ? undefined : readFileSync(options.ca);
    this.remote = { ca, ...findServer(options, givenKey) };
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
    const text = body === undefined ? undefined : stringifyJson(body);
    return (await callRemote(this.remote, { method, path, body: text, isText, signal })) as T;
  }
}
