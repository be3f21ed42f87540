import type { IncomingMessage } from "node:http";
import type { FastifyInstance } from "fastify";
import type { Limits } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";
import { BODY_BUILT } from "../service/http-exchange.ts";
import { callerOf } from "./connections.ts";

/** Smaller ones are not counted: there can only be as many as there are connections. */
const SMALL_BYTES = 16 * 1024;
/** Up to this size a body has half as much room again, so that it does not wait for large ones. */
const MODEST_BYTES = 1024 * 1024;
/** Each that waits holds what the system had already read of it. */
const MAX_WAITING = 2000;
/** While others wait, an upload must bring this much between two checks. */
const [LEAST_BYTES, CHECK_MS] = [32 * 1024, 2000];

type Upload = {
  body: IncomingMessage;
  caller: { name: string; held: number; waiting: number; uploads: number };
  held: number;
  /** What it held at the last check, unless it has had to wait since. */
  checked?: number;
};

/** Counts bodies as they arrive, since declaring a length costs nothing, and stops reading those that find no room. */
class Account {
  private readonly callers = new Map<string, Upload["caller"]>();
  private readonly uploads = new Set<Upload>();
  private readonly waiting = new Set<Upload>();
  private held = 0;
  /** It may go past the budget, which could otherwise be full of halves that wait for each other. */
  private leader: Upload | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly budget: number,
    private readonly checkMs: number,
  ) {}

  isFull(name: string): boolean {
    return this.waiting.size >= MAX_WAITING || (this.callers.get(name)?.waiting ?? 0) >= MAX_WAITING / 2;
  }

  /** Gives the function that frees its room. */
  count(name: string, body: IncomingMessage): () => void {
    const caller = this.callers.get(name) ?? { name, held: 0, waiting: 0, uploads: 0 };
    this.callers.set(name, caller);
    caller.uploads++;
    const upload: Upload = { body, caller, held: 0 };
    this.uploads.add(upload);
    body.on("data", ({ length }: Buffer) => {
      if (!this.uploads.has(upload)) return;
      this.charge(upload, length);
      if (this.hasRoom(upload) || this.waiting.has(upload)) return;
      body.pause();
      upload.checked = undefined;
      this.waiting.add(upload);
      caller.waiting++;
      this.advance();
    });
    return () => {
      if (!this.uploads.delete(upload)) return;
      this.charge(upload, -upload.held);
      this.resume(upload);
      if (--caller.uploads === 0) this.callers.delete(name);
      if (this.leader === upload) this.leader = undefined;
      this.advance();
    };
  }

  private charge(upload: Upload, bytes: number): void {
    upload.held += bytes;
    upload.caller.held += bytes;
    this.held += bytes;
  }

  private hasRoom(upload: Upload): boolean {
    const room = upload.held <= MODEST_BYTES ? 1.5 * this.budget : this.budget;
    return (
      upload === this.leader || upload.held <= SMALL_BYTES || (this.held <= room && upload.caller.held <= room / 2)
    );
  }

  private resume(upload: Upload): void {
    if (!this.waiting.delete(upload)) return;
    upload.caller.waiting--;
    upload.body.resume();
  }

  private advance(): void {
    if (!this.leader)
      for (const upload of this.waiting)
        if (!this.leader || upload.caller.held < this.leader.caller.held) this.leader = upload;
    for (const upload of this.waiting) if (this.hasRoom(upload)) this.resume(upload);
    if (this.waiting.size > 0) this.timer ??= setTimeout(() => this.dropSlow(), this.checkMs).unref();
  }

  private dropSlow(): void {
    for (const upload of this.uploads) {
      const { body, held, checked } = upload;
      const isArriving = this.waiting.size > 0 && !this.waiting.has(upload) && !body.complete && held > SMALL_BYTES;
      upload.checked = isArriving ? held : undefined;
      // A body that is half read cannot be answered.
      if (isArriving && checked !== undefined && held - checked < LEAST_BYTES) body.socket.destroy();
    }
    this.timer = undefined;
    this.advance();
  }
}

/** Bounds the bytes of bodies that have arrived and are not yet parsed. One caller may fill half of the budget. */
export function boundUploads(app: FastifyInstance, limits: Limits, budget: number, checkMs = CHECK_MS): void {
  // Anyone can reach a public route, so what is sent there cannot use up the room of known callers.
  const [known, strangers] = [new Account(budget, checkMs), new Account(budget, checkMs)];

  // Fastify would hang up, and a known caller who is still sending would see a broken pipe in place of the answer.
  app.addHook("onError", (request, reply, error, done) => {
    if (error.statusCode === 413 && request.routeOptions.config.access !== "public") reply.removeHeader("connection");
    done();
  });

  app.addHook("preParsing", (request, reply, body, done) => {
    const declared = Number(request.headers["content-length"] ?? 0);
    const isChunked = request.headers["transfer-encoding"] !== undefined;
    if (!isChunked && declared < SMALL_BYTES) return done();
    const { config, bodyLimit } = request.routeOptions;
    if (config.isUpload) return done();
    if (request.is404 && !isChunked)
      return done(new Refusal("missing", `There is no route ${request.method} ${request.url}`));
    // One that is too large is refused for that, unread.
    if (declared > Math.max(limits.payloadBytes, bodyLimit)) return done();
    if (declared > bodyLimit) return done(new Refusal("invalid", `This route takes at most ${bodyLimit} bytes.`));

    const [account, caller] = [config.access === "public" || request.is404 ? strangers : known, callerOf(request)];
    if (account.isFull(caller))
      return done(new Refusal("unavailable", "The server has too many large requests under way. Try again."));
    // This lets Fastify begin to read first, so that counting takes no chunk from it.
    done();
    if (reply.raw.closed) return;
    if (request.is404) {
      let length = 0;
      body.on("data", (chunk: Buffer) => {
        length += chunk.length;
        if (length > SMALL_BYTES && !reply.raw.closed) reply.raw.destroy();
      });
      return;
    }
    const free = account.count(caller, request.raw);
    reply.raw.once("close", free).once(BODY_BUILT, free);
  });
}
