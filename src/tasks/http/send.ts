import { type ClientRequest, request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, Readable } from "node:stream";
import pLimit from "p-limit";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Bytes } from "../../store/blobs/content.ts";
import type { Guard } from "../guard.ts";
import { Spool } from "../spool.ts";
import { connectGuarded, connectThrough, guardProxied, loginHeader, type Network } from "./connection.ts";
import { contentText, decompress, decompressed, headerText } from "./content.ts";
import { type HttpProxy, type ProxyChoice, proxyFor, withoutLogin } from "./proxy.ts";

type Header = [name: string, value: string];

export interface HttpRequest {
  url: string;
  method: string;
  headers: Header[];
  /** A file is opened anew for each redirect. */
  body?: Uint8Array | { length: number; open(): Bytes };
}

export interface HttpResponse {
  status: number;
  reason: string;
  /** By lower-case name. */
  headers: Record<string, string[]>;
  bytes: Buffer;
  /** Undefined if the bytes are not text in their charset. */
  text: string | undefined;
}

export interface SendOptions {
  limits: Limits;
  signal: AbortSignal;
  /** Without these two, only the signal ends a wait. */
  connectTimeoutMs?: number;
  /** The longest silence before or within the response. */
  readTimeoutMs?: number;
  /** Resolves once a body of this size may be read into the heap. */
  reserve?(bytes: number): Promise<void>;
  /** Takes the body of a 2xx response as it comes, of any size. The response then has none. */
  save?(body: Bytes, from: { url: URL; headers: NodeJS.Dict<string[]> }): Promise<void>;
  /** A redirect is then the response. */
  followsRedirects?: false;
  guard?: Guard;
  network?: Network;
  chooseProxy?: ProxyChoice;
}

type Hop = Omit<HttpRequest, "url"> & { url: URL };

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
// Any other header may be a credential, as `X-Api-Key` is.
const CROSSES_ORIGINS = /^(accept(-.*)?|content-.*|user-agent|range)$/i;
const SET_BY_SENDER = /^(content-length|transfer-encoding)$/i;
/** Any other is sent with a length even if it has no body, since servers refuse a POST without one. */
const NEEDS_NO_LENGTH = /^(GET|HEAD|DELETE|OPTIONS|TRACE)$/;
const MAX_HEADER_BYTES = 300 * 1024;
const MAX_INTERIM_RESPONSES = 10_000;
const SUBJECT = "the response";

const expanding = pLimit(2);

/** Sends a request once and follows its redirects. Errors name only the origin, as the rest of a URL may be secret. */
export async function sendHttp(request: HttpRequest, options: SendOptions): Promise<HttpResponse> {
  let hop: Hop = { ...request, url: parseUrl(request.url) };
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    try {
      const answer = await exchange(hop, options, async (reply) => {
        const { statusCode = 0, headersDistinct } = reply;
        const isFollowed = options.followsRedirects ?? REDIRECTS.includes(statusCode);
        const location = isFollowed ? headersDistinct.location?.[0] : undefined;
        return location === undefined ? readResponse(reply, hop.url, options) : follow(hop, statusCode, location);
      });
      if ("status" in answer) return answer;
      hop = answer;
    } catch (error) {
      throw new Error(`The request to ${hop.url.origin} failed: ${(error as Error).message}`, { cause: error });
    }
  }
  throw new Error(`The request was redirected more than ${MAX_REDIRECTS} times`);
}

function parseUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Error(`${base ? "its redirect" : "The URL"} must be a valid http:// or https:// address`);
}

function follow(hop: Hop, status: number, location: string): Hop {
  // The header has a character for each byte, and the server must get the same bytes back.
  const escaped = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const url = parseUrl(escaped, hop.url);
  const headers = hop.headers.filter(([name]) => url.origin === hop.url.origin || CROSSES_ORIGINS.test(name));
  const becomesGet = status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST";
  if (!becomesGet) return { ...hop, url, headers };
  return { url, method: "GET", headers: headers.filter(([name]) => !/^content-/i.test(name)) };
}

/** A connection serves one request: a kept one may be closed under the next, which could then not be sent again. */
async function exchange<T>(hop: Hop, options: SendOptions, read: (reply: IncomingMessage) => Promise<T>): Promise<T> {
  const { signal, readTimeoutMs, guard, chooseProxy = proxyFor } = options;
  const { url, method, body } = hop;
  // A proxy would take it as the order to connect to a host that the guard has not seen.
  if (method === "CONNECT") throw new Error("the method CONNECT cannot be used");
  const proxy = guard ? withoutLogin(chooseProxy(url)) : chooseProxy(url);
  const forwarder = url.protocol === "http:" ? proxy : undefined;
  const socket = await connect(hop, proxy, options);
  try {
    guard?.checkConnected(socket as Socket);
    const sent = httpRequest({
      createConnection: () => socket,
      method,
      path: (forwarder ? url.origin : "") + url.pathname + url.search,
      headers: wireHeaders(hop, forwarder),
      signal,
      maxHeaderSize: MAX_HEADER_BYTES,
      // As curl does, it takes bare line feeds and folded headers. With no second response, none can be smuggled.
      insecureHTTPParser: true,
    });
    const giveUp = (): unknown => sent.destroy(new Error(`Timeout: the server was silent for ${readTimeoutMs} ms`));
    if (readTimeoutMs) onSilence(socket as Socket, readTimeoutMs, giveUp);
    return await answerTo(sendBody(sent, body), read);
  } finally {
    socket.on("error", () => {}).destroy();
  }
}

