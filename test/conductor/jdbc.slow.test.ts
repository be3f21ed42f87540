// The expected outputs are those of Conductor 3.32.1 on the same databases.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { conductorApi, openConductor } from "./api.ts";
import { node } from "./nodes.ts";

const jdbc = (input) => node("JDBC", "query", { connectionId: "shop-1", ...input });

async function connected(url, options = {}) {
  const api = await openConductor({ conductorModules: ["jdbc"], ...options });
  await api.server.needs.secrets.set("conductor_jdbc_shop_1", url, "test");
  async function run(input) {
    const id = await api.run([jdbc(input)]);
    await api.server.needs.server.runs.until(id, ({ head }) => head.endedAt !== undefined);
    const { text, body } = await api.send("GET", `/workflow/${id}`);
    return { ...body.tasks[0], text };
  }
  return {
    api,
    run,
    update: (statement, parameters = [], more = {}) => run({ type: "UPDATE", statement, parameters, ...more }),
    async select(statement, parameters = []) {
      const { reasonForIncompletion, outputData } = await run({ type: "SELECT", statement, parameters });
      return reasonForIncompletion ?? outputData.result;
    },
  };
}

async function jdbcUrl(name) {
  if (name === "SQLite") return `jdbc:sqlite:${join(tempFolder({}), "shop.db")}?busy_timeout=100`;
  const { username, password, host, pathname } = new URL(await newDatabase(name));
  return `jdbc:${name.toLowerCase()}://${host}${pathname}?user=${username}&password=${password}`;
}

function onEach(name) {
  test("changes and reads rows, and rolls back a change of another size", async () => {
    const { update, select } = await connected(await jdbcUrl(name));
    expect((await update("CREATE TABLE t (id INTEGER, note TEXT)")).outputData).toEqual({ update_count: 0 });
    const insert = "INSERT INTO t VALUES (?, 'why?'), /* ? */ (?, ?) -- ?";
    expect(await update(insert, [1, "2", true], { expectedUpdateCount: "2" })).toMatchObject({
      status: "COMPLETED",
      outputData: { update_count: 2 },
    });
    expect(await update("DELETE FROM t", [], { expectedUpdateCount: 1 })).toMatchObject({
      status: "FAILED",
      outputData: { update_count: 2 },
      reasonForIncompletion: "Update count 2 does not match with expected update count 1",
    });
    expect(await select("DELETE FROM t")).toBe("The statement does not give rows");
    expect(await select("SELECT * FROM t WHERE id > ? ORDER BY id", [0])).toEqual([
      { id: 1, note: "why?" },
      { id: 2, note: "true" },
    ]);
    expect(await select("SELECT * FROM t WHERE ? IS NULL", ["x"])).toEqual([]);
    expect(await select("SELECT 1 AS a, ? AS a, ? AS b", [5, null])).toEqual([{ a: "5", b: null }]);
  });
}

describe("SQLite", () => {
  onEach("SQLite");

  test("gives its values as Java's driver does", async () => {
    const { run } = await connected("jdbc:sqlite::memory:");
    const { text } = await run({ type: "SELECT", statement: "SELECT 2.0 r, 9007199254740993 n, x'0102' b" });
    expect(text).toContain('"result":[{"r":2.0,"n":9007199254740993,"b":"AQI="}]');
  });
});

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], onEach);

describeDatabases(["PostgreSQL"], (name) =>
  test("gives its values as Java's driver does", async () => {
    const { select } = await connected(await jdbcUrl(name));
    const statement = `SELECT 1.50::numeric c, true e, 'x' "Mixed", '2024-01-02'::date dt, '03:04:05'::time tm,
      '2024-01-02 03:04:05.678'::timestamp ts, '2024-01-02 03:04:05+02'::timestamptz tz, '\\x0102'::bytea bin,
      '{"a":1}'::jsonb j, '{"a":1}'::jsonb ?? 'a' f, concat('%', ?) p`;
    expect(await select(statement, ["a"])).toEqual([
      {
        ...{ c: 1.5, e: true, Mixed: "x", dt: 1704153600000, tm: "03:04:05", ts: 1704164645678, tz: 1704157445000 },
        ...{ bin: "AQI=", j: { type: "jsonb", value: '{"a": 1}', null: false }, f: true, p: "%a" },
      },
    ]);
    const { run } = await connected(await jdbcUrl(name));
    const large = "SELECT 9007199254740993::int8 i, 12345678901234567890.10 d, NULL::date n, ?::int8 + 1 p";
    expect((await run({ type: "SELECT", statement: large, parameters: ["9007199254740994"] })).text).toContain(
      '[{"i":9007199254740993,"d":12345678901234567890.1,"n":null,"p":9007199254740995}]',
    );
    expect(await select("SELECT repeat('x', 1000000) FROM generate_series(1, 100)")).toMatch(/limit/);
    expect(await select("SELECT ?", ["a", "b"])).toBe("The statement takes 1 parameters, but was given 2");
  }),
);

