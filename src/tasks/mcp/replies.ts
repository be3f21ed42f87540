import { createParser } from "eventsource-parser";
import { isObject, type JsonObject } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import { readJson, unlessSyntax } from "../../expressions/read-json.ts";
import type { Bytes } from "../../store/blobs/content.ts";
import type { SendOptions } from "../http/send.ts";
import { Spool } from "../spool.ts";

/** Where an event stream has got to, and how long its server wants a client to wait before it comes back. */
export type Position = { lastEventId?: string; retryMs?: number };

const SUBJECT = "the response";
const LARGE_BYTES = 64 * 1024;

/** Reads the replies of one session. Together they may be as large as one payload, so no stream is endless. */
export class Replies {
  private bytes = 0;
  private reserved: Promise<void> | undefined;

  constructor(private readonly options: Pick<SendOptions, "limits" | "reserve">) {}

  /** Numbers stay exact. Whatever is not a JSON map is passed over. */
  async *messages(body: Bytes, contentType = "", position: Position = {}): AsyncIterable<JsonObject> {
    const isStream = /^\s*text\/event-stream/i.test(contentType);
    const [decoder, texts] = [new TextDecoder("utf-8", { fatal: true }), [] as string[]];
    const events = createParser({
      onEvent({ id, event = "message", data }) {
        position.lastEventId = id ?? position.lastEventId;
        if (event === "message") texts.push(data);
      },
      onRetry(ms) {
        position.retryMs = ms;
      },
    });
    for await (const piece of this.pieces(body, isStream)) {
      const decoded = decoder.decode(piece, { stream: true });
      if (isStream) events.feed(decoded);
      else texts.push(decoded);
      for (const text of texts.splice(0)) {
        const json = await readJson(text, SUBJECT, this.options.limits).catch(unlessSyntax);
        yield* (Array.isArray(json) ? json : [json]).filter(isObject);
      }
    }
  }

  /** Room that was granted after the attempt had ended would never be given back. */
  async close(): Promise<void> {
    this.reserved ??= Promise.resolve();
    await this.reserved.catch(() => {});
  }

  /** A long line, or a whole body, stays out of the heap until it has ended and there is room for it. */
  private async *pieces(body: Bytes, isByLine: boolean): AsyncIterable<Buffer> {
    let spool = new Spool();
    try {
      for await (const chunk of body) {
        this.bytes += chunk.length;
        const { limits } = this.options;
        if (this.bytes > limits.payloadBytes) throw new Error(overLimit(SUBJECT, "payloadBytes", limits));
        await spool.add(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length));
        if (!isByLine || !(chunk.includes(0x0a) || chunk.includes(0x0d))) continue;
        yield await this.read(spool);
        await spool.close();
        spool = new Spool();
      }
      yield await this.read(spool);
    } finally {
      await spool.close();
    }
  }

  private async read(spool: Spool): Promise<Buffer> {
    if (spool.length > LARGE_BYTES) {
      this.reserved ??= this.options.reserve?.(spool.length);
      await this.reserved;
    }
    return spool.read();
  }
}
