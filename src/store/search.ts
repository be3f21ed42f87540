import type { Caller, RunStatus } from "../engine/run.ts";
import type { Scan, SqlParameter } from "./database.ts";
import { likeInAnyCase, literally } from "./letter-case.ts";
import { payloadSql } from "./payloads.ts";
import { keyFor, keysOf, nameFor, nameKey } from "./rows.ts";

const COLUMNS = {
  "run.id": "r.id",
  "run.namespace": "r.namespace",
  "run.flow": "r.flow",
  "run.flowVersion": "r.flow_version",
  "run.dialect": "r.dialect",
  "run.guarded": "r.guarded",
  "run.parent": "r.parent",
  "run.createdAt": "r.created_at",
  "run.updatedAt": "r.updated_at",
  "run.endedAt": "r.ended_at",
  "run.durationMs": "COALESCE(r.ended_at - r.created_at, 0)",
  "run.status": "r.status",
  "run.unacknowledged": "r.unacknowledged",
  "run.shownStatus": "r.shown_status",
  "run.reference": "r.reference",
  "run.category": "r.category",
  "run.input": payloadSql("r", "input"),
  "run.output": payloadSql("r", "output"),
  "run.record": "r.head",
  // A label or an event may have a member "trigger" too. The run's own follows its version, and is "own trigger" here.
  "run.marked.record": `REPLACE(r.head, CONCAT('"flowVersion":', r.flow_version, ',"trigger":'), '"own trigger":')`,
  "attempt.seq": "a.seq",
  "attempt.startedAt": "COALESCE(a.started_at, 0)",
  "attempt.updatedAt": "a.updated_at",
  "attempt.shownStatus": "a.shown_status",
  "attempt.shownType": "a.shown_type",
  "attempt.shownName": "a.shown_name",
  "attempt.input": payloadSql("a", "input"),
  "attempt.output": payloadSql("a", "output"),
  "attempt.record": "a.data",
};

/** Looking into a record costs about as much as matching this many names. */
const RECORD_WEIGHT = 20;
const RUNS = "runs r";
const ATTEMPTS = "attempts a JOIN runs r ON r.id = a.run_id";
/** So many are read in no time. The further back a search must go for them, the rarer is what it asks for. */
const FEW_RUNS = 200;

/** `input`, `output` and `record`, which is all the rest, are JSON text: `like` and `member` suit them best. */
export type Field = keyof typeof COLUMNS;
export type Comparison = "<" | "<=" | ">" | ">=";

/** Values are text or whole numbers, as their field is. */
export type Condition =
  | { is: "all" | "any"; of: Condition[] }
  | { is: "not"; of: Condition }
  | { is: "unset"; field: Field }
  /** The run has the label or key with this hash, from `run-labels.ts`. */
  | { is: "indexed"; hash: string }
  | { is: "in"; field: Field; values: (string | number)[] }
  | { is: Comparison; field: Field; value: string | number }
  /** The parts in order, with anything between them. Case is ignored. */
  | { is: "like"; field: Field; parts: string[] }
  /** A member with this key, at any depth, has this text, number or boolean as its whole value. Case is ignored. */
  | { is: "pair"; field: Field; key: string; value: string }
  /** As `like`, from where the value of a member with this key begins, at any depth. */
  | { is: "member"; field: Field; key: string; parts: string[] };

export interface Order {
  field: Field;
  descending: boolean;
}

export interface Page {
  /** Unset values come last either way. Ties go to the newest run, and in it to the oldest attempt. */
  order?: Order[];
  offset?: number;
  limit?: number;
}

export interface Found<Hit> {
  /** On all pages. */
  total: number;
  hits: Hit[];
}

interface RunGlance {
  id: string;
  status: RunStatus;
  flowVersion: number;
  createdAt: number;
  endedAt: number | undefined;
}

export interface RunRevision {
  id: string;
  version: number;
}

/** Finds ids only, so that a page is small however large its runs are. */
export class Search {
  constructor(
    private readonly scan: <Row>(cost: Cost | "none", sql: string, parameters: SqlParameter[]) => Promise<Row[]>,
    private readonly namespace?: string,
  ) {}

  /** The indexes of runs begin with the namespace, so no other's runs are read. */
  private whereSql(where: Condition, parameters: SqlParameter[]): string {
    const own: Condition[] = this.namespace ? [{ is: "in", field: "run.namespace", values: [this.namespace] }] : [];
    return conditionSql({ is: "all", of: [...own, where] }, parameters);
  }

