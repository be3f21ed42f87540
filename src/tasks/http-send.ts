import type { Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import type { Duplex } from "node:stream";
import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { Client } from "undici";
import { type Limits, overLimit } from "../expressions/limits.ts";
import { connectGuarded, type Network, systemNetwork } from "./http-connection.ts";

type Header = [name: string, value: string];

export interface HttpRequest {
  url: string;
  method: string;
  headers: Header[];
  body?: Uint8Array;
}

export interface HttpResponse {
  status: number;
  reason: string;
  /** By lower-case name. */
  headers: Record<string, string[]>;
  text: string;
}

export interface SendOptions {
  limits: Limits;
  signal: AbortSignal;
  /** Without these two, only the signal ends a wait. */
  connectTimeoutMs?: number;
  /** The longest silence before or within the response. */
  readTimeoutMs?: number;
  network?: Network;
}

type Hop = Omit<HttpRequest, "url"> & { url: URL };

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
// Any other header may be a credential, as `X-Api-Key` is.
const CROSSES_ORIGINS = /^(accept(-.*)?|content-.*|user-agent|range)$/i;
const SET_BY_SENDER = /^(content-length|transfer-encoding)$/i;
const DECOMPRESSORS = new Map([
  ["gzip", promisify(unzip)],
  ["deflate", promisify(unzip)],
  ["br", promisify(brotliDecompress)],
]);

/** Sends a request once and follows its redirects. Errors name only the origin, as the rest of a URL may be secret. */
export async function sendHttp(request: HttpRequest, options: SendOptions): Promise<HttpResponse> {
  let hop: Hop = { ...request, url: parseUrl(request.url) };
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    try {
      const response = await exchange(hop, options);
      const location = redirectOf(response);
      if (location === undefined) return response;
      hop = follow(hop, response.status, parseUrl(location, hop.url));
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

function redirectOf({ status, headers }: HttpResponse): string | undefined {
  return REDIRECTS.includes(status) ? headers.location?.[0] : undefined;
}

function follow(hop: Hop, status: number, url: URL): Hop {
  const headers = hop.headers.filter(([name]) => url.origin === hop.url.origin || CROSSES_ORIGINS.test(name));
  const becomesGet = status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST";
  if (!becomesGet) return { ...hop, url, headers };
  return { url, method: "GET", headers: headers.filter(([name]) => !/^content-/i.test(name)) };
}

async function exchange(hop: Hop, options: SendOptions): Promise<HttpResponse> {
  const { signal, limits, readTimeoutMs = 0 } = options;
  // A connection serves one request: a kept one may be closed under the next, which could then not be sent again.
  const client = new Client(hop.url.origin, {
    headersTimeout: readTimeoutMs,
    bodyTimeout: readTimeoutMs,
    connect(_target, done) {
      connect(hop.url, options).then(
        (socket) => done(null, socket as Socket),
        (error) => done(error, null),
      );
    },
  });
  try {
    const { url, method, body } = hop;
    const reply = await client.request({
      path: url.pathname + url.search,
      method,
      headers: wireHeaders(hop),
      body,
      signal,
    });
    const headers = Object.fromEntries(
      Object.entries(reply.headers).map(([name, value = []]) => [name, [value].flat()]),
    );
    const response = { status: reply.statusCode, reason: reply.statusText, headers, text: "" };
    if (redirectOf(response) !== undefined) {
      // undici reports a body that is dropped unread as an error.
      reply.body.on("error", () => {}).destroy();
      return response;
    }
    const bytes = await decompress(await readAll(reply.body, limits), headers["content-encoding"]?.[0], limits);
    return { ...response, text: decode(bytes, headers["content-type"]?.[0]) };
  } finally {
    await client.destroy();
  }
}

async function connect(url: URL, { signal, connectTimeoutMs, network = systemNetwork }: SendOptions): Promise<Duplex> {
  signal.throwIfAborted();
  const timeout = connectTimeoutMs ? AbortSignal.timeout(connectTimeoutMs) : undefined;
  try {
    return await connectGuarded(url, network, timeout ? AbortSignal.any([signal, timeout]) : signal);
  } catch (error) {
    throw timeout?.aborted ? new Error(`no connection within ${connectTimeoutMs} ms`) : error;
  }
}

function wireHeaders({ url, headers }: Hop): string[] {
  const sent = headers.filter(([name]) => !SET_BY_SENDER.test(name));
  if ((url.username || url.password) && !sent.some(([name]) => /^authorization$/i.test(name))) {
    const login = Buffer.from(percentDecode(`${url.username}:${url.password}`));
    sent.push(["authorization", `Basic ${login.toString("base64")}`]);
  }
  // undici writes a byte for each character, so this puts UTF-8 on the wire.
  return sent.flatMap(([name, value]) => [name, Buffer.from(value).toString("latin1")]);
}

function tooLarge(limits: Limits): Error {
  return new Error(overLimit("the response", "payloadBytes", limits));
}

async function readAll(body: AsyncIterable<Buffer>, limits: Limits): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > limits.payloadBytes) throw tooLarge(limits);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function decompress(bytes: Buffer, encoding: string | undefined, limits: Limits): Promise<Buffer> {
  const expand = DECOMPRESSORS.get(encoding?.toLowerCase() ?? "");
  if (!expand || bytes.length === 0) return bytes;
  return expand(bytes, { maxOutputLength: limits.payloadBytes }).catch((error) => {
    throw error.code === "ERR_BUFFER_TOO_LARGE" ? tooLarge(limits) : error;
  });
}

function decode(bytes: Buffer, contentType = ""): string {
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(contentType)?.[1]).decode(bytes);
  } catch {
    // The server named a charset that does not exist.
    return new TextDecoder().decode(bytes);
  }
}
