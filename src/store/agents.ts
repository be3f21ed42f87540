import type { Caller } from "../engine/run.ts";
import { type Connection, type Table, whereGiven } from "./database.ts";
import { namespaceOf, shows, splitName } from "./full-names.ts";
import { decode, encode, nameFor, priorityIn } from "./rows.ts";
import type { ExecutingAttempt, LogEntry } from "./run-records.ts";
import { Opener } from "./sealing.ts";

const AGENTS: Table = { name: "agents", key: ["name"], columns: ["presence"] };
const PAGE = 100;

/** When an agent was last heard from, and what it said of itself. */
export interface Presence {
  /** The agent's id. */
  name: string;
  seenAt: number;
  /** Tells apart two processes with one key. */
  instance: string;
  slots: number;
  host: string;
  /** Those that it can run commands as. */
  users?: string[];
  /** When it was last chosen for a group. */
  chosenAt?: number;
}

/** What servers share about the agents. Agents' queues and holders are those that begin with `@`. */
export class AgentRecords {
  constructor(
    private readonly sql: Connection,
    private readonly namespace?: string,
  ) {}

  note(presence: Presence): Promise<void> {
    return this.sql.upsert(AGENTS, [[presence.name, encode("presence", presence)]]);
  }

  forget(name: string): Promise<void> {
    return this.sql.execute("DELETE FROM agents WHERE name = ?", name);
  }

  /** Of one agent, or of all. */
  async presences(name?: string): Promise<Map<string, Presence>> {
    const [where, values] = whereGiven({ "name = ?": name });
    const rows = await this.sql.query<{ presence: string }>(`SELECT presence FROM agents ${where}`, ...values);
    return new Map(rows.map(({ presence }) => decode<Presence>("presence", presence)).map((each) => [each.name, each]));
  }

  /** The queues that have an attempt to claim. */
  async readyQueues(): Promise<string[]> {
    return [...(await this.topPriorities()).keys()];
  }

  /** Of each such queue. Each page begins at the next queue, so no backlog is read through. */
  async topPriorities(): Promise<Map<string, number>> {
    const text = `SELECT queue, turn FROM attempts WHERE queue > ? AND queue < 'A' AND turn IS NOT NULL
      ORDER BY queue, turn LIMIT ${PAGE}`;
    const queues = new Map<string, number>();
    for (let after: string | undefined = "?"; after !== undefined; ) {
      const rows: { queue: string; turn: string }[] = await this.sql.query(text, after);
      for (const { queue, turn } of rows) if (!queues.has(queue)) queues.set(queue, priorityIn(turn));
      after = rows[PAGE - 1]?.queue;
    }
    const all = Array.from(queues, ([key, priority]) => [nameFor(undefined, key), priority] as const);
    if (this.namespace === undefined) return new Map(all);
    const own = all.filter(([queue]) => shows(this.namespace, namespaceOf(queue)));
    return new Map(own.map(([queue, priority]) => [splitName(queue)[1], priority]));
  }

  /** The attempts that one holder has claimed, with the versions at which they and their runs last changed. */
  heldVersions(holder: string): Promise<(Caller & { version: number; runVersion: number })[]> {
    const text = `SELECT a.run_id AS run, a.seq AS attempt, a.version, r.version AS "runVersion"
      FROM attempts a JOIN runs r ON r.id = a.run_id WHERE a.server = ?`;
    return this.sql.query(text, holder);
  }

  /** The attempts that one holder has claimed, or that any agent has. */
  held(holder?: string): Promise<ExecutingAttempt[]> {
    const [where, ...values] = holder === undefined ? ["server >= '@' AND server < 'A'"] : ["server = ?", holder];
    const text = `SELECT run_id AS run, seq AS attempt, server FROM attempts WHERE ${where}`;
    return this.sql.query<ExecutingAttempt>(text, ...values);
  }

  /** Its text may be masked. */
  async lastLog(run: string, attempt: number): Promise<LogEntry | undefined> {
    const text = "SELECT entry FROM logs WHERE run_id = ? AND attempt = ? ORDER BY n DESC LIMIT 1";
    const [row] = await this.sql.query<{ entry: string }>(text, run, attempt);
    return row && new Opener().record<LogEntry>("log", row.entry);
  }
}
