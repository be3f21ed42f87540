import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { type Json, parseJson } from "../../expressions/json.ts";

/** The JSON text that a reader has made. It counts against the room for answers until it is released. */
export class Printed {
  constructor(
    readonly body: Buffer | Readable,
    readonly bytes: number,
    readonly release: () => void,
  ) {}

  /** For a caller in this process. */
  async parse(): Promise<Json> {
    try {
      return parseJson(Buffer.isBuffer(this.body) ? this.body.toString() : await text(this.body));
    } finally {
      this.release();
    }
  }
}
