import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { ErrorCode, LATEST_PROTOCOL_VERSION } from "@modelcontextprotocol/sdk/types.js";
import { MAX_TIMER_MS } from "../../expressions/duration.ts";
import { isObject, type JsonObject, stringifyJson } from "../../expressions/json.ts";
import { withinTime } from "../abortable.ts";
import { type HttpRequest, type HttpResponse, type SendOptions, sendHttp } from "../http/send.ts";
import { type Position, Replies } from "./replies.ts";

export type Endpoint = Pick<HttpRequest, "url" | "headers">;
type Call = { id: number; method: string; position: Position; answer?: JsonObject };

const MIN_RESUME_MS = 100;
const USUAL_RESUME_MS = 1000;
const CLOSE_MS = 3000;
/** A gateway says with these that it has lost the server's answer. The last two are Cloudflare's. */
const ANSWER_LOST = [502, 504, 520, 524];
const NO_SUCH_METHOD = { code: ErrorCode.MethodNotFound, message: "Method not found" };

export class StatusError extends Error {
  constructor(readonly response: HttpResponse) {
    super(`The server answered ${response.status} ${response.reason}`.trim());
  }
}

export class RpcError extends Error {
  constructor(readonly error: JsonObject) {
    super(typeof error.message === "string" ? error.message : stringifyJson(error));
  }
}

export class NoAnswer extends Error {
  override message = "The server's response held no answer in MCP";
}

/**
 * One session of Streamable HTTP, on Baton's own connections. The SDK's client rounds numbers, reads without a limit,
 * and leaves a request waiting when its stream breaks.
 */
export class McpClient {
  /** The request that has gone out, and has been neither answered nor refused. */
  unanswered?: Call;
  private lastId = 0;
  private sessionId?: string;
  private version?: string;
  private readonly listening = new AbortController();
  private readonly replies: Replies;

  constructor(
    private endpoint: Endpoint,
    private readonly options: SendOptions,
  ) {
    this.replies = new Replies(options);
  }

  async initialize(): Promise<void> {
    const { protocolVersion } = await this.ask("initialize", {
      protocolVersion: LATEST_PROTOCOL_VERSION,
      capabilities: {},
      clientInfo: { name: "baton", version: "1" },
    });
    if (typeof protocolVersion === "string") this.version = protocolVersion;
    await this.send("POST", this.options.signal, { method: "notifications/initialized" });
    // A server may send requests of its own on this stream. Many have none.
    if (this.sessionId) this.send("GET", this.listening.signal).catch(() => {});
  }

  /** Sends a request once, and gives its result. */
  async ask(method: string, params?: JsonObject): Promise<JsonObject> {
    const { signal, readTimeoutMs = MAX_TIMER_MS } = this.options;
    const call: Call = { id: ++this.lastId, method, position: {} };
    await this.send("POST", signal, { id: call.id, method, ...(params && { params }) }, call);
    // A server may end a stream early, and have its client come back for the rest.
    for (let heardAt = Date.now(); !call.answer; ) {
      const { lastEventId, retryMs = USUAL_RESUME_MS } = call.position;
      if (!lastEventId || Date.now() + retryMs - heardAt > readTimeoutMs) throw new NoAnswer();
      await sleep(Math.max(retryMs, MIN_RESUME_MS), undefined, { signal });
      await this.send("GET", signal, undefined, call);
      if (call.position.lastEventId !== lastEventId) heardAt = Date.now();
    }
    const { result, error } = call.answer;
    if (!isObject(result) && !isObject(error)) throw new NoAnswer();
    this.unanswered = undefined;
    if (isObject(error)) throw new RpcError(error);
    return result as JsonObject;
  }

  /** The outcome is settled by now, so a server that does not take these changes nothing. */
  async close(): Promise<void> {
    const { unanswered } = this;
    this.listening.abort();
    await withinTime(CLOSE_MS, [], async (signal) => {
      const cancel = unanswered && { method: "notifications/cancelled", params: { requestId: unanswered.id } };
      if (cancel && unanswered.method !== "initialize") await this.send("POST", signal, cancel).catch(() => {});
      if (this.sessionId) await this.send("DELETE", signal).catch(() => {});
    });
    await this.replies.close();
  }

  /** Reads the response until `call` has its answer. Without a call, only the response to a GET is read. */
  private async send(method: string, signal: AbortSignal, message?: JsonObject, call?: Call): Promise<void> {
    const bytes = message && Buffer.from(stringifyJson({ jsonrpc: "2.0", ...message }));
    const body = bytes && {
      length: bytes.length,
      // A body is opened only once there is a connection, so a failure before that has done nothing.
      open: () => {
        if (call) this.unanswered = call;
        return Readable.from([bytes]);
      },
    };
    const save: SendOptions["save"] = async (content, { url, headers }) => {
      if (message?.method === "initialize") this.beginSession(url, headers["mcp-session-id"]?.[0]);
      if (!call && method !== "GET") return;
      for await (const received of this.replies.messages(content, headers["content-type"]?.[0], call?.position)) {
        const { id, method: asked } = received;
        if (id === undefined) continue;
        if (asked !== undefined) {
          const reply: JsonObject = asked === "ping" ? { id, result: {} } : { id, error: NO_SUCH_METHOD };
          await this.send("POST", signal, reply).catch(() => {});
        } else if (call && `${id}` === `${call.id}`) {
          call.answer = received;
          return;
        }
      }
    };
    const sent = { url: this.endpoint.url, method, headers: this.headersFor(method, call?.position), body };
    const response = await sendHttp(sent, { ...this.options, reserve: undefined, signal, save });
    if (response.status < 300) return;
    if (call && message && !ANSWER_LOST.includes(response.status)) this.unanswered = undefined;
    throw new StatusError(response);
  }

  /** After a redirect to another origin, the session is that origin's, and the task's headers are not. */
  private beginSession(url: URL, id: string | undefined): void {
    if (url.origin !== new URL(this.endpoint.url).origin) this.endpoint = { url: url.href, headers: [] };
    this.sessionId = id;
  }

  private headersFor(method: string, position?: Position): HttpRequest["headers"] {
    const own = Object.entries({
      accept: "application/json, text/event-stream",
      "content-type": method === "POST" ? "application/json" : undefined,
      "mcp-session-id": this.sessionId,
      "mcp-protocol-version": this.version,
      "last-event-id": position?.lastEventId,
    }).filter((header): header is [string, string] => Boolean(header[1]));
    const given = this.endpoint.headers.filter(([name]) => !own.some(([other]) => other === name.toLowerCase()));
    if (!given.some(([name]) => /^user-agent$/i.test(name))) own.push(["user-agent", "baton"]);
    return [...given, ...own];
  }
}
