import type pg from "pg";
import type { Bus } from "../../database.ts";
import { CONNECT_TIMEOUT_MS } from "../pool.ts";
import { connectToPostgres, hangUp, watchClient } from "./client.ts";
import type { PostgresSettings } from "./url.ts";

const CHANNEL = "baton";
const TICK_MS = 1000;
const DEAD_TICKS = 5;

/** On a connection of its own, since NOTIFY makes all commits that have one take turns. */
export class PostgresBus implements Bus {
  private readonly closing = new AbortController();
  private timer: NodeJS.Timeout | undefined;
  private client: pg.Client | undefined;
  private state: "off" | "connecting" | "listening" = "off";
  private silentTicks = 0;

  constructor(private readonly settings: PostgresSettings) {}

  listen(onNews: () => void): void {
    // A connection that only listens cannot tell its own death from a quiet time, so it keeps asking.
    const tick = (): void => {
      if (this.state === "off") void this.open(onNews);
      else if (this.client && ++this.silentTicks >= DEAD_TICKS) hangUp(this.client);
      else if (this.silentTicks === 1) void this.send("SELECT 1");
    };
    this.timer = setInterval(tick, TICK_MS);
    tick();
  }

  announce(): Promise<void> {
    return this.send(`NOTIFY ${CHANNEL}`);
  }

  close(): void {
    clearInterval(this.timer);
    this.closing.abort();
    if (this.client) hangUp(this.client);
  }

  private async send(sql: string): Promise<void> {
    const { client, state } = this;
    if (state !== "listening") return;
    await client?.query(sql).then(
      () => (this.silentTicks = 0),
      () => hangUp(client),
    );
  }

  private async open(onNews: () => void): Promise<void> {
    this.state = "connecting";
    const dialing = { timeoutMs: CONNECT_TIMEOUT_MS, signal: this.closing.signal };
    const client = await connectToPostgres(this.settings, dialing).catch(() => undefined);
    if (!client) {
      this.state = "off";
      return;
    }
    [this.client, this.silentTicks] = [client, 0];
    client.once("end", () => ([this.client, this.state] = [undefined, "off"]));
    try {
      this.closing.signal.throwIfAborted();
      await watchClient(client);
      const [{ id }] = (await client.query("SELECT pg_backend_pid() AS id")).rows;
      // What this server announces comes back on its own connection, and is no news.
      await client.on("notification", ({ processId }) => processId !== id && onNews()).query(`LISTEN ${CHANNEL}`);
    } catch {
      return hangUp(client);
    }
    [this.state, this.silentTicks] = ["listening", 0];
    // Whatever happened while nobody listened is news.
    onNews();
  }
}
