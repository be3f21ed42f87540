import { lineOf, priorityOf } from "../../../src/engine/lines.ts";
import { hasEnded } from "../../../src/engine/run.ts";
import { goingIn } from "../../../src/store/families.ts";
import { laneOf, lockStage, turnOf } from "../../../src/store/rows.ts";
import { Conflict } from "./database.ts";

const DUPLICATE = new Conflict("duplicate insert");
const MISTAKEN = new Conflict("wrong guess");

export const compare = (a, b) => (a < b ? -1 : Number(a > b));

/** What `pick` makes of each run's head (attempt 0) and of each attempt that an index could hold. */
export function scan(runs, pick) {
  const found = [];
  for (const { head, indexed } of runs.values()) {
    for (const item of indexed) {
      const picked = pick(item, head);
      if (picked) found.push(picked);
    }
  }
  return found;
}

export const callerOf = (item, head) => ({ run: head.id, attempt: item.seq ?? 0 });
export const queueOf = (item) => (item.status === "queued" ? (item.job?.executor ?? item.job?.queue) : undefined);

export function sortedCatalog(table) {
  return [...table.values()].sort(
    (a, b) => compare(a.kind, b.kind) || compare(a.name, b.name) || a.version - b.version,
  );
}

export function rateWakesIn(limits, limit) {
  const wakes = [...limits].flatMap(([name, state]) => (state?.wakeAt ? { name, wakeAt: state.wakeAt } : []));
  return wakes.sort((a, b) => a.wakeAt - b.wakeAt).slice(0, limit);
}

export function membersOf(family, runs, messages) {
  const going = Array.from(runs.values(), ({ head }) => head).filter((head) => goingIn(head) === family);
  const asked = [...messages.values()].filter(({ lineage }) => lineage?.[0] === family);
  return [...going, ...asked].map(({ id, lineage, body }) => ({ id, lineage, isRun: !body }));
}

function revisedRow(stored, { version, logCount, bytes, head: revision, attempts, forgotten, journal, logs }) {
  // Copies, so that a server which changed an object in place would not change the store with it.
  const head = { ...revision.after };
  const kept = new Map(stored?.attempts);
  for (const { after } of attempts) kept.set(after.seq, { attempt: { ...after }, version });
  for (const seq of forgotten) kept.delete(seq);
  const all = Array.from(kept.values(), ({ attempt }) => attempt);
  return {
    version,
    logCount,
    bytes: bytes ?? stored?.bytes ?? 1,
    head,
    attempts: kept,
    all,
    indexed: [head, ...all].filter((item) => !hasEnded(item.status) || item.wakeAt !== undefined || item.job?.server),
    journal: [...(stored?.journal ?? []), ...journal],
    logs: [...(stored?.logs ?? []), ...logs],
  };
}

/** Each method is a statement of its own: it sees what is committed by then, and what this transaction has written. */
export class ModelTransaction {
  /** The rows that it holds or waits for. */
  readonly rows = [];
  readonly written = new Map();
  waiting = undefined;
  isCutOff = false;
  private isMistaken = false;
  changes = [];
  nowMs = 0;

  constructor(database, link) {
    this.database = database;
    this.link = link;
    this.commitsBefore = database.commits;
    database.open.add(this);
  }

  in() {
    return this;
  }

  private table(name) {
    const [stored, own] = [this.database.tables[name], this.written.get(name)];
    return own ? new Map([...stored, ...own].filter(([key]) => !own.has(key) || own.get(key) !== undefined)) : stored;
  }

  private lock(table, key) {
    return this.database.lock(this, `${table} ${key}`);
  }

  private put(table, key, row) {
    this.written.set(table, (this.written.get(table) ?? new Map()).set(key, row));
  }

  private async write(table, rows) {
    await this.link.statement(this);
    for (const [key, row] of rows) {
      if (row === undefined && !this.table(table).has(key)) continue;
      await this.lock(table, key);
      this.put(table, key, row);
    }
  }

  async lockRuns(ids, whenHeld = "wait") {
    await this.link.statement(this);
    const versions = new Map();
    for (const id of ids.filter((wanted) => this.table("runs").has(wanted)).sort()) {
      if (whenHeld === "skip" && this.database.isHeldByOther(this, `runs ${id}`)) {
        this.link.count("row skipped");
        continue;
      }
      await this.lock("runs", id);
      const row = this.table("runs").get(id);
      if (row) versions.set(id, { version: row.version, bytes: row.bytes });
    }
    return versions;
  }

  /** As on a database server, the batch goes on, and hears of a wrong guess when it writes. */
  async expectRuns(stamps, whenHeld) {
    const found = await this.lockRuns([...stamps.keys()], whenHeld);
    this.isMistaken ||= [...stamps].some(([id, { version }]) => found.get(id)?.version !== version);
  }

  async findRuns(ids) {
    await this.link.statement(this);
    return ids.filter((id) => this.table("runs").has(id));
  }

  async goingRuns(ids) {
    await this.link.statement(this);
    return ids.filter((id) => this.table("runs").has(id) && this.table("runs").get(id).head.endedAt === undefined);
  }

  async readRunsSince(copies) {
    await this.link.statement(this);
    return [...copies].flatMap(([id, copy]) => newsOf(this.table("runs").get(id), copy) ?? []);
  }

  async peekQueue(queue, lane, limit) {
    await this.link.statement(this);
    const offer = (item, head) =>
      queueOf(item) === queue &&
      laneOf(item, head) === lane && {
        run: head.id,
        attempt: item.seq,
        lane,
        priority: priorityOf(item, head),
        queuedAt: item.queuedAt ?? item.updatedAt,
      };
    return scan(this.table("runs"), offer)
      .sort((a, b) => b.priority - a.priority || a.queuedAt - b.queuedAt)
      .slice(0, limit);
  }

