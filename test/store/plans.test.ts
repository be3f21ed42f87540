import { expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { openStore } from "../../src/store/store.ts";

const among = (field, ...values) => ({ is: "in", field, values });

test.each([
  ["runs_in_namespace (namespace=?)", []],
  ["runs_of_flow (namespace=? AND flow=?)", [among("run.flow", "f")]],
  ["runs_with_status (namespace=? AND status=?)", [among("run.status", "running", "paused")]],
  ["(namespace=? AND flow=? AND status=?)", [among("run.flow", "f"), among("run.status", "failed")]],
  ["(namespace=? AND flow=? AND status=?)", [among("run.flow", "f"), among("run.status", "running", "paused")]],
  [
    "ended_runs (namespace=? AND status=? AND ended_at>?)",
    [among("run.flow", "f"), among("run.status", "failed"), { is: ">", field: "run.endedAt", value: 1 }],
    "lastEnded",
  ],
  [
    "unacknowledged_runs (namespace=? AND status=? AND unacknowledged=? AND ended_at>?)",
    [among("run.status", "failed"), among("run.unacknowledged", 1), { is: ">", field: "run.endedAt", value: 1 }],
    "lastEnded",
  ],
  ["(namespace=? AND status=?", [among("run.status", "failed"), among("run.unacknowledged", 1)]],
  ["runs_with_reference (namespace=? AND reference=?)", [among("run.flow", "f"), among("run.reference", "a", "b")]],
])("SQLite finds a namespace's runs with %s", async (index, of, method = "newestRuns") => {
  const database = openSqlite(":memory:");
  const store = await openStore(database);
  onTestFinished(() => store.close());
  let plan = [];
  store.scan = async ({ sql, parameters }) => {
    plan = await database.read((connection) => connection.query(`EXPLAIN QUERY PLAN ${sql}`, ...parameters));
    return [];
  };
  await store.in("red").search[method]({ is: "all", of }, 50);
  expect(plan[0].detail).toContain(index);
});
