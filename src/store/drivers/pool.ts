import type { Socket } from "node:net";
import type { Connection } from "../database.ts";
import { PassingFault } from "../faults.ts";
import { oneByOne, type Send } from "./pipeline.ts";

const SIZE = 6;
export const CONNECT_TIMEOUT_MS = 5000;
/** The database ends a session whose client has been silent for this long in a transaction, which frees its rows. */
export const DEAD_CLIENT_SECONDS = 10;

// Time is counted in ticks of a second, so that a pause of this process is not taken for the database's silence.
const TICK_MS = 1000;
/** MySQL's limit on a silent client also holds outside a transaction. */
const IDLE_TICKS = DEAD_CLIENT_SECONDS - 3;
const ASK_TICKS = 2;
const DEAD_TICKS = 5;
const STATEMENT_TICKS = 60;
/** A large statement gets longer, since nothing shows how much of it has arrived. */
const SLOWEST_BYTES_PER_TICK = 256 * 1024;

/** One connection to a database server. Its statements throw a `PassingFault`, unless they are refused for their data. */
export interface Link {
  readonly socket: Socket;
  send: Send;
  /** Gives the name that the database lists this session under. */
  setUp(): Promise<string>;
  /** The names of the sessions whose statement the database is working on. */
  listWorking(): Promise<string[]>;
  /** Stops its statement, over another connection. */
  interrupt(): Promise<void>;
  close(): void;
}

export interface Session extends Connection {
  send: Send;
  /** It has been used before, so it may lead to a server that has since stepped down. */
  readonly isReused: boolean;
  /** Lets its statements take any time, while the database is seen to work on them. */
  liftTimeLimit(): void;
  /** Only the first call counts. */
  release(isBroken: boolean): void;
}

interface Entry {
  link: Link;
  name?: string;
  /** Since its statement was sent, or since it became idle. */
  ticks: number;
  maxTicks: number;
  /** Since the last sign that its statement is getting somewhere. */
  silentTicks: number;
  bytesRead: number;
  bytesWritten: number;
}

/**
 * Lends connections, and ends those that have died. TCP would take a quarter of an hour over unanswered data, and behind
 * a proxy would never know. So when a statement is slow, the database is asked over a new connection whether it has it.
 */
export class Pool {
  statementTicks = STATEMENT_TICKS;
  private idle: Entry[] = [];
  private lent = 0;
  private readonly waiting = new Set<() => void>();
  /** The connections that wait for an answer, each with what fails its statement. */
  private readonly pending = new Map<Entry, (error: unknown) => void>();
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private question: { hasBeenAnswered: boolean; isOpen: boolean } | undefined;
  private closing: Promise<void> | undefined;
  private onAllBack: (() => void) | undefined;

  constructor(private readonly connect: () => Promise<Link>) {}

  async take(): Promise<Session> {
    if (this.closing) throw new PassingFault("down", new Error("The store is closed"));
    if (this.lent < SIZE) this.lent++;
    else await this.turn();
    this.idle = this.idle.filter(({ link }) => !link.socket.destroyed);
    const known = this.idle.pop();
    const entry =
      known ??
      (await this.open().catch((error: unknown) => {
        this.passTurn();
        throw error;
      }));
    entry.maxTicks = this.statementTicks;
    let isReleased = false;
    const send: Send = (statements) => this.watch(entry, (link) => link.send(statements));
    return {
      isReused: known !== undefined,
      send,
      ...oneByOne(send),
      liftTimeLimit: () => (entry.maxTicks = Number.POSITIVE_INFINITY),
      release: (isBroken) => {
        if (isReleased) return;
        isReleased = true;
        entry.ticks = 0;
        this.idle.push(entry);
        // What broke one has most likely broken the others, and each would take as long to show it.
        if (isBroken) this.dropIdle();
        this.passTurn();
      },
    };
  }

  /** Stops the statements that are running. It closes first, so that none is tried again. */
  async interrupt(): Promise<void> {
    void this.close();
    await Promise.allSettled(Array.from(this.pending.keys(), ({ link }) => link.interrupt()));
  }

