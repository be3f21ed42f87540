import { setTimeout as sleep } from "node:timers/promises";
import { getHeapStatistics } from "node:v8";
import { shareOf } from "../../access/principal.ts";
import { MAX_TIMER_MS } from "../../expressions/duration.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Scan } from "../../store/database.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { Store } from "../../store/store.ts";
import { VERSION } from "../version.ts";
import { Printed } from "./held-answers.ts";
import type { Call, Order, ReaderSettings } from "./messages.ts";
import { Places } from "./places.ts";
import { Reader } from "./reader.ts";

const MIB = 1024 * 1024;
const IDLE_MS = 60_000;
/** A read that ends this soon after its caller has gone keeps its process. */
const LOOK_MS = 200;
const INTERRUPT_MS = 5000;
/** SQLite cannot empty its log during a read. Past these sizes a read waits for a moment without any other. */
const LOG_BYTES = { searches: 64 * MIB, others: 512 * MIB };
const QUICK_CHECKPOINT_BYTES = 16 * MIB;
const CHECKPOINT = { sql: "PRAGMA wal_checkpoint(PASSIVE)", parameters: [] };

/** Each kind has places of its own. `searches` are those that look through payloads. */
export type ReadKind = "counts" | "reads" | "searches" | "tests";

export interface Asking {
  kind: ReadKind;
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
  private readonly places = {
    counts: new Places(2),
    reads: new Places(2),
    searches: new Places(2),
    tests: new Places(2),
  };
  private readonly version = VERSION;
  private readonly heapShareBytes = Math.max(getHeapStatistics().heap_size_limit / 8, 96 * MIB);
  /** One reader at a time may pass its share of the heap, so that all of them fit in memory. */
  private readonly wholeHeap = new Places(1);
  private readonly all = new Set<Reader>();
  private readonly idle = new Map<Reader, { kind: ReadKind; timer: NodeJS.Timeout }>();
  private lastGrown: Reader | undefined;
  private underWay = 0;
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

  /** Has a reader make a call that stores nothing. */
  async ask({ caller: { isRevoked, ...caller }, ...call }: Call, asking: Asking): Promise<Printed> {
    const { clock, store, heapShareBytes, version } = this;
    const work = () => ({ ...call, caller, version, heapShareBytes, nowMs: clock.now(), dataKeys: store.keyring.keys });
    try {
      return await this.inTurn(shareOf(caller), asking, work);
    } catch (error) {
      if (!asking.changed || !(error instanceof Refusal)) throw error;
      const message = `The request was carried out, but the run ${asking.changed} cannot be shown. ${error.message}`;
      // Clients send a request again after a 503.
      throw new Refusal(error.code === "unavailable" ? "conflict" : error.code, message);
    }
  }

