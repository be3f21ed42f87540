import { once } from "node:events";
import { connect as connectTcp, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { DynamicBuffer, protocolAPIsById, Reader, ResponseError, saslHandshakeV1, Writer } from "@platformatic/kafka";
import { whileConnecting } from "../../../store/drivers/dialing.ts";
import type { Guard } from "../../guard.ts";
import { socketProblem } from "../socket-error.ts";
import { type BrokerUrl, type Host, socketOptions } from "../url.ts";
import { apiVersionsV0, type Versions } from "./versions.ts";

const CONNECT_MS = 5000;
const SILENCE_MS = 10_000;
/** What a broker takes in one request unless it is told otherwise, so no batch is larger. */
const MAX_RESPONSE_BYTES = 100 * 2 ** 20;

/** One version of one request, as the library encodes it. */
export interface Api<Request extends unknown[], Response> {
  api: { key: number; version: number };
  createRequest(...request: Request): Writer;
  parseResponse(correlationId: number, key: number, version: number, reader: Reader): Response;
}

/** The name that Kafka's protocol has for an error of the broker's. */
export function errorName(error: unknown): string | undefined {
  return error instanceof ResponseError ? error.errors[0]?.apiId : undefined;
}

/** Requests to one broker. The library's own connection has no deadline or bound, and dials whatever it is told of. */
export class Connection {
  /** A broker may limit how long a login lasts. */
  usableUntilMs = Number.POSITIVE_INFINITY;
  /** A broker answers in order. */
  private readonly waiting: { id: number; resolve(reader: Reader): void; reject(error: Error): void }[] = [];
  private readonly received = new DynamicBuffer();
  private versions?: Versions;
  private lastId = 0;
  private silence?: NodeJS.Timeout;
  private failure?: Error;

  /** It lasts until `closed` fires. */
  static async open(url: BrokerUrl, host: Host, guard: Guard | undefined, closed: AbortSignal): Promise<Connection> {
    const [name, dialing] = [`Kafka at ${host.host}:${host.port}`, { timeoutMs: CONNECT_MS, signal: closed }];
    let socket: Socket | undefined;
    try {
      const options = await whileConnecting(socketOptions(url, host, guard), dialing);
      socket = url.isSecure ? connectTls(options) : connectTcp(options);
      await whileConnecting(once(socket, url.isSecure ? "secureConnect" : "connect"), dialing);
      closed.throwIfAborted();
      guard?.checkConnected(socket);
    } catch (error) {
      socket?.destroy();
      throw new Error(`Cannot connect to ${name}: ${socketProblem(error)}`);
    }
    const connection = new Connection(socket.setNoDelay(), name, closed);
    connection.versions = await connection.ask(apiVersionsV0);
    return connection;
  }

  private constructor(
    private readonly socket: Socket,
    private readonly name: string,
    closed: AbortSignal,
  ) {
    const close = (): void => this.close();
    closed.addEventListener("abort", close);
    socket.on("data", (chunk) => this.receive(chunk));
    socket.on("error", (error) => this.close(`was cut off: ${socketProblem(error)}`));
    socket.on("close", () => {
      closed.removeEventListener("abort", close);
      const hint = ". If it is running, check whether this port needs TLS (kafkas://) or a password";
      // A broker that wants a password still answers the first request, which asks for its versions.
      this.close(`closed the connection${this.lastId <= 2 ? hint : ""}`);
    });
  }

  get isUsable(): boolean {
    return !this.failure && Date.now() < this.usableUntilMs;
  }

  async ask<Request extends unknown[], Response>(api: Api<Request, Response>, ...request: Request): Promise<Response> {
    if (this.failure) throw this.failure;
    const { key, version } = api.api;
    this.checkServed(key, version);
    const [id, hasTags] = [++this.lastId, key !== saslHandshakeV1.api.key && key !== apiVersionsV0.api.key];
    const writer = Writer.create().appendInt16(key).appendInt16(version).appendInt32(id).appendString("baton", false);
    if (hasTags) writer.appendTaggedFields();
    this.socket.write(writer.appendFrom(api.createRequest(...request)).prependLength().buffer);
    this.silence ??= setTimeout(() => this.close(`gave no answer in ${SILENCE_MS / 1000} seconds`), SILENCE_MS);
    const reader = await new Promise<Reader>((resolve, reject) => this.waiting.push({ id, resolve, reject }));
    try {
      return api.parseResponse(id, key, version, reader.skip(hasTags ? 1 : 0));
    } catch (error) {
      // The library's own words name only the request.
      if (error instanceof ResponseError) error.message = `${this.name} refused: ${error.errors[0]?.message}`;
      throw error;
    }
  }

  close(reason = "was disconnected"): void {
    this.failure ??= new Error(`${this.name} ${reason}`);
    clearTimeout(this.silence);
    this.socket.destroy();
    for (const { reject } of this.waiting.splice(0)) reject(this.failure);
  }

  /** A broker would close the connection without a word. */
  private checkServed(key: number, version: number): void {
    const [lowest, highest] = this.versions?.get(key) ?? [0, -1];
    if (!this.versions || (lowest <= version && version <= highest)) return;
    const request = `version ${version} of the request ${protocolAPIsById[key]}`;
    throw new Error(`${this.name} does not serve ${request}. Baton speaks the protocol of Kafka 3.1 to 4`);
  }

  private receive(chunk: Buffer): void {
    this.silence?.refresh();
    this.received.append(chunk);
    while (this.received.length >= 8) {
      const [size, id] = [this.received.readInt32BE(0), this.received.readInt32BE(4)];
      if (id !== this.waiting[0]?.id || size < 4 || size > MAX_RESPONSE_BYTES)
        return void this.close("does not answer as Kafka does. Check the port, and whether it needs TLS (kafkas://)");
      if (this.received.length < 4 + size) return;
      this.waiting.shift()?.resolve(Reader.from(this.received.slice(0, 4 + size).subarray(8)));
      this.received.consume(4 + size);
    }
    if (this.waiting.length > 0) return;
    clearTimeout(this.silence);
    this.silence = undefined;
  }
}