function sendBody(sent: ClientRequest, body: HttpRequest["body"]): ClientRequest {
  if (!body || body instanceof Uint8Array) return sent.end(body);
  const file = Readable.from(body.open(), { objectMode: false }).on("error", (error) => sent.destroy(error));
  return file.pipe(sent.on("close", () => file.destroy()));
}

/** A process that wakes from a freeze runs its timers first, so what came meanwhile is read before the verdict. */
function onSilence(socket: Socket, timeoutMs: number, giveUp: () => void): void {
  socket.setTimeout(timeoutMs).on("timeout", () => {
    const { bytesRead } = socket;
    setImmediate(() => socket.bytesRead === bytesRead && giveUp());
  });
}

function answerTo<T>(sent: ClientRequest, read: (reply: IncomingMessage) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    let [interim, answered]: [number, IncomingMessage?] = [0];
    sent.on("error", (error: NodeJS.ErrnoException) => {
      // A server may hang up rudely once it has said all.
      if (!answered?.complete) reject(plainly(error));
    });
    sent.on("upgrade", () => reject(new Error("the server switched to another protocol")));
    sent.on("information", () => {
      if (++interim > MAX_INTERIM_RESPONSES) reject(new Error(`more than ${MAX_INTERIM_RESPONSES} responses were 1xx`));
    });
    sent.on("response", (reply) => {
      answered = reply;
      read(reply).then(resolve, (error) => reject(plainly(error)));
    });
  });
}

function plainly(error: NodeJS.ErrnoException): Error {
  return error.code === "ECONNRESET" ? new Error("other side closed") : error;
}

async function connect({ url, headers }: Hop, proxy: HttpProxy | undefined, options: SendOptions): Promise<Duplex> {
  const { signal, connectTimeoutMs, network, guard } = options;
  signal.throwIfAborted();
  const timeout = new AbortController();
  // As in `onSilence`, a connection that was made during a freeze is seen before the verdict.
  const timer = connectTimeoutMs ? setTimeout(() => setImmediate(() => timeout.abort()), connectTimeoutMs) : undefined;
  const dialing = { network, guard, signal: timer ? AbortSignal.any([signal, timeout.signal]) : signal };
  try {
    if (!proxy) return await connectGuarded(url, dialing);
    // Some proxies go by this header, and not by the URL.
    for (const [name, host] of headers)
      if (/^host$/i.test(name)) await guardProxied(parseUrl(`http://${host}`), dialing);
    return await connectThrough(proxy, url, dialing);
  } catch (error) {
    throw timeout.signal.aborted ? new Error(`no connection within ${connectTimeoutMs} ms`) : error;
  } finally {
    clearTimeout(timer);
  }
}

function wireHeaders({ url, method, headers, body }: Hop, forwarder: HttpProxy | undefined): string[] {
  const given = headers.filter(([name]) => !SET_BY_SENDER.test(name));
  const defaults: Header[] = [
    ["host", url.host],
    ...loginHeader("authorization", url),
    ...(forwarder ? loginHeader("proxy-authorization", forwarder.url) : []),
  ];
  if (body || !NEEDS_NO_LENGTH.test(method)) defaults.push(["content-length", String(body?.length ?? 0)]);
  const sent = [...defaults.filter(([name]) => !given.some(([other]) => other.toLowerCase() === name)), ...given];
  // Node writes a byte for each character, so this puts UTF-8 on the wire.
  return sent.flatMap(([name, value]) => [name, Buffer.from(value).toString("latin1")]);
}

async function readBody(reply: IncomingMessage, url: URL, { limits, reserve, save }: SendOptions): Promise<Buffer> {
  // Of the transfer's codings, Node undoes only `chunked`.
  const codings = [
    reply.headers["content-encoding"],
    reply.headers["transfer-encoding"]?.replace(/chunked/i, ""),
  ].join();
  if (save && (reply.statusCode ?? 0) < 300) {
    await save(decompressed(reply, codings, SUBJECT), { url, headers: reply.headersDistinct });
    return Buffer.alloc(0);
  }
  const spool = new Spool();
  try {
    for await (const chunk of reply) {
      if (spool.length + chunk.length > limits.payloadBytes)
        throw new Error(overLimit(SUBJECT, "payloadBytes", limits));
      await spool.add(chunk);
    }
    const bytes = /\w/.test(codings) ? await expandedLength(spool, codings, limits) : spool.length;
    await reserve?.(bytes);
    return await decompress(await spool.read(), codings, SUBJECT, limits);
  } finally {
    await spool.close();
  }
}

/** Only expanding it tells. The result is dropped, since it may be long before there is room for it. */
function expandedLength(spool: Spool, codings: string, limits: Limits): Promise<number> {
  return expanding(async () => (await decompress(await spool.read(), codings, SUBJECT, limits)).length);
}

async function readResponse(reply: IncomingMessage, url: URL, options: SendOptions): Promise<HttpResponse> {
  const bytes = await readBody(reply, url, options);
  return {
    status: reply.statusCode ?? 0,
    reason: headerText(reply.statusMessage ?? ""),
    headers: Object.fromEntries(
      Object.entries(reply.headersDistinct).map(([name, values = []]) => [name, values.map(headerText)]),
    ),
    bytes,
    text: contentText(bytes, reply.headers["content-type"]),
  };
}
