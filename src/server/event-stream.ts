import type { ServerResponse } from "node:http";
import type { Printed } from "../service/readers/held-answers.ts";
import { eventText, type Viewer } from "../service/runs/picture/follow.ts";

/** How often it asks whether to go on, while there is nothing to write or the reader is behind. */
const CHECK_MS = 1000;
/** A comment this often tells the reader, and any proxy, that the connection lives. */
const BEAT_MS = 5000;

/** Server-sent events to one reader. It holds one event at a time, so a slow reader gets fewer and costs no more. */
export class EventStream implements Viewer {
  private wroteAt = 0;
  private stir = (): void => {};

  constructor(
    private readonly response: ServerResponse,
    private readonly mayGoOn: () => boolean,
  ) {
    response.writeHead(200, {
      "content-type": "text/event-stream; charset=utf-8",
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    });
    for (const event of ["drain", "close"]) response.on(event, () => this.stir());
  }

  get isOpen(): boolean {
    return !this.response.destroyed && this.mayGoOn();
  }

  send(data: unknown): Promise<void> {
    return this.pass(eventText(data));
  }

  async relay(events: Printed): Promise<void> {
    try {
      for await (const chunk of events.stream()) {
        if (!this.isOpen) return;
        await this.pass(chunk);
      }
    } finally {
      events.release();
    }
  }

  async waitFor(promise: Promise<unknown>): Promise<void> {
    let isSettled = false;
    const settle = (): void => {
      isSettled = true;
      this.stir();
    };
    promise.then(settle, settle);
    await this.waitUntil(() => isSettled);
  }

  /** What a slow reader has not taken is dropped, so that it cannot hold up a server that is closing. */
  end(): void {
    if (this.response.writableLength > 0) this.response.destroy();
    else this.response.end();
  }

  private async pass(text: string | Buffer): Promise<void> {
    if (this.isOpen) this.write(text);
    await this.waitUntil(() => !this.response.writableNeedDrain);
  }

  private async waitUntil(isDone: () => boolean): Promise<void> {
    while (!isDone() && this.isOpen) {
      if (performance.now() - this.wroteAt > BEAT_MS && !this.response.writableNeedDrain) this.write(":\n\n");
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, CHECK_MS);
        this.stir = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  }

  private write(text: string | Buffer): void {
    this.wroteAt = performance.now();
    this.response.write(text);
  }
}
