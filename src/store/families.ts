import { LINEAGE_END } from "../engine/lineage.ts";
import { hasEnded, type RunHead } from "../engine/run.ts";
import type { Connection, Table } from "./database.ts";

/** A row of `limits` that leads from a deleted run to the nearest stored one above it, and goes with that. */
const LINKS: Table = { name: "limits", key: ["name"], columns: ["state", "run_id"] };
const LINK = "above ";

/** A family's messages wait in a channel for each of these, so that none is behind a flood of another sort. */
export type Traffic = "cancels" | "cascades" | "starts" | "events";

export function channelOf(family: string, traffic: Traffic): string {
  return `${traffic} ${family}`;
}

/** Publications have a channel for each receiver instead. */
export const PUBLICATIONS = "publications";

export function carries(channel: string, traffic: Traffic | typeof PUBLICATIONS): boolean {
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
  namespace: string;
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
    const rows = await this.sql.query<{
      id: string;
      is_run: number;
      namespace: string;
      lineage: string;
      flow: string | null;
    }>(
      `SELECT id, 1 AS is_run, namespace, lineage, CASE WHEN parent IS NULL THEN flow END AS flow FROM runs WHERE family = ?
       UNION ALL SELECT id, 0, namespace, lineage, NULL FROM messages WHERE channel = ? AND lineage IS NOT NULL`,
      ...[family, channelOf(family, "starts")],
    );
    return rows.map(({ id, is_run, namespace, lineage, flow }) => ({
      id,
      namespace,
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

  /** For each of these deleted runs, the nearest stored run above it that is too deep to be in every lineage. */
  async links(ids: string[]): Promise<Map<string, string>> {
    const [sql, names] = ["SELECT name, run_id FROM limits WHERE name IN (?)", ids.map((id) => LINK + id)];
    const rows = await this.sql.query<{ name: string; run_id: string }>(sql, names);
    return new Map(rows.map(({ name, run_id }) => [name.slice(LINK.length), run_id]));
  }

  /** Keeps chains whole across runs that are to be deleted. Gives those that may go: `hold` could lock the run above. */
  async linkAcross(ids: string[], hold: (ids: string[]) => Promise<Map<string, unknown>>): Promise<string[]> {
    const deep = [...(await this.lineages(ids))].filter(([, lineage]) => lineage.length > LINEAGE_END);
    if (deep.length === 0) return ids;
    const starters = new Map(deep.map(([id, lineage]) => [id, lineage.at(-1) ?? ""]));
    // In this order, a starter that is deleted meanwhile is found in one of them.
    const [stored, links] = [await this.lineages([...starters.values()]), await this.links([...starters.values()])];
    const going = new Set(ids);
    const above = (id: string): string | undefined => {
      const starter = starters.get(id) ?? "";
      const next = stored.has(starter) ? starter : links.get(starter);
      return next && going.has(next) ? above(next) : next;
    };
    const targets = new Map([...starters.keys()].map((id) => [id, above(id)]));
    const held = await hold([...targets.values()].flatMap((target) => target ?? []));
    for (const [id, target] of targets) {
      if (target && !held.has(target)) going.delete(id);
      if (!target || !going.has(id)) continue;
      await this.sql.execute("UPDATE limits SET run_id = ? WHERE run_id = ? AND name LIKE ?", target, id, `${LINK}%`);
      await this.sql.upsert(LINKS, [[LINK + id, "true", target]]);
    }
    return [...going];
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
