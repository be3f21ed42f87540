import { Refusal } from "../runtime/refusal.ts";
import { callRemote, type Remote } from "./http.ts";
import type { AnswerOf, RequestOf, Route } from "./routes.ts";

type Query = Record<string, string | string[] | number | undefined>;

/** The client of a server's `/v1`, which the command line, the library and the agent share. */
export class ApiClient {
  constructor(private readonly remote: Remote) {}

  /** Fills in the path's parameters, and sends the rest as the query of a GET or DELETE, or else as the body. */
  async ask<At extends Route>(
    at: At,
    request: RequestOf<At>,
    signal?: AbortSignal,
    isNewConnection = false,
  ): Promise<AnswerOf<At>> {
    const [method = "", pattern = ""] = at.split(" ");
    const rest: Record<string, unknown> = { ...request };
    const path = pattern.replace(/:(\w+)/g, (_, name: string) => {
      const value = String(rest[name]);
      delete rest[name];
      // A URL would drop it, and lead to another route.
      if (/^\.{0,2}$/.test(value)) throw new Refusal("missing", `Nothing has the ${name} "${value}".`);
      return encodeURIComponent(value);
    });
    const body = Array.isArray(request) ? request : rest;
    const sent = method.startsWith("P") ? { path, body } : { path: withQuery(path, rest as Query) };
    return callRemote(this.remote, { method, signal, isNewConnection, ...sent });
  }

  /** For Conductor's routes, which have no types here. */
  get<T>(path: string): Promise<T> {
    return callRemote(this.remote, { method: "GET", path });
  }

  /** For one of those that answers with text, or with nothing. */
  send(method: string, path: string, body: unknown): Promise<string> {
    return callRemote(this.remote, { method, path, body, isText: true });
  }
}

function withQuery(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, given] of Object.entries(query))
    for (const value of [given ?? []].flat()) search.append(name, String(value));
  return `${path}?${search}`;
}
