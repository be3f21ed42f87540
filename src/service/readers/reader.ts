import { fork } from "node:child_process";
import { createRequire } from "node:module";
import { getHeapStatistics } from "node:v8";
import type { Order, Outcome } from "./messages.ts";

const MIB = 1024 * 1024;
const LOST = "The process that was reading this has ended. The read may need more memory than the server has.";

/** A process that carries out one order at a time. Unlike a thread, it can be ended inside a SQLite statement. */
export class Reader {
  readonly ended: Promise<void>;
  isUsable = true;
  private answer: (outcome: Outcome) => void = () => {};
  private readonly child = fork(createRequire(import.meta.url).resolve("#reader-process"), {
    execArgv: [`--max-old-space-size=${Math.floor(getHeapStatistics().heap_size_limit / MIB)}`],
    // A terminal's Ctrl-C is for the server, which first answers the requests that are under way.
    detached: true,
    stdio: "ignore",
    serialization: "advanced",
  });

  constructor() {
    this.child.on("message", (outcome: Outcome) => this.answer(outcome));
    this.ended = new Promise<string>((resolve) => {
      this.child.on("exit", () => resolve(LOST));
      this.child.on("error", ({ message }) => resolve(`Cannot start a process to read this: ${message}`));
    }).then((message) => {
      this.isUsable = false;
      this.answer({ refusal: { code: "unavailable", message } });
    });
  }

  carryOut(order: Order): Promise<Outcome> {
    return new Promise((resolve) => {
      this.answer = resolve;
      // If it cannot be sent, the process has ended, and that is the answer.
      if (this.child.connected) this.child.send(order, () => {});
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
