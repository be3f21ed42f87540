import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "./database.ts";
import { LockTimeout, PassingFault, StoreUnavailable } from "./faults.ts";

/** What fails is tried again each second, so a fault that lasts is never older than this. */
const FRESH_MS = 2000;
const PATIENCE_MS = 1000;
const TRIAL = { pipe: "health", bytes: 192 * 1024 };

/** Knows whether the store takes writes. A heartbeat cannot tell, since it needs no new room. */
export class Health {
  private failure: { error: StoreUnavailable; atMs: number } | undefined;
  private trial: Promise<void> | undefined;

  constructor(private readonly database: Database) {}

  /** Whether an error comes of a database that answers and takes no writes, so that reads may well work. */
  isRefusal(error: unknown): boolean {
    const last = this.failure?.error;
    return error instanceof StoreUnavailable && last instanceof PassingFault && last.fault === "refused";
  }

  watch<T>(write: Promise<T>): Promise<T> {
    return write.catch((error: unknown) => {
      // Only what the database caused has a cause.
      if (error instanceof StoreUnavailable && error.cause && !(error instanceof LockTimeout))
        this.failure = { error, atMs: performance.now() };
      throw error;
    });
  }

  /** Why writes fail, if they do. A server that a balancer has set aside gets none, so this tries one. */
  async trouble(): Promise<string | undefined> {
    const disk = this.database.diskTrouble?.();
    if (disk) return `The store's disk ${disk}`;
    if (this.failure && performance.now() - this.failure.atMs > FRESH_MS) {
      this.trial ??= this.tryWriting().finally(() => (this.trial = undefined));
      await Promise.race([this.trial, sleep(PATIENCE_MS, undefined, { ref: false })]);
    }
    return this.failure?.error.message;
  }

  private async tryWriting(): Promise<void> {
    const { database, failure } = this;
    const { pipe, bytes } = TRIAL;
    const insert = "INSERT INTO pieces (pipe, n, body) VALUES (?, ?, ?)";
    // Random, so that it cannot be compressed. Each of several servers has a row of its own.
    const body = randomBytes(bytes);
    try {
      await this.watch(database.read((sql) => sql.execute(insert, pipe, body.readUInt32BE(), body.toString("base64"))));
      await this.watch(database.read((sql) => sql.execute("DELETE FROM pieces WHERE pipe = ?", pipe)));
      if (this.failure === failure) this.failure = undefined;
    } catch {
      // The failure stands.
    }
  }
}
