import { type JsonObject, parseJson, stringifyJson } from "../expressions/json.ts";
import { type Bus, type Connection, type Database, relayed, type Table } from "./database.ts";
import { Health } from "./health.ts";
import { Reader } from "./reader.ts";

const SERVERS: Table = { name: "servers", key: ["id"], columns: ["seen_at", "state"] };
/** The rows of servers that died, and receipts that nobody uses, are deleted after this long. */
const FORGET_MS = 24 * 60 * 60 * 1000;

export interface ServerRecord {
  id: string;
  seenAt: number;
  state: JsonObject;
}

async function readServers(connection: Connection): Promise<ServerRecord[]> {
  const rows = await connection.query<{ id: string; seen_at: number; state: string }>(
    "SELECT id, seen_at, state FROM servers",
  );
  return rows.map((row) => ({ id: row.id, seenAt: row.seen_at, state: parseJson(row.state) as JsonObject }));
}

/** What a store needs so that several servers can use it. */
export class SharedStore extends Reader {
  readonly health: Health;
  readonly isShared: boolean;
  readonly bus: Bus | undefined;

  constructor(protected readonly database: Database) {
    // Each statement runs by itself, outside any transaction.
    super(relayed((send) => database.read(send)));
    this.health = new Health(database);
    this.isShared = database.shared !== undefined;
    this.bus = database.shared?.bus;
  }

  async nowMs(): Promise<number> {
    const { shared } = this.database;
    const [row] = shared ? await this.sql.query<{ now_ms: number }>(`SELECT ${shared.nowMs} AS now_ms`) : [];
    return Number(row?.now_ms ?? Date.now());
  }

  /** For a question about the database server itself. */
  ask(statement: string): Promise<unknown[]> {
    return this.sql.query(statement);
  }

  /** Records that a server is alive, and gives all those on record. */
  heartbeat({ id, seenAt, state }: ServerRecord): Promise<ServerRecord[]> {
    const beat = this.database.read(async (connection) => {
      await connection.upsert(SERVERS, [[id, seenAt, stringifyJson(state)]]);
      const servers = await readServers(connection);
      if (servers.some((server) => server.seenAt < seenAt - FORGET_MS)) await this.forgetOld(connection);
      return servers;
    });
    return this.health.watch(beat);
  }

  servers(): Promise<ServerRecord[]> {
    return readServers(this.sql);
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
}
