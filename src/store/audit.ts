import { randomBytes } from "node:crypto";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { type Connection, type Table, whereGiven } from "./database.ts";
import { likeInAnyCase, literally } from "./letter-case.ts";
import { decode, encode, nameKey } from "./rows.ts";

const AUDIT: Table = {
  name: "audit",
  key: ["id"],
  columns: ["namespace", "actor", "action", "target", "run_id", "entry"],
};

/** Something that someone did. It is stored in the transaction that does it. */
export interface AuditEntry {
  /** Default: that of the view which writes it, or else `default`. */
  namespace?: string;
  by: string;
  /** `MCP` if it came through that. */
  via?: string;
  /** A noun and a verb, as in `run.cancel`. */
  action: string;
  /** The name of the flow, key or whatever it was done to. */
  target: string;
  run?: string;
  detail?: string;
}

export interface StoredAuditEntry extends AuditEntry {
  /** Sorts by time. */
  id: string;
  at: number;
}

export interface AuditFilter extends Partial<Omit<AuditEntry, "detail" | "namespace" | "via">> {
  sinceMs?: number;
  /** Only entries with a smaller id, which is the next page. */
  before?: string;
}

const PROCESS_MARK = randomBytes(4).toString("hex");
let count = 0;

function idsFrom(atMs: number): string {
  return Math.max(0, atMs).toString(16).padStart(12, "0");
}

/** Case is ignored. An `action` without a verb finds every verb. */
function whereFits(
  { by, action, target, run, sinceMs = 0, before }: AuditFilter,
  namespace?: string,
): ReturnType<typeof whereGiven> {
  const like = (column: string, name: string | undefined, rest = ""): Record<string, string> =>
    name === undefined ? {} : Object.fromEntries([likeInAnyCase(column, literally(nameKey(name)) + rest)]);
  return whereGiven({
    "namespace = ?": namespace,
    "id >= ?": idsFrom(sinceMs),
    "id < ?": before && nameKey(before),
    "run_id = ?": run && nameKey(run),
    ...like("actor", by),
    ...like("action", action, action?.includes(".") ? "" : ".%"),
    ...like("target", target),
  });
}

export class AuditLog {
  constructor(
    private readonly sql: Connection,
    private readonly namespace?: string,
  ) {}

  write(auditEntries: AuditEntry[], at: number): Promise<void> {
    const rows = auditEntries.map(({ namespace = this.namespace ?? DEFAULT_NAMESPACE, ...auditEntry }) => {
      const id = idsFrom(at) + (count++).toString(16).padStart(10, "0") + PROCESS_MARK;
      return [
        id,
        namespace,
        nameKey(auditEntry.by),
        auditEntry.action,
        nameKey(auditEntry.target),
        auditEntry.run ?? null,
        encode("audit", { at, ...auditEntry }),
      ];
    });
    return this.sql.upsert(AUDIT, rows, true);
  }

  async count(filter: AuditFilter): Promise<number> {
    const [where, values] = whereFits(filter, this.namespace);
    const [row] = await this.sql.query<{ total: number }>(`SELECT COUNT(*) AS total FROM audit ${where}`, ...values);
    return Number(row?.total);
  }

  /** Newest first. */
  async read({ limit, ...filter }: AuditFilter & { limit: number }): Promise<StoredAuditEntry[]> {
    const [where, values] = whereFits(filter, this.namespace);
    const rows = await this.sql.query<{ id: string; entry: string }>(
      `SELECT id, entry FROM audit ${where} ORDER BY id DESC LIMIT ?`,
      ...values,
      limit,
    );
    return rows.map(({ id, entry }) => ({ id, ...decode<Omit<StoredAuditEntry, "id">>("audit", entry) }));
  }

  /** What was done to these runs stays, without the reasons and notes. The condition is that of an index. */
  async dropDetails(runs: string[]): Promise<void> {
    const sql = "SELECT id, entry FROM audit WHERE run_id IN (?) AND NULLIF(action, 'run.start') IS NOT NULL";
    for (const { id, entry } of await this.sql.query<{ id: string; entry: string }>(sql, runs)) {
      const { detail, ...rest } = decode<AuditEntry>("audit", entry);
      if (detail !== undefined && rest.action !== "run.erase")
        await this.sql.execute("UPDATE audit SET entry = ? WHERE id = ?", encode("audit", rest), id);
    }
  }

  /** Deletes the oldest entries, and gives how many. */
  async deleteBefore(atMs: number, limit: number): Promise<number> {
    const old = await this.sql.query<{ id: string }>(
      "SELECT id FROM audit WHERE id < ? ORDER BY id LIMIT ?",
      idsFrom(atMs),
      limit,
    );
    const last = old.at(-1);
    if (last) await this.sql.execute("DELETE FROM audit WHERE id <= ?", last.id);
    return old.length;
  }
}
