import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { isJSONRPCRequest, type JSONRPCMessage, type JSONRPCRequest } from "@modelcontextprotocol/sdk/types.js";
import pLimit from "p-limit";
import { MAX_TIMER_MS } from "../../expressions/duration.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { withinTime } from "../abortable.ts";
import { type HttpRequest, type HttpResponse, type SendOptions, sendHttp } from "../http/send.ts";
import { type Position, Replies } from "./replies.ts";

export type Endpoint = Pick<HttpRequest, "url" | "headers">;
type Exchange = { message?: JSONRPCMessage; position?: Position; signal?: AbortSignal; until?(): boolean };

const MIN_RESUME_MS = 100;
const USUAL_RESUME_MS = 1000;
const CLOSE_MS = 3000;

export class StatusError extends Error {
  constructor(readonly response: HttpResponse) {
    super(`The server answered ${response.status} ${response.reason}`.trim());
  }
}

/**
 * Streamable HTTP on Baton's own connections. The SDK's transport rounds numbers, reads without a limit, and leaves a
 * request waiting when its stream breaks.
 */
export class HttpTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  sessionId?: string;
  /** The request that has gone out, and has been neither answered nor refused. */
  unanswered?: JSONRPCRequest;
  private version?: string;
  private closed?: Promise<void>;
  private readonly closing = new AbortController();
  private readonly inTurn = pLimit(1);
  private readonly replies: Replies;

  constructor(
    private endpoint: Endpoint,
    private readonly options: Omit<SendOptions, "signal">,
  ) {
    this.replies = new Replies(options);
  }

  async start(): Promise<void> {}

  setProtocolVersion(version: string): void {
    this.version = version;
  }

  /** Opens the stream on which a session's server sends requests of its own. Many servers have none. */
  listen(): void {
    if (this.sessionId) this.exchange("GET", {}).catch(() => {});
  }

  /** Sends a message once. For a request, it rejects unless the answer has come. */
  async send(message: JSONRPCMessage): Promise<void> {
    if (!isJSONRPCRequest(message)) return this.inTurn(() => this.exchange("POST", { message, until: () => true }));
    const position: Position = {};
    const isAnswered = (): boolean => this.unanswered !== message;
    await this.exchange("POST", { message, position, until: isAnswered });
    // A server may end a stream early, and have its client come back for the rest.
    for (let heardAt = Date.now(); !isAnswered(); ) {
      const { lastEventId, retryMs = USUAL_RESUME_MS } = position;
      if (!lastEventId || Date.now() + retryMs - heardAt > (this.options.readTimeoutMs ?? MAX_TIMER_MS))
        throw new Error("The server's response held no answer in MCP");
      await sleep(Math.max(retryMs, MIN_RESUME_MS), undefined, { signal: this.closing.signal });
      await this.exchange("GET", { position, until: isAnswered });
      if (position.lastEventId !== lastEventId) heardAt = Date.now();
    }
  }

  close(): Promise<void> {
    this.closed ??= this.end();
    return this.closed;
  }

  /** The outcome is settled by now, so a server that does not take these changes nothing. */
  private async end(): Promise<void> {
    const { unanswered } = this;
    this.closing.abort();
    this.onclose?.();
    await withinTime(CLOSE_MS, [], async (signal) => {
      const tell = (method: string, message?: JSONRPCMessage): Promise<void> =>
        this.exchange(method, { message, signal, until: () => true }).catch(() => {});
      if (unanswered && unanswered.method !== "initialize")
        await tell("POST", { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: unanswered.id } });
      if (this.sessionId) await tell("DELETE");
    });
    await this.replies.close();
  }

  private async exchange(method: string, exchange: Exchange): Promise<void> {
    const { message, position = {}, signal = this.closing.signal, until } = exchange;
    const request = isJSONRPCRequest(message) ? message : undefined;
    const bytes = message && Buffer.from(stringifyJson(message));
    const body = bytes && {
      length: bytes.length,
      // A body is opened only once there is a connection, so a failure before that has done nothing.
      open: () => {
        if (request) this.unanswered = request;
        return Readable.from([bytes]);
      },
    };
    const save: SendOptions["save"] = async (content, { url, headers }) => {
      if (request?.method === "initialize") this.beginSession(url, headers["mcp-session-id"]?.[0]);
      if (until?.()) return;
      for await (const received of this.replies.messages(content, headers["content-type"]?.[0] ?? "", position)) {
        if (!("method" in received) && `${received.id}` === `${this.unanswered?.id}`) this.unanswered = undefined;
        this.onmessage?.(received);
        if (until?.()) return;
        // A server that asks faster than it takes the refusals is slowed down.
        await this.inTurn(() => {});
      }
    };
    const sent = { url: this.endpoint.url, method, headers: this.headersFor(method, position), body };
    const response = await sendHttp(sent, { ...this.options, reserve: undefined, signal, save });
    if (response.status < 300) return;
    if (request) this.unanswered = undefined;
    throw new StatusError(response);
  }

  /** After a redirect to another origin, the session is that origin's, and the task's headers are not. */
  private beginSession(url: URL, id: string | undefined): void {
    if (url.origin !== new URL(this.endpoint.url).origin) this.endpoint = { url: url.href, headers: [] };
    this.sessionId = id;
  }

  private headersFor(method: string, { lastEventId }: Position): HttpRequest["headers"] {
    const own = Object.entries({
      accept: "application/json, text/event-stream",
      "content-type": method === "POST" ? "application/json" : undefined,
      "mcp-session-id": this.sessionId,
      "mcp-protocol-version": this.version,
      "last-event-id": lastEventId,
    }).filter((header): header is [string, string] => Boolean(header[1]));
    const given = this.endpoint.headers.filter(([name]) => !own.some(([other]) => other === name.toLowerCase()));
    if (!given.some(([name]) => /^user-agent$/i.test(name))) own.push(["user-agent", "baton"]);
    return [...given, ...own];
  }
}
