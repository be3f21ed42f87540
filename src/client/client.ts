import { Readable } from "node:stream";
import { Refusal } from "../runtime/refusal.ts";
import { type Bytes, Checksum, type Content } from "../store/blobs/content.ts";
import { callRemote, type Remote, streamRemote } from "./http.ts";
import type { AnswerOf, RequestOf, Route } from "./routes.ts";

type Query = Record<string, string | string[] | number | undefined>;

const UPLOADS_AT_ONCE = 4;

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

  /** Uploads those of the files that the namespace does not hold. It then holds them all for an hour. */
  async uploadMissing(files: { sha256: string; open(): Bytes }[], signal?: AbortSignal): Promise<void> {
    const byHash = new Map(files.map((file) => [file.sha256, file]));
    for (const hashes = [...byHash.keys()]; hashes.length > 0; ) {
      const { missing } = await this.ask("POST /v1/uploads/check", { sha256: hashes.splice(-1000) }, signal);
      const lacked = missing.flatMap((hash) => byHash.get(hash) ?? []);
      const sendRest = async (): Promise<void> => {
        for (let file = lacked.pop(); file; file = lacked.pop())
          if ((await this.upload(file.open(), signal)).sha256 !== file.sha256)
            throw new Refusal("conflict", "A file changed while it was being sent. Try again.");
      };
      await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, sendRest)).finally(() => lacked.splice(0));
    }
  }

  /** Streams a file, which the namespace then holds for an hour. With a claim, an agent sends it for that task's run. */
  async upload(source: Bytes, signal?: AbortSignal, claim?: Query): Promise<Content> {
    const sum = new Checksum();
    let unreadable: Error | undefined;
    async function* read(): Bytes {
      try {
        for await (const chunk of sum.over(source)) yield chunk;
      } catch (error) {
        if (!file.destroyed) unreadable = error as Error;
        throw error;
      }
    }
    const file = Readable.from(read(), { objectMode: false });
    const route = claim
      ? { method: "PUT", path: withQuery("/v1/agent/blob", claim) }
      : { method: "POST", path: "/v1/uploads" };
    const kept = await callRemote<Content>(this.remote, { ...route, file, signal }).catch((error: unknown) => {
      throw unreadable ? new Refusal("invalid", unreadable.message) : error;
    });
    if (kept.sha256 !== sum.content.sha256) throw new Refusal("unavailable", "The file was damaged on its way.");
    return kept;
  }

  /** Streams what a route answers with `sendFile`. It throws if that is cut short. */
  download(path: string, query: Query = {}, signal?: AbortSignal): Bytes {
    return streamRemote(this.remote, { method: "GET", path: withQuery(path, query), signal });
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