  private source(tables: string, where: Condition, least: Cost): Source {
    const parameters: SqlParameter[] = [];
    const sql = `FROM ${tables} WHERE ${this.whereSql(where, parameters)}`;
    return { sql, parameters, id: "r.id", cost: costOf(where, least) };
  }

  /** With a label, it goes through the runs of the rarest label, flow or status. SQLite has no statistics to tell which. */
  private async runSource(where: Condition, least: Cost): Promise<Source> {
    const parts = partsOf(where);
    const labels = parts.filter(({ is }) => is === "indexed");
    if (labels.length === 0) return this.source(RUNS, where, least);
    const range = parts.filter((part) => "value" in part && part.field === "run.id");
    let rarest: { part: Condition; recentFrom: string } | undefined;
    for (const part of [...labels, ...parts.filter(isOneFlowOrStatus)]) {
      const recentFrom = await this.recentFrom(part, range);
      if (!rarest || recentFrom < rarest.recentFrom) rarest = { part, recentFrom };
      if (!recentFrom) break;
    }
    const { part, recentFrom } = rarest as NonNullable<typeof rarest>;
    const source = part.is === "indexed" ? this.labelSource(part, parts, least) : this.source(RUNS, where, least);
    if (source.cost === "text") return source;
    return recentFrom ? { ...source, recentFrom } : { ...source, cost: "none" };
  }

  /** The id at which the newest few runs of a label, flow or status begin. It is empty if there are no more than those. */
  private async recentFrom(part: Condition, range: Condition[]): Promise<string> {
    const parameters: SqlParameter[] = [];
    const [id, source] =
      part.is === "indexed"
        ? ["l.run_id", `run_labels l WHERE ${onLabel(part.hash, conditionSql(allOf(range), parameters), parameters)}`]
        : ["r.id", `${RUNS} WHERE ${this.whereSql(allOf([part, ...range]), parameters)}`];
    const sql = `SELECT ${id} AS id FROM ${source} ORDER BY ${id} DESC LIMIT 1 OFFSET ${FEW_RUNS}`;
    return (await this.scan<{ id: string }>("none", sql, parameters))[0]?.id ?? "";
  }

  private labelSource(label: Condition & { hash: string }, parts: Condition[], least: Cost): Source {
    // With CROSS JOIN, SQLite keeps the order of the tables.
    const rest = allOf(parts.filter((part) => part !== label));
    const { sql, parameters, cost } = this.source("run_labels l CROSS JOIN runs r", rest, least);
    return { sql: `${onLabel(label.hash, sql, parameters)} AND r.id = l.run_id`, parameters, id: "l.run_id", cost };
  }

  /** Takes the fields of runs only. */
  async runs(where: Condition, page: Page = {}): Promise<Found<string>> {
    const source = await this.runSource(where, "list");
    const order = [...orderSql(page, (column) => column), `${source.id} DESC`];
    return idsOf(await this.find({ select: "r.id", count: "*", order }, source, page));
  }

  /** Of runs that have ended, the last to do so first. */
  async lastEnded(where: Condition, limit: number): Promise<Found<RunRevision>> {
    const order = ["r.ended_at DESC", "r.id DESC"];
    return this.find({ select: "r.id, r.version", count: "*", order }, await this.runSource(where, "list"), { limit });
  }

  /** As `runs`, without the cost of counting all that match. */
  async newestRuns(where: Condition, limit: number): Promise<RunGlance[]> {
    type Row = Pick<RunGlance, "id" | "status"> & { flow_version: number; created_at: number; ended_at: number | null };
    const { sql, parameters, id, cost, recentFrom } = await this.runSource(where, "count");
    const select = (more = ""): string =>
      `SELECT r.id, r.status, r.flow_version, r.created_at, r.ended_at ${sql} ${more} ORDER BY ${id} DESC LIMIT ?`;
    // The newest few often fill the page, and that spares the trip to a reader.
    const recent =
      recentFrom && (await this.scan<Row>("none", select(`AND ${id} >= ?`), [...parameters, recentFrom, limit]));
    const rows =
      recent && recent.length === limit ? recent : await this.scan<Row>(cost, select(), [...parameters, limit]);
    return rows.map(({ id, status, flow_version, created_at, ended_at }) => ({
      id,
      status,
      flowVersion: Number(flow_version),
      createdAt: Number(created_at),
      endedAt: ended_at === null ? undefined : Number(ended_at),
    }));
  }

