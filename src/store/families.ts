import { hasEnded, type RunHead } from "../engine/run.ts";
import type { Connection } from "./database.ts";

/** A family's messages wait in a channel for each of these, so that none is behind a flood of another sort. */
export type Traffic = "cancels" | "cascades" | "starts" | "events";

export function channelOf(family: string, traffic: Traffic): string {
  return `${traffic} ${family}`;
}

export function carries(channel: string, traffic: Traffic): boolean {
  return channel.startsWith(`${traffic} `);
}

/** The family in which a run counts. One that is being canceled by force can start nothing more in it. */
export function goingIn({ lineage, status, stopping }: RunHead): string | undefined {
  return hasEnded(status) || stopping?.force ? undefined : lineage?.[0];
}

/** A run of a family that is going, or a message that may start one. */
export interface Member {
  id: string;
  isRun: boolean;
  lineage: string[];
  /** The flow of a run that has no caller waiting for it. */
  detachedFlow?: string;
}

export class Families {
  constructor(private readonly sql: Connection) {}

  /** The runs that are going, apart from the first one, and those that have been asked for. */
  async count(family: string): Promise<number> {
    const [row] = await this.sql.query<{ runs: number }>(
      `SELECT (SELECT COUNT(*) FROM runs WHERE family = ?)
       + (SELECT COUNT(*) FROM messages m WHERE channel = ?
          AND (SELECT family FROM runs r WHERE r.id = m.recipient) IS NULL) AS runs`,
      ...[family, channelOf(family, "starts")],
    );
    return Number(row?.runs ?? 0);
  }

  /** It is one statement, so that a call which becomes a run meanwhile is seen as one or the other. */
  async members(family: string): Promise<Member[]> {
    const rows = await this.sql.query<{ id: string; is_run: number; lineage: string; flow: string | null }>(
      `SELECT id, 1 AS is_run, lineage, CASE WHEN parent IS NULL THEN flow END AS flow FROM runs WHERE family = ?
       UNION ALL SELECT id, 0, lineage, NULL FROM messages WHERE channel = ? AND lineage IS NOT NULL`,
      ...[family, channelOf(family, "starts")],
    );
    return rows.map(({ id, is_run, lineage, flow }) => ({
      id,
      isRun: Number(is_run) === 1,
      lineage: lineage.split(" "),
      detachedFlow: flow ?? undefined,
    }));
  }

  /** Of those of the runs that exist. */
  async lineages(ids: string[]): Promise<Map<string, string[]>> {
    const sql = "SELECT id, lineage FROM runs WHERE id IN (?)";
    const rows = await this.sql.query<{ id: string; lineage: string | null }>(sql, ids);
    return new Map(rows.map(({ id, lineage }) => [id, lineage?.split(" ") ?? []]));
  }

  /** The lineage that a deleted run had, as far as what it left going tells. */
  async lineageOfDeleted(id: string): Promise<string[] | undefined> {
    const [row] = await this.sql.query<{ lineage: string }>(
      `SELECT lineage FROM runs WHERE family IS NOT NULL AND lineage LIKE ?
       UNION ALL SELECT lineage FROM messages WHERE lineage LIKE ? LIMIT 1`,
      ...[`%${id}%`, `%${id}%`],
    );
    const lineage = row?.lineage.split(" ") ?? [];
    return lineage.includes(id) ? lineage.slice(0, lineage.indexOf(id)) : undefined;
  }
}
