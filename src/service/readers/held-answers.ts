// Answers that wait for their callers.

import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { type Json, parseJson } from "../../expressions/json.ts";
import { BUDGETS } from "../../runtime/budgets.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { Spool } from "../../tasks/spool.ts";

const MIB = 1024 * 1024;
const CALLER_BYTES = 4096 * MIB;
const ALL_BYTES = 2 * CALLER_BYTES;
/** A socket takes an answer of this size at once. */
export const SMALL_ANSWER_BYTES = 64 * 1024;

let ownBytes = 0;
const unsent = new Set<Printed>();

/** Counts an answer that the server has made itself. Returns what releases it. */
export function holdInMemory(bytes: number): () => void {
  ownBytes += bytes;
  return () => {
    ownBytes -= bytes;
  };
}

/** How much the server itself reads for one request. It shrinks once slow callers have used up the budget. */
export function readBudget(): number {
  return ownBytes < BUDGETS.answers ? MIB : SMALL_ANSWER_BYTES;
}

/** An answer's text. It waits outside the heap, so a slow caller holds neither that nor a reader. It must be released. */
export class Printed {
  private readonly spool = new Spool();
  private body: Readable | undefined;

  constructor(private readonly caller: string) {}

  get bytes(): number {
    return this.spool.length;
  }

  async add(piece: Buffer): Promise<void> {
    await this.spool.add(piece);
    const { fileError } = this.spool;
    if (fileError)
      throw new Refusal("unavailable", `Cannot keep a large answer in the temporary folder: ${fileError.message}`);
    if (this.bytes <= SMALL_ANSWER_BYTES) return;
    let [all, own] = [0, 0];
    for (const { caller, bytes } of unsent.add(this)) {
      all += bytes;
      if (caller === this.caller) own += bytes;
    }
    if (own > CALLER_BYTES || all > ALL_BYTES)
      throw new Refusal("unavailable", "The answers that wait to be sent are too large. Ask for less at a time.");
  }

  stream(): Readable {
    this.body = Readable.from(this.spool.pieces(), { objectMode: false });
    return this.body;
  }

  /** For a caller in this process. */
  async parse(): Promise<Json> {
    try {
      return parseJson(await text(this.stream()));
    } finally {
      this.release();
    }
  }

  release(): void {
    unsent.delete(this);
    this.body?.destroy();
    this.spool.close().catch(() => {});
  }
}