  /** Naming the statuses lets it read one index and no row, if the condition is on ids and patterns of flows. */
  async countRuns(where: Condition, statuses: readonly RunStatus[]): Promise<Map<RunStatus, number>> {
    const among: Condition = { is: "in", field: "run.status", values: [...statuses] };
    const { sql: source, parameters, cost } = await this.runSource({ is: "all", of: [among, where] }, "count");
    const sql = `SELECT r.status, COUNT(*) AS total ${source} GROUP BY r.status`;
    const rows = await this.scan<{ status: RunStatus; total: number }>(cost, sql, parameters);
    return new Map(rows.map(({ status, total }) => [status, Number(total)]));
  }

  attempts(where: Condition, page: Page = {}): Promise<Found<Caller>> {
    const order = [...orderSql(page, (column) => column), "a.run_id DESC", "a.seq"];
    return this.find(
      { select: "a.run_id AS run, a.seq AS attempt", count: "*", order },
      this.source(ATTEMPTS, where, "list"),
      page,
    );
  }

  /** The runs that have a matching attempt, each where its first one would be. */
  async runsOfAttempts(where: Condition, page: Page = {}): Promise<Found<string>> {
    const order = [...orderSql(page, (column, descending) => `${descending ? "MAX" : "MIN"}(${column})`), "r.id DESC"];
    const statement = { select: "r.id", count: "DISTINCT r.id", group: "GROUP BY r.id", order };
    return idsOf(await this.find(statement, this.source(ATTEMPTS, where, "list"), page));
  }

  /** Counts the attempts that wait for a worker, delayed ones too: on the named queues, or on all that have any. */
  async queueSizes(where: Condition, queues?: string[]): Promise<Map<string, number>> {
    const key = (queue: string): string => keyFor(this.namespace, queue);
    const [own, ...values] = queues ? ["a.queue IN (?)", queues.map(key)] : keysOf(this.namespace, "a.queue");
    // A delayed attempt is in no lane, so only its record tells whether it waits for an executor.
    const parameters: SqlParameter[] = ['%"executor":%', ...values];
    const sql = `SELECT a.queue, COUNT(*) AS total FROM ${ATTEMPTS}
      WHERE (a.lane <> 'executor' OR (a.lane IS NULL AND a.data NOT LIKE ?))
      AND a.queue IS NOT NULL AND ${own} AND ${conditionSql(where, parameters)}
      GROUP BY a.queue ORDER BY a.queue`;
    const rows = await this.scan<{ queue: string; total: number }>(costOf(where, "count"), sql, parameters);
    const sizes = new Map(rows.map(({ queue, total }) => [queue, Number(total)]));
    const names = queues ?? rows.map(({ queue }) => nameFor(this.namespace, queue));
    return new Map(names.map((name) => [name, sizes.get(key(name)) ?? 0]));
  }

  private async find<Hit>(
    { select, count, group = "", order }: Statement,
    { sql: source, parameters, cost }: Source,
    { offset = 0, limit = Number.MAX_SAFE_INTEGER }: Page,
  ): Promise<Found<Hit>> {
    const sql = `SELECT ${select} ${source} ${group} ORDER BY ${order.join(", ")} LIMIT ? OFFSET ?`;
    const hits = await this.scan<Hit>(cost, sql, [...parameters, limit, offset]);
    if (offset === 0 && hits.length < limit) return { total: hits.length, hits };
    const [row] = await this.scan<{ total: number }>(cost, `SELECT COUNT(${count}) AS total ${source}`, parameters);
    return { total: Number(row?.total), hits };
  }
}

type Cost = Scan<unknown>["cost"];

/** A statement's FROM and WHERE. */
interface Source {
  sql: string;
  parameters: SqlParameter[];
  /** The column of ids that its index is in the order of. */
  id: string;
  /** With `none`, it reads few rows however many are stored. */
  cost: Cost | "none";
  /** The same holds for the runs from this id on. */
  recentFrom?: string;
}

function allOf(of: Condition[]): Condition {
  return { is: "all", of };
}

