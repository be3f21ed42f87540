import { parseAttemptId } from "../../engine/ids.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Comparison, Condition, Field, Order } from "../../store/search.ts";
import { isDate } from "../../triggers/zone.ts";

const MAX_PATTERN_LENGTH = 1000;
const ISO_TIME = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/;

export interface SearchField {
  name: string;
  field: Field;
  type: "text" | "number" | "time" | "taskId";
}

/** What is searched: workflows or tasks. */
export interface Subject {
  fields: SearchField[];
  payloads: Field[];
  record: Field;
}

export const WORKFLOWS: Subject = {
  fields: [
    { name: "workflowId", field: "run.id", type: "text" },
    { name: "workflowType", field: "run.flow", type: "text" },
    { name: "version", field: "run.flowVersion", type: "number" },
    { name: "correlationId", field: "run.reference", type: "text" },
    { name: "status", field: "run.shownStatus", type: "text" },
    { name: "startTime", field: "run.createdAt", type: "time" },
    { name: "updateTime", field: "run.updatedAt", type: "time" },
    { name: "endTime", field: "run.endedAt", type: "time" },
    { name: "executionTime", field: "run.durationMs", type: "number" },
    { name: "parentWorkflowId", field: "run.parent", type: "text" },
    { name: "classifier", field: "run.category", type: "text" },
  ],
  payloads: ["run.input", "run.output"],
  record: "run.record",
};

export const TASKS: Subject = {
  fields: [
    { name: "taskId", field: "run.id", type: "taskId" },
    { name: "taskType", field: "attempt.shownType", type: "text" },
    { name: "taskDefName", field: "attempt.shownName", type: "text" },
    { name: "status", field: "attempt.shownStatus", type: "text" },
    { name: "startTime", field: "attempt.startedAt", type: "time" },
    { name: "updateTime", field: "attempt.updatedAt", type: "time" },
    { name: "workflowId", field: "run.id", type: "text" },
    { name: "workflowType", field: "run.flow", type: "text" },
    { name: "correlationId", field: "run.reference", type: "text" },
  ],
  payloads: ["attempt.input", "attempt.output"],
  record: "attempt.record",
};

export const all = (...of: Condition[]): Condition => ({ is: "all", of });
export const any = (...of: Condition[]): Condition => ({ is: "any", of });
export const among = (field: Field, ...values: (string | number)[]): Condition => ({ is: "in", field, values });

/** Conductor's SQL indexes also take a column's name, such as `workflow_type`. */
export function findField({ fields }: Subject, name: string): SearchField | undefined {
  const wanted = name.replaceAll("_", "").toLowerCase();
  return fields.find((field) => field.name.toLowerCase() === wanted);
}

export function demandField(subject: Subject, name: string): SearchField {
  const found = findField(subject, name);
  if (found) return found;
  const names = subject.fields.map((field) => field.name).join(", ");
  throw new Refusal("invalid", `${name} cannot be searched. The fields are ${names}`);
}

/** `*` stands for any text, and the empty text for a field that is not set. */
export function equalsAny(target: SearchField, texts: string[]): Condition {
  const { field, type } = target;
  const patterns = texts.filter((text) => text.includes("*")).map((text) => matches(target, text));
  const exact = texts.filter((text) => !text.includes("*"));
  if (type === "taskId") return any(...exact.map(isTask));
  const values = exact.map((text) => valueFor(target, text));
  const unset: Condition[] = exact.includes("") ? [{ is: "unset", field }] : [];
  return any(...(values.length > 0 ? [among(field, ...values)] : []), ...patterns, ...unset);
}

export function isTask(taskId: string): Condition {
  const task = parseAttemptId(taskId);
  return task ? all(among("run.id", task.run), among("attempt.seq", task.attempt)) : any();
}

export function compares(target: SearchField, is: Comparison, text: string): Condition {
  return { is, field: target.field, value: valueFor(target, text) };
}

function matches({ name, field, type }: SearchField, pattern: string): Condition {
  if (type !== "text") throw new Refusal("invalid", `${name} cannot be matched by a pattern`);
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new Refusal("invalid", `A pattern may have at most ${MAX_PATTERN_LENGTH} characters`);
  return { is: "like", field, parts: pattern.split(/\*+/) };
}

function valueFor({ name, type }: SearchField, text: string): string | number {
  if (type === "text") return text;
  if (type === "taskId") throw new Refusal("invalid", `${name} can only be searched with =, != and IN`);
  // Java clients write Long.MAX_VALUE for "no end".
  if (/^-?\d+$/.test(text)) return Math.max(-Number.MAX_SAFE_INTEGER, Math.min(Number(text), Number.MAX_SAFE_INTEGER));
  const atMs = type === "time" && ISO_TIME.test(text) && isDate(text.slice(0, 10)) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(atMs)) return atMs;
  const wanted = type === "time" ? "epoch milliseconds or an ISO 8601 time" : "a whole number";
  throw new Refusal("invalid", `${name} takes ${wanted}, not "${text}"`);
}

/** Each entry is `field`, `field:ASC` or `field:DESC`. As on Conductor, an unknown field is passed over. */
export function readSort(subject: Subject, entries: string[]): Order[] {
  const order = new Map<Field, Order>();
  for (const entry of entries) {
    const [name = "", direction = ""] = entry.split(":").map((part) => part.trim());
    const field = findField(subject, name)?.field;
    if (field && !order.has(field)) order.set(field, { field, descending: direction.toUpperCase() === "DESC" });
  }
  return [...order.values()];
}
