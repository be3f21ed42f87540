import { rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { overLimit } from "../../expressions/limits.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Scan } from "../../store/database.ts";
import { StoreUnavailable } from "../../store/faults.ts";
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
/** SQLite cannot empty its log during a read. Past these sizes a read waits for a moment without any other. */
const LOG_BYTES = { searches: 64 * 1024 * 1024, others: 512 * 1024 * 1024 };

/** Work in one lane never waits for work in another. `searches` is for those that look through payloads. */
export type LaneName = "counts" | "reads" | "searches" | "tests";

export interface Asking {
  lane: LaneName;
  isGone?(): boolean;
  /** For work that has a time limit of its own. */
  extraMs?: number;
  /** The run that the request has already changed, which a refusal must then say. */
  changed?: string;
}

interface Asker {
  caller: string;
  isGone?(): boolean;
  charge(bytes: number): void;
}

/** The processes that do large reads for a server. They start on first use, and end when they are idle. */
export class Readers {
  private readonly lanes = {
    counts: new Lane(2),
    reads: new Lane(2),
    searches: new Lane(2),
    tests: new Lane(2),
  };
  private readonly answers = new HeldAnswers();
  private readonly all = new Set<Reader>();
  private readonly idle: { reader: Reader; lane: LaneName; timer: NodeJS.Timeout }[] = [];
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
  async ask({ caller: { isRevoked, ...caller }, ...call }: Call, asking: Asking): Promise<Printed> {
    const work = () => ({ ...call, caller, nowMs: this.clock.now(), dataKeys: this.store.keyring.keys });
    try {
      return await this.carryOut(caller.name, asking, work);
    } catch (error) {
      if (!asking.changed || !(error instanceof Refusal)) throw error;
      const message = `The request was carried out, but the run ${asking.changed} cannot be shown. ${error.message}`;
      throw new Refusal(error.code, message);
    }
  }

  /** Runs a statement that may read much. Without an asker, it is for the server's own work or for a write. */
  async scan<Row>({ sql, parameters, cost, runHere }: Scan<Row>, asker?: Asker): Promise<Row[]> {
    // A database server does the work itself, so a reader is of use only to end it early.
    const isHarmless = this.store.file?.isSmall() ?? !asker;
    if (!this.canRead || (isHarmless && cost !== "text")) return runHere();
    const lane = cost === "text" ? "searches" : cost === "list" && asker ? "reads" : "counts";
    const asking = { lane, isGone: asker?.isGone } as const;
    const rows = await this.carryOut(asker?.caller ?? "", asking, () => ({ sql, parameters })).catch((error) => {
      // The server's own work takes a refusal for final, and this for a reason to try again.
      throw !asker && error instanceof Refusal ? new StoreUnavailable(error.message) : error;
    });
    try {
      asker?.charge(rows.bytes);
      return (await rows.parse()) as Row[];
    } finally {
      rows.release();
    }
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
        const logBytes = lane === "searches" ? LOG_BYTES.searches : LOG_BYTES.others;
        while ((await this.store.file?.trimLog(logBytes)) === false && this.all.size > this.idle.length) {
          await sleep(LOOK_MS);
          stop.signal.throwIfAborted();
        }
        clearTimeout(deadline);
        deadline = refuseLate("The time of this read", "Ask for less, such as one flow or a shorter period.");
        return this.useReader(caller, lane, work(), stop.signal);
      });
    } finally {
      clearInterval(looking);
      clearTimeout(deadline);
    }
  }

  private async useReader(caller: string, lane: LaneName, work: Order["work"], signal: AbortSignal): Promise<Printed> {
    signal.throwIfAborted();
    const reader = this.take(lane);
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
      if (reader.isUsable) this.idle.push({ reader, lane, timer: setTimeout(() => this.end(reader), IDLE_MS) });
    }
  }

  private take(lane: LaneName): Reader {
    if (this.isClosed) throw new Refusal("unavailable", "The server is closing.");
    // The last that served this lane is the likeliest to have the run or the code at hand.
    const usable = this.idle.filter(({ reader }) => reader.isUsable);
    const last = usable.findLast((one) => one.lane === lane) ?? usable.at(-1);
    if (last) return this.leaveIdle(last.reader);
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