  /** Waits for the connections that are lent. */
  close(): Promise<void> {
    this.closing ??= (async () => {
      if (this.lent > 0) await new Promise<void>((resolve) => (this.onAllBack = resolve));
      clearInterval(this.timer);
      this.dropIdle();
    })();
    return this.closing;
  }

  private turn(): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.waiting.delete(go);
        reject(new PassingFault("down", new Error("All connections to it are busy")));
      }, CONNECT_TIMEOUT_MS);
      const go = (): void => {
        clearTimeout(timer);
        this.waiting.delete(go);
        resolve();
      };
      this.waiting.add(go);
    });
  }

  private passTurn(): void {
    const [next] = this.waiting;
    if (next) next();
    else if (--this.lent === 0) this.onAllBack?.();
  }

  private async open(): Promise<Entry> {
    const entry = entryOf(await this.connect().catch((error) => Promise.reject(new PassingFault("down", error))));
    try {
      entry.name = await this.watch(entry, (link) => link.setUp());
      return entry;
    } catch (error) {
      entry.link.close();
      throw error;
    }
  }

  private dropIdle(): void {
    for (const { link } of this.idle.splice(0)) link.close();
  }

  private watch<T>(entry: Entry, send: (link: Link) => Promise<T>): Promise<T> {
    const { bytesRead, bytesWritten } = entry.link.socket;
    Object.assign(entry, { ticks: 0, silentTicks: 0, bytesRead, bytesWritten });
    return new Promise<T>((resolve, reject) => {
      this.pending.set(entry, reject);
      send(entry.link).then(resolve, reject);
    }).finally(() => this.pending.delete(entry));
  }

  private tick(): void {
    for (const entry of this.idle) if (++entry.ticks > IDLE_TICKS) entry.link.close();
    let isAnyInDoubt = false;
    for (const [entry, fail] of this.pending) {
      const { bytesRead, bytesWritten } = entry.link.socket;
      if (bytesRead > entry.bytesRead) entry.silentTicks = 0;
      entry.silentTicks += 1 - Math.floor((bytesWritten - entry.bytesWritten) / SLOWEST_BYTES_PER_TICK);
      Object.assign(entry, { ticks: entry.ticks + 1, bytesRead, bytesWritten });
      const isDead = entry.silentTicks >= DEAD_TICKS;
      if (isDead || entry.ticks > entry.maxTicks) {
        // If the database answers on a new connection, this one alone has died.
        const fault = isDead && this.question?.hasBeenAnswered ? "lost" : "down";
        fail(new PassingFault(fault, new Error(`No answer in ${entry.ticks} seconds`)));
        entry.link.close();
      } else if (entry.silentTicks >= ASK_TICKS) isAnyInDoubt = true;
    }
    if (isAnyInDoubt && !this.question?.isOpen) void this.askWhoIsWorking();
  }

  private async askWhoIsWorking(): Promise<void> {
    const question = { hasBeenAnswered: false, isOpen: true };
    this.question = question;
    let link: Link | undefined;
    let isWorking: (name?: string) => boolean;
    try {
      link = await this.connect();
      const names = await this.watch(entryOf(link), (link) => link.listWorking());
      question.hasBeenAnswered = true;
      isWorking = (name) => name !== undefined && names.includes(name);
    } catch (error) {
      // A database with no connection to spare is alive, and can say no more.
      const isCrowded = /^(53300|ER_CON_COUNT_ERROR|ER_TOO_MANY_USER_CONNECTIONS|ER_USER_LIMIT_REACHED)$/;
      isWorking = () => isCrowded.test((error as NodeJS.ErrnoException).code ?? "");
    }
    link?.close();
    question.isOpen = false;
    for (const entry of this.pending.keys())
      if (isWorking(entry.name)) entry.silentTicks = Math.min(entry.silentTicks, 0);
  }
}

function entryOf(link: Link): Entry {
  return { link, ticks: 0, maxTicks: STATEMENT_TICKS, silentTicks: 0, bytesRead: 0, bytesWritten: 0 };
}