  /** Runs a statement that may read much. Without an asker, it is for the server's own work or for a write. */
  async scan<Row>({ sql, parameters, cost, runHere }: Scan<Row>, asker?: Asker): Promise<Row[]> {
    // A database server does the work itself, so a reader is of use only to end it early.
    const isHarmless = this.store.file?.isSmall() ?? !asker;
    if (!this.canRead || (isHarmless && cost !== "text")) return runHere();
    const kind = cost === "text" ? "searches" : cost === "list" && asker ? "reads" : "counts";
    const asking = { kind, isGone: asker?.isGone } as const;
    const rows = await this.inTurn(asker?.caller ?? "", asking, () => ({ sql, parameters })).catch((error) => {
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
    for (const reader of this.all) this.end(reader);
    await Promise.all(Array.from(this.all, ({ ended }) => ended));
  }

  private async inTurn(caller: string, asking: Asking, work: () => Order["work"]): Promise<Printed> {
    const { kind, isGone, changed, extraMs = 0 } = asking;
    const { limits } = this.settings;
    const stop = new AbortController();
    const refuse = (message: string): void => stop.abort(new Refusal("unavailable", message));
    const refuseLate = (subject: string, advice: string): NodeJS.Timeout =>
      setTimeout(
        () => refuse(`${overLimit(subject, "readMs", limits)}. ${advice}`),
        Math.min(limits.readMs + extraMs, MAX_TIMER_MS),
      );
    const looking = setInterval(() => isGone?.() && refuse("The caller has gone."), LOOK_MS);
    let deadline = changed ? undefined : refuseLate("The wait for other large reads", "Try again.");
    let leave: (() => void) | undefined;
    try {
      leave = await this.places[kind].take(caller, stop.signal);
      const logBytes = kind === "searches" ? LOG_BYTES.searches : LOG_BYTES.others;
      while ((await this.store.file?.trimLog(logBytes)) === false && this.underWay > 0) {
        await sleep(LOOK_MS);
        stop.signal.throwIfAborted();
      }
      clearTimeout(deadline);
      deadline = refuseLate("The time of this read", "Ask for less, such as one flow or a shorter period.");
      return await this.readThenCheckpoint(caller, kind, work(), stop.signal);
    } finally {
      leave?.();
      clearInterval(looking);
      clearTimeout(deadline);
    }
  }

  /** SQLite's log piles up behind a long statement, and the server's next commit would copy all of it to the file. */
  private async readThenCheckpoint(caller: string, kind: ReadKind, work: Order["work"], signal: AbortSignal) {
    let resume: (() => void) | undefined;
    const mayBeLong = kind === "searches" || "sql" in work;
    const timer = mayBeLong ? setTimeout(() => (resume = this.store.file?.pauseCheckpoints()), LOOK_MS) : undefined;
    this.underWay++;
    try {
      return await this.read(caller, kind, work, signal);
    } finally {
      clearTimeout(timer);
      // If it fails, the server does it after all.
      if (resume && (this.store.file?.logBytes() ?? 0) > QUICK_CHECKPOINT_BYTES)
        await this.read(caller, kind, CHECKPOINT, new AbortController().signal).then(
          (rows) => rows.release(),
          () => {},
        );
      resume?.();
      this.underWay--;
    }
  }

  private async read(caller: string, kind: ReadKind, work: Order["work"], signal: AbortSignal): Promise<Printed> {
    signal.throwIfAborted();
    const [reader, answer] = [this.take(kind), new Printed(caller)];
    const end = (): void => this.end(reader);
    signal.addEventListener("abort", end);
    let leaveHeap: (() => void) | undefined;
    let reply = await reader.send({ settings: this.settings, work });
    try {
      for (; ; reply = await reader.send("continue")) {
        signal.throwIfAborted();
        if ("fault" in reply) throw new Error(`A reader failed: ${reply.fault}`);
        if ("refusal" in reply)
          throw Object.assign(new Refusal(reply.refusal.code, reply.refusal.message), reply.refusal);
        if ("text" in reply) await answer.add(reply.text);
        else leaveHeap = await this.letGrow(reader, caller, signal);
        if (!reply.isWaiting) return answer;
      }
    } catch (error) {
      answer.release();
      throw error;
    } finally {
      signal.removeEventListener("abort", end);
      // The last to grow is kept for the next look at its large run.
      const isWanted = !reader.hasGrown || (reader === this.lastGrown && kind === "reads");
      if (reader.isUsable && isWanted && !("isWaiting" in reply && reply.isWaiting))
        this.idle.set(reader, { kind, timer: setTimeout(end, IDLE_MS) });
      else end();
      leaveHeap?.();
    }
  }

  private async letGrow(reader: Reader, caller: string, signal: AbortSignal): Promise<() => void> {
    const leave = await this.wholeHeap.take(caller, signal);
    if (this.lastGrown && this.idle.has(this.lastGrown)) this.end(this.lastGrown);
    this.lastGrown = reader;
    reader.hasGrown = true;
    return leave;
  }

  private take(kind: ReadKind): Reader {
    if (this.isClosed) throw new Refusal("unavailable", "The server is closing.");
    const free = [...this.idle].filter(([{ hasGrown }]) => !hasGrown || kind === "reads");
    // The last that served this kind is the likeliest to have the run or the code at hand.
    const [last] = free.findLast(([, served]) => served.kind === kind) ?? free.at(-1) ?? [];
    if (last) return this.leaveIdle(last);
    const reader = new Reader();
    this.all.add(reader);
    void reader.ended.then(() => this.all.delete(this.leaveIdle(reader)));
    return reader;
  }

  private leaveIdle(reader: Reader): Reader {
    clearTimeout(this.idle.get(reader)?.timer);
    this.idle.delete(reader);
    return reader;
  }

  private end(reader: Reader): void {
    this.leaveIdle(reader).end(this.store.isShared ? INTERRUPT_MS : 0);
  }
}
