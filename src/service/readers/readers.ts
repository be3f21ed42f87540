import { rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { overLimit } from "../../expressions/limits.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Store } from "../../store/store.ts";
import { HeldAnswers } from "./held-answers.ts";
import { Lane } from "./lane.ts";
import type { Call, Order, ReaderSettings } from "./messages.ts";
import type { Printed } from "./printed.ts";
import { Reader } from "./reader.ts";

const IDLE_MS = 60_000;
/** A read that ends this soon after its caller has gone keeps its process. */
const LOOK_MS = 200;
const INTERRUPT_MS = 5000;

/** Work in one lane never waits for work in another. `searches` is for all that may take long, and `reads` for the rest. */
export type LaneName = "counts" | "reads" | "searches" | "checks";

interface Asking {
  lane: LaneName;
  isGone?(): boolean;
  /** For work that has a time limit of its own. */
  extraMs?: number;
}

/** The processes that do large reads for a server. They start on first use, and end when they are idle. */
export class Readers {
  private readonly lanes = { counts: new Lane(1), reads: new Lane(2), searches: new Lane(2), checks: new Lane(2) };
  private readonly answers = new HeldAnswers();
  private readonly all = new Set<Reader>();
  /** The last to be used is the next, since it has the most in its caches. */
  private readonly idle: { reader: Reader; timer: NodeJS.Timeout }[] = [];
  private isClosed = false;

  constructor(
    private readonly settings: ReaderSettings,
    private readonly store: Store,
    private readonly clock: Clock,
  ) {}

  /** False while the store lets no other process in. */
  get canRead(): boolean {
    return this.store.file?.isExclusive() !== true;
  }

  /** Has a reader make a call that stores nothing. The answer must be sent, parsed or released. */
  ask({ name, caller: { isRevoked, ...caller }, input }: Call, asking: Asking): Promise<Printed> {
    const state = () => ({ nowMs: this.clock.now(), dataKeys: this.store.keyring.keys });
    return this.carryOut(caller.name, asking, () => ({ name, caller, input, ...state() }));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const { timer } of this.idle.splice(0)) clearTimeout(timer);
    for (const reader of this.all) this.end(reader);
    await Promise.all(Array.from(this.all, ({ ended }) => ended));
  }

  private async carryOut(caller: string, asking: Asking, work: () => Order["work"]): Promise<Printed> {
    const { lane, isGone, extraMs = 0 } = asking;
    const { limits } = this.settings;
    const stop = new AbortController();
    const refuse = (message: string): void => stop.abort(new Refusal("unavailable", message));
    const refuseLate = (subject: string, advice: string): NodeJS.Timeout =>
      setTimeout(
        () => refuse(`${overLimit(subject, "readMs", limits)}. ${advice}`),
        Math.min(limits.readMs + extraMs, 2 ** 31 - 1),
      );
    const looking = setInterval(() => isGone?.() && refuse("The caller has gone."), LOOK_MS);
    let deadline = refuseLate("The wait for other large reads", "Try again.");
    try {
      return await this.lanes[lane].inTurn(caller, stop.signal, async () => {
        // SQLite cannot empty its log during a read, so searches that always overlapped would let it grow for ever.
        while (!(await this.trimLog()) && lane === "searches" && this.all.size > this.idle.length) {
          await sleep(LOOK_MS);
          stop.signal.throwIfAborted();
        }
        clearTimeout(deadline);
        deadline = refuseLate("The time of this read", "Ask for less, such as one flow or a shorter period.");
        return this.useReader(caller, work(), stop.signal);
      });
    } finally {
      clearInterval(looking);
      clearTimeout(deadline);
    }
  }

  private async trimLog(): Promise<boolean> {
    return (await this.store.file?.trimLog()) ?? true;
  }

  private async useReader(caller: string, work: Order["work"], signal: AbortSignal): Promise<Printed> {
    signal.throwIfAborted();
    const reader = this.take();
    const room = this.answers.roomFor(caller);
    signal.addEventListener("abort", () => this.end(reader));
    const outcome = await reader.carryOut({ settings: this.settings, work, room });
    try {
      signal.throwIfAborted();
      if ("fault" in outcome) throw new Error(`A reader failed: ${outcome.fault}`);
      if ("bytes" in outcome) return await this.answers.hold(caller, outcome, room.file);
      throw Object.assign(new Refusal(outcome.refusal.code, outcome.refusal.message), outcome.refusal);
    } finally {
      if (!("body" in outcome)) await rm(room.file, { force: true }).catch(() => {});
      if (reader.isUsable) this.idle.push({ reader, timer: setTimeout(() => this.end(reader), IDLE_MS) });
    }
  }

  private take(): Reader {
    if (this.isClosed) throw new Refusal("unavailable", "The server is closing.");
    const last = this.idle.findLast(({ reader }) => reader.isUsable)?.reader;
    if (last) return this.leaveIdle(last);
    const reader = new Reader();
    this.all.add(reader);
    void reader.ended.then(() => this.all.delete(this.leaveIdle(reader)));
    return reader;
  }

  private leaveIdle(reader: Reader): Reader {
    const at = this.idle.findIndex((one) => one.reader === reader);
    if (at >= 0) clearTimeout(this.idle.splice(at, 1)[0]?.timer);
    return reader;
  }

  private end(reader: Reader): void {
    reader.end(this.store.isShared ? INTERRUPT_MS : 0);
  }
}