function isOneFlowOrStatus(part: Condition): boolean {
  return part.is === "in" && part.values.length === 1 && (part.field === "run.flow" || part.field === "run.status");
}

/** Narrows a condition to a label's rows. A range of ids moves to them too, since no database carries it across a join. */
function onLabel(hash: string, sql: string, parameters: SqlParameter[]): string {
  parameters.push(hash);
  return `${sql.replace(/\br\.id (?=[<>])/g, "l.run_id ")} AND l.label = ?`;
}

/** The conditions that must all hold. */
function partsOf(where: Condition): Condition[] {
  return where.is === "all" ? where.of.flatMap(partsOf) : [where];
}

/** A record is short, so a look or two into each is no search for text. Nor are a few patterns for names. */
function costOf(where: Condition, least: Cost): Cost {
  const weigh = (condition: Condition): number => {
    if ("of" in condition) return [condition.of].flat().reduce((sum, each) => sum + weigh(each), 0);
    if (condition.is === "indexed") return 0;
    if (/\.(input|output)$/.test(condition.field)) return Number.POSITIVE_INFINITY;
    return condition.field.endsWith(".record") ? RECORD_WEIGHT : Number("parts" in condition);
  };
  const weight = weigh(where);
  return weight >= 3 * RECORD_WEIGHT ? "text" : weight >= RECORD_WEIGHT ? "list" : least;
}

type Statement = { select: string; count: string; group?: string; order: string[] };

function idsOf({ total, hits }: Found<{ id: string }>): Found<string> {
  return { total, hits: hits.map(({ id }) => id) };
}

function orderSql({ order = [] }: Page, wrap: (column: string, descending: boolean) => string): string[] {
  return order.flatMap(({ field, descending }) => {
    const value = wrap(COLUMNS[field], descending);
    // Databases disagree on where NULL sorts.
    return [`(${value} IS NULL)`, `${value} ${descending ? "DESC" : "ASC"}`];
  });
}

/** Adds the condition's values to `parameters`, in the order of their marks. */
function conditionSql(condition: Condition, parameters: SqlParameter[]): string {
  const mark = (value: string | number): string => {
    parameters.push(typeof value === "string" ? nameKey(value) : value);
    return "?";
  };
  const like = (field: Field, pattern: string): string => {
    const [sql, value] = likeInAnyCase(COLUMNS[field], pattern);
    parameters.push(value);
    return sql;
  };
  const inner = (conditions: Condition[]): string[] => conditions.map((each) => conditionSql(each, parameters));

  switch (condition.is) {
    case "all":
      return `(${inner(condition.of).join(" AND ") || "1 = 1"})`;
    case "any":
      return `(${inner(condition.of).join(" OR ") || "1 = 0"})`;
    case "not":
      // NOT would also drop the rows where the field is unset.
      return `((${conditionSql(condition.of, parameters)}) IS NOT TRUE)`;
    case "unset":
      return `${COLUMNS[condition.field]} IS NULL`;
    case "indexed":
      // MySQL and PostgreSQL would turn EXISTS into a join, and might then begin with it.
      return `(SELECT 1 FROM run_labels x WHERE x.label = ${mark(condition.hash)} AND x.run_id = r.id) = 1`;
    case "in": {
      const marks = condition.values.map(mark);
      if (marks.length === 0) return "1 = 0";
      return `${COLUMNS[condition.field]} ${marks.length === 1 ? "= ?" : `IN (${marks.join(", ")})`}`;
    }
    case "like":
      return like(condition.field, likePattern(condition.parts));
    case "pair": {
      const [key, value] = [`%"${likePattern([condition.key])}":`, likePattern([condition.value])];
      return `(${[`"${value}"%`, `${value},%`, `${value}}%`].map((rest) => like(condition.field, key + rest)).join(" OR ")})`;
    }
    case "member": {
      const [key, value] = [`%"${likePattern([condition.key])}":`, likePattern(condition.parts)];
      return `(${like(condition.field, `${key}${value}`)} OR ${like(condition.field, `${key}"${value}`)})`;
    }
    default:
      return `${COLUMNS[condition.field]} ${condition.is} ${mark(condition.value)}`;
  }
}

/** Names and payloads are both stored with JSON's escapes. */
function likePattern(parts: string[]): string {
  return parts.map((part) => literally(JSON.stringify(part).slice(1, -1))).join("%");
}