describeDatabases(["MySQL"], (name) =>
  test("gives its values and names as Java's driver does", async () => {
    const url = await jdbcUrl(name);
    const { select, update } = await connected(url);
    await update(`CREATE TABLE t (id INT, f TINYINT(1), d DECIMAL(6,2), dt DATE, dtt DATETIME(3), ts TIMESTAMP NULL,
      tm TIME, j JSON, b BLOB, y YEAR, bt BIT(1), fl FLOAT)`);
    await update(`INSERT INTO t VALUES (1, 1, 1.5, '2024-01-02', '2024-01-02 03:04:05.678', '2024-01-02 03:04:05',
      '03:04:05', '{"a":1}', x'0102', 2024, 1, 0.1)`);
    expect(await select("SELECT * FROM t")).toEqual([
      {
        ...{ id: 1, f: true, d: 1.5, dt: 1704153600000, dtt: [2024, 1, 2, 3, 4, 5, 678000000], ts: 1704164645000 },
        ...{ tm: "03:04:05", j: '{"a": 1}', b: "AQI=", y: 1704067200000, bt: true, fl: 0.1 },
      },
    ]);
    expect(await (await connected(`${url}&tinyInt1isBit=false`)).select("SELECT f FROM t")).toEqual([{ f: 1 }]);
    expect(await select("SELECT id AS renamed, id + 1 AS n FROM t")).toEqual([{ id: 1, n: 2 }]);
    expect(await select("SELECT a.id AS x, b.id AS y FROM t a, t b")).toEqual([{ x: 1, id: 1 }]);
    expect((await update("UPDATE t SET id = 1")).outputData).toEqual({ update_count: 1 });
  }),
);

test.each([
  [{ type: "SELECT" }, "FAILED_WITH_TERMINAL_ERROR", "Missing JDBC statement"],
  [{ statement: "SELECT 1", connectionId: "other" }, "FAILED_WITH_TERMINAL_ERROR", "the secret conductor_jdbc_other"],
  [{ statement: "SELECT 1", type: "PROCEDURE" }, "FAILED", "Unsupported Operation PROCEDURE"],
  [{ statement: "SELECT ?", type: "SELECT", parameters: "x" }, "FAILED", "parameters must be a list"],
])("%j is refused", async (input, status, reason) => {
  const { run } = await connected("jdbc:sqlite::memory:");
  expect(await run(input)).toMatchObject({ status, reasonForIncompletion: expect.stringContaining(reason) });
});

test("a test of a workflow, and a server without the module, run no statement", async () => {
  const file = join(tempFolder({}), "shop.db");
  const task = jdbc({ type: "UPDATE", statement: "CREATE TABLE t (a)" });
  const { api } = await connected(`sqlite:${file}`);
  const tested = await api.call("POST", "/workflow/test", { name: "w", workflowDef: { name: "w", tasks: [task] } });
  expect(tested.status).toBe("RUNNING");
  const { api: without } = await connected(`sqlite:${file}`, { conductorModules: [] });
  await without.run([task]);
  expect((await without.poll("JDBC")).inputData).toEqual(task.inputParameters);
  expect(existsSync(file)).toBe(false);
});

test("another namespace has its own connections, and is kept off the server's host", async () => {
  const { api } = await connected("jdbc:sqlite::memory:");
  await api.server.request("POST", "/v1/namespaces", { name: "team" });
  const headers = { authorization: `Bearer ${api.server.key}`, "baton-namespace": "team" };
  async function reason() {
    const workflowDef = { name: "w", tasks: [jdbc({ type: "SELECT", statement: "SELECT 1" })] };
    const { text: id } = await api.server.request("POST", "/api/workflow", { name: "w", workflowDef }, headers);
    await api.server.needs.server.runs.until(id, ({ head }) => head.endedAt !== undefined);
    return (await api.server.request("GET", `/api/workflow/${id}`, undefined, headers)).body.reasonForIncompletion;
  }
  expect(await reason()).toContain("No such datasource");
  await api.server.needs.in("team").secrets.set("conductor_jdbc_shop_1", "jdbc:sqlite::memory:", "test");
  expect(await reason()).toContain("The namespace team may not use SQLite");
});

test("a statement that a crash cut short is not run again", async () => {
  const env = { BATON_SECRET_CONDUCTOR_JDBC_SHOP_1: "jdbc:sqlite::memory:" };
  const server = await startServer({ args: ["--conductor-modules", "JDBC"], env });
  const api = conductorApi(server.request);
  const statement =
    "WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT MAX(n) FROM endless";
  const id = await api.run([jdbc({ type: "SELECT", statement })]);
  await expect.poll(() => api.outline(id), { timeout: 20_000 }).toBe("RUNNING query:IN_PROGRESS");
  await server.restart();
  await expect.poll(() => api.outline(id), { timeout: 20_000 }).toBe("TIMED_OUT query:TIMED_OUT");
});
