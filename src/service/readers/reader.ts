import { fork } from "node:child_process";
import { createRequire } from "node:module";
import { getHeapStatistics } from "node:v8";
import type { Order, Reply } from "./messages.ts";

const MIB = 1024 * 1024;
const LOST = "The process that was reading this has ended";

/** A process that carries out one order at a time. Unlike a thread, it can be ended inside a SQLite statement. */
export class Reader {
  readonly ended: Promise<void>;
  isUsable = true;
  /** It has been let past its share of the heap. */
  hasGrown = false;
  private onReply: (reply: Reply) => void = () => {};
  private lastReply: Reply | undefined;
  private readonly child = fork(createRequire(import.meta.url).resolve("#reader-process"), [String(process.pid)], {
    execArgv: [
      `--max-old-space-size=${Math.floor(getHeapStatistics().heap_size_limit / MIB)}`,
      "--heap-growing-percent=50",
    ],
    // A terminal's Ctrl-C is for the server, which first answers the requests that are under way.
    detached: true,
    stdio: "ignore",
    serialization: "advanced",
  });

  constructor() {
    this.child.on("message", (reply: Reply) => this.onReply(reply));
    this.ended = new Promise<string>((resolve) => {
      this.child.on("exit", (code, signal) =>
        resolve(signal ? `${LOST} by ${signal}. It may have run out of memory.` : `${LOST} with code ${code}.`),
      );
      this.child.on("error", ({ message }) => resolve(`Cannot start a process to read this: ${message}`));
    }).then((message) => {
      this.isUsable = false;
      this.lastReply = { refusal: { code: "unavailable", message } };
      this.onReply(this.lastReply);
    });
  }

  send(message: Order | "continue"): Promise<Reply> {
    return new Promise((resolve) => {
      this.onReply = resolve;
      if (this.lastReply) resolve(this.lastReply);
      // If it cannot be sent, the process is ending, and that is the reply.
      else if (this.child.connected) this.child.send(message, () => {});
    });
  }

  /** It has `graceMs` to stop its statements on a database server. */
  end(graceMs: number): void {
    this.isUsable = false;
    if (this.child.connected) this.child.disconnect();
    const timer = setTimeout(() => this.child.kill("SIGKILL"), graceMs);
    void this.ended.then(() => clearTimeout(timer));
  }
}