  async readyQueues(queues) {
    await this.link.statement(this);
    const ready = scan(this.table("runs"), queueOf);
    return queues.filter((queue) => ready.includes(queue));
  }

  async peekTurns(queue, after, limit) {
    await this.link.statement(this);
    const offer = (item, head) =>
      queueOf(item) === queue &&
      laneOf(item, head) === "executor" &&
      turnOf(head, item) > after && {
        run: head.id,
        attempt: item.seq,
        turn: turnOf(head, item),
        lane: "executor",
        priority: 0,
        queuedAt: 0,
      };
    return scan(this.table("runs"), offer)
      .sort((a, b) => (a.turn < b.turn ? -1 : 1))
      .slice(0, limit);
  }

  async writeRuns(changes, nowMs) {
    if (this.isMistaken) throw MISTAKEN;
    if (changes.length === 0) return;
    await this.link.statement(this);
    for (const change of changes) {
      const { id } = change.head.after;
      await this.lock("runs", id);
      const stored = this.written.get("runs")?.get(id) ?? this.database.tables.runs.get(id);
      if (stored && change.version === 1) throw DUPLICATE;
      this.put("runs", id, revisedRow(stored, change));
      for (const message of change.messages) {
        if (message.to === null) throw new Error("A message needs a recipient");
        this.put("messages", message.id, message);
      }
    }
    this.changes = changes;
    this.nowMs = nowMs;
  }

  deleteRuns(ids) {
    return this.write(
      "runs",
      ids.map((id) => [id, undefined]),
    );
  }

  async lockLimits(names) {
    await this.link.statement(this);
    for (const name of names.toSorted()) await this.lock("limits", name);
    return new Map(names.map((name) => [name, this.table("limits").get(name) ?? null]));
  }

  /** Nothing in a simulation reads the audit. */
  readonly audit = { write: () => this.link.statement(this) };

  readonly families = {
    count: async (family) => {
      await this.link.statement(this);
      return membersOf(family, this.table("runs"), this.table("messages")).length;
    },
  };

  writeLimits(limits) {
    return this.write("limits", limits);
  }

  async peekLock(name, limit) {
    await this.link.statement(this);
    const asker = (item, head) =>
      lineOf(item)?.name === name && {
        priority: priorityOf(item, head),
        caller: callerOf(item, head),
        since: item === head ? head.createdAt : (item.queuedAt ?? item.updatedAt),
      };
    return scan(this.table("runs"), asker)
      .sort(
        (a, b) =>
          b.priority - a.priority ||
          a.since - b.since ||
          compare(a.caller.run, b.caller.run) ||
          a.caller.attempt - b.caller.attempt,
      )
      .slice(0, limit)
      .map(({ caller }) => caller);
  }

  async nextRateWakes(limit) {
    await this.link.statement(this);
    return rateWakesIn(this.table("limits"), limit);
  }

  /** Rows that have expired change nothing. */
  async deleteExpiredLimits() {
    return 0;
  }

  async countLockHolders(name) {
    await this.link.statement(this);
    return scan(this.table("runs"), (item) => item.lock?.name === name && lockStage(item) === "held").length;
  }

  async readInboxes(runs, limit) {
    await this.link.statement(this);
    const messages = [...this.table("messages").values()]
      .filter(({ to }) => runs.includes(to))
      .sort((a, b) => compare(a.to, b.to) || compare(a.id, b.id))
      .slice(0, limit);
    return { messages, unfinished: new Set(messages.length < limit ? [] : runs) };
  }

  async lockMessages(ids) {
    await this.link.statement(this);
    const stored = () => ids.filter((id) => this.table("messages").has(id)).sort();
    for (const id of stored()) await this.lock("messages", id);
    return stored();
  }

  deleteMessages(ids) {
    return this.write(
      "messages",
      ids.toSorted().map((id) => [id, undefined]),
    );
  }

  addDefinition(id, text) {
    return this.write("definitions", [[id, text]]);
  }

  /** Nothing deletes a definition here. */
  async holdDefinition() {}

  async definitionHold() {
    return Number.POSITIVE_INFINITY;
  }

  async definitionLength(id) {
    return (await this.readDefinition(id))?.length ?? 0;
  }

  async readDefinition(id) {
    await this.link.statement(this);
    return this.table("definitions").get(id);
  }

  async lockCatalog() {
    await this.lock("counters", "catalog");
    this.put("counters", "catalog", (await this.catalogRevision()) + 1);
    return this.catalogRevision();
  }

  async catalogRevision() {
    await this.link.statement(this);
    return this.table("counters").get("catalog") ?? 0;
  }

  /** It keeps none on record, so its servers read the whole catalog. */
  async readCatalogEdits() {}

  async readCatalog() {
    await this.link.statement(this);
    return sortedCatalog(this.table("catalog"));
  }

  editCatalog(edits) {
    const keyOf = ({ kind, name, version }) => JSON.stringify([kind, name, version]);
    return this.write(
      "catalog",
      edits.map((edit) => [keyOf(edit), "body" in edit ? edit : undefined]),
    );
  }
}

export function newsOf(row, copy) {
  if (!row) return undefined;
  const since = copy?.version ?? 0;
  const attempts = row.all.filter(({ seq }) => row.attempts.get(seq).version > since).sort((a, b) => a.seq - b.seq);
  const read = { head: { ...row.head }, attempts: attempts.map((attempt) => ({ ...attempt })) };
  return { version: row.version, logCount: row.logCount, ...read };
}
