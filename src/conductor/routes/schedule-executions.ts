import { Refusal } from "../../runtime/refusal.ts";
import type { NumberedFiring } from "../../store/triggers.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { executionId } from "../schedules/launch.ts";
import { savedOf } from "../schedules/schedule.ts";
import type { ApiCall } from "./call.ts";

/** The hits are sorted in memory. */
const MAX_HITS = 500_000;
const MAX_SORT_FIELDS = 10;
const CLAUSE = /^(scheduleName|state|workflowName|executionId|workflowId|scheduledTime)\s*(IN\b|[<>]=?|=)(.*)$/is;

type Test = { field: string; passes(value: unknown): boolean };

/** As on Conductor, a clause that has no field is a schedule's name. */
function readClause(clause: string): Test {
  const [, name = "scheduleName", sign = "=", written = clause] = CLAUSE.exec(clause) ?? [];
  const values = written.split(",").map((value) => value.replace(/[()'"]/g, "").trim());
  const field = name.toLowerCase();
  if (!/[<>]/.test(sign)) return { field, passes: (value) => values.includes(String(value)) };
  const bound = Number(values[0]);
  if (Number.isNaN(bound)) throw new Refusal("invalid", `${name} takes epoch milliseconds, not "${values[0]}"`);
  const passes = (value: unknown): boolean =>
    Number(value) === bound ? sign.endsWith("=") : Number(value) > bound === sign.startsWith(">");
  return { field, passes };
}

function fieldOf(item: object, name: string): unknown {
  return Object.entries(item).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** Applies `freeText`, `sort`, `start` and `size`. */
export function pageOf(call: ApiCall, items: object[]): { totalHits: number; results: object[] } {
  const words = (call.text("freeText") ?? "").replaceAll("*", "").toLowerCase();
  const hits = words ? items.filter((item) => JSON.stringify(item).toLowerCase().includes(words)) : items;
  const order = call.list("sort");
  if (order.length > MAX_SORT_FIELDS) throw new Refusal("invalid", `sort may have at most ${MAX_SORT_FIELDS} fields`);
  // Sorting is stable, so the last to be applied counts most.
  for (const entry of order.reverse()) {
    const [name = "", direction = ""] = entry.split(":");
    const keys = new Map(hits.map((hit) => [hit, fieldOf(hit, name) ?? ""]));
    const sign = direction.toUpperCase() === "DESC" ? -1 : 1;
    hits.sort((a, b) => {
      const [left, right] = [keys.get(a), keys.get(b)] as [string, string];
      return sign * (Number(left > right) - Number(left < right));
    });
  }
  const [start, size] = [call.integer("start") ?? 0, call.integer("size") ?? 100];
  if (start < 0 || size < 0) throw new Refusal("invalid", "start and size cannot be negative");
  return { totalHits: hits.length, results: hits.slice(start, start + size) };
}

/** Newest first. A time that was skipped is no execution. */
export async function findExecutions(call: ApiCall, rows: Trigger[]): Promise<object[]> {
  const clauses = (call.text("query") ?? "").split(/\sAND\s/).map((clause) => clause.trim());
  const tests = clauses.filter((clause) => clause !== "" && clause !== "*").map(readClause);
  const named = rows.filter(({ owner }) =>
    tests.every(({ field, passes }) => field !== "schedulename" || passes(owner)),
  );
  const hits: { executionTime: number }[] = [];
  for (const row of named) {
    const firings = await call.needs.store.triggers.firings([row.id], Number.MAX_SAFE_INTEGER);
    for (const execution of executionsOf(row, firings))
      if (tests.every(({ field, passes }) => passes(fieldOf(execution, field)))) hits.push(execution);
    if (hits.length > MAX_HITS)
      throw new Refusal("invalid", `More than ${MAX_HITS} executions match. Narrow the query.`);
  }
  return hits.sort((a, b) => b.executionTime - a.executionTime);
}

function executionsOf(row: Trigger, firings: NumberedFiring[]): { executionTime: number }[] {
  const { name, startWorkflowRequest, zoneId } = savedOf(row).schedule;
  return firings
    .filter(({ outcome }) => outcome !== "skipped")
    .map(({ trigger, at, dueAt = at, outcome, run, reason }) => ({
      executionId: executionId(trigger, dueAt),
      scheduleName: name,
      state: outcome === "started" ? "EXECUTED" : "FAILED",
      scheduledTime: dueAt,
      executionTime: at,
      workflowName: startWorkflowRequest?.name,
      workflowId: run,
      startWorkflowRequest,
      reason,
      zoneId,
    }));
}
