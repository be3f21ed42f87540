import { type JsonObject, parseJson, stringifyJson } from "../expressions/json.ts";
import type { Bus, Connection, Database, SqlParameter } from "./database.ts";
import { nameKey, SERVERS } from "./rows.ts";
import type { ServerRecord, SharedStore } from "./store.ts";

/** The rows of servers that died, and receipts that nobody uses, are deleted after this long. */
const FORGET_MS = 24 * 60 * 60 * 1000;

async function readServers(connection: Connection): Promise<ServerRecord[]> {
  const rows = await connection.query<{ id: string; seen_at: number; state: string }>(
    "SELECT id, seen_at, state FROM servers",
  );
  return rows.map((row) => ({ id: row.id, seenAt: row.seen_at, state: parseJson(row.state) as JsonObject }));
}

export class SqlSharedStore implements SharedStore {
  readonly isShared: boolean;
  readonly bus: Bus | undefined;

  constructor(protected readonly database: Database) {
    this.isShared = database.shared !== undefined;
    this.bus = database.shared?.bus;
  }

  protected query<Row>(sql: string, ...parameters: SqlParameter[]): Promise<Row[]> {
    return this.database.read((connection) => connection.query<Row>(sql, ...parameters));
  }

  async nowMs(): Promise<number> {
    const { shared } = this.database;
    const [row] = shared ? await this.query<{ now_ms: number }>(`SELECT ${shared.nowMs} AS now_ms`) : [];
    return Number(row?.now_ms ?? Date.now());
  }

  heartbeat({ id, seenAt, state }: ServerRecord): Promise<ServerRecord[]> {
    return this.database.read(async (connection) => {
      await connection.upsert(SERVERS, [[id, seenAt, stringifyJson(state)]]);
      const servers = await readServers(connection);
      if (servers.some((server) => server.seenAt < seenAt - FORGET_MS)) await this.forgetOld(connection);
      return servers;
    });
  }

  servers(): Promise<ServerRecord[]> {
    return this.database.read(readServers);
  }

  leave(server: string): Promise<void> {
    return this.database.read(async (connection) => {
      await connection.execute("DELETE FROM servers WHERE id = ?", server);
      await this.forgetOld(connection);
    });
  }

  /** By the database's clock: a server whose own runs ahead must not delete a receipt that is in use. */
  private async forgetOld(connection: Connection): Promise<void> {
    const longAgo = `${this.database.shared?.nowMs} - ${FORGET_MS}`;
    await connection.execute(`DELETE FROM servers WHERE seen_at < ${longAgo}`);
    await connection.execute(`DELETE FROM receipts WHERE used_at < ${longAgo}`);
  }

  async readyQueues(queues: string[]): Promise<string[]> {
    const rows = await this.query<{ queue: string }>(
      "SELECT DISTINCT queue FROM attempts WHERE queue IN (?) AND lane IS NOT NULL",
      queues.map(nameKey),
    );
    const ready = new Set(rows.map(({ queue }) => queue));
    return queues.filter((queue) => ready.has(nameKey(queue)));
  }
}
