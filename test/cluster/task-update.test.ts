import { expect, test } from "vitest";
import { conductorApi, resultOf, simple } from "../conductor/api.ts";
import { startProxy } from "../store/proxy.ts";
import { reusedDatabase } from "../store/reused-database.ts";
import { describeDatabases, queryAt } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

// What Baton does in place of each step of Conductor's task update, as the database sees it.

const FORK = [
  simple("fork", { type: "FORK_JOIN", forkTasks: [[simple("a")], [simple("b")]] }),
  simple("join", { type: "JOIN", joinOn: ["a", "b"] }),
  simple("c"),
];

function nameOf(statement) {
  if (statement.includes("FOR UPDATE")) return "lock runs";
  const verb = /BEGIN|COMMIT|SELECT|INSERT|UPDATE|DELETE/.exec(statement)?.[0];
  const table = /(?:INTO|UPDATE|DELETE(?: FROM)?) (\w+)/.exec(statement)?.[1];
  return verb === "SELECT" ? "" : table ? `write ${table}` : verb;
}

describeDatabases(["MySQL"], (name) => {
  const emptied = reusedDatabase(name);

  async function open(tasks) {
    const url = await emptied();
    const proxy = await startProxy(url);
    const server = await startServer({ args: ["--db", proxy.url] });
    const api = conductorApi(server.request);
    const id = await api.run(tasks);
    const query = (sql) => queryAt(url, sql);
    const column = async (sql) => (await query(sql)).map((row) => Object.values(row).join(" "));
    return {
      api,
      id,
      server,
      proxy,
      query,
      rows: () => column("SELECT shown_name, shown_status FROM attempts ORDER BY seq"),
      queues: () => column("SELECT queue FROM attempts WHERE lane IS NOT NULL ORDER BY queue"),

      /** What the server asks of MySQL for this work, without its heartbeat, its receipts and the reads that lock nothing. */
      async statementsOf(work) {
        proxy.sent.length = 0;
        await work();
        const all = proxy.sent.flatMap((packet) => packet.split(";")).map(nameOf);
        const rest = all.filter((statement) => statement && !/^write (servers|receipts)/.test(statement));
        // The server may look at a queue meanwhile, in a transaction that locks and writes nothing.
        const isEmptyAt = (at) => rest[at] === "BEGIN" && rest[at + 1] === "COMMIT";
        return rest.filter((_, at) => !isEmptyAt(at) && !isEmptyAt(at - 1));
      },
    };
  }

  const NOTHING_WRITTEN = ["BEGIN", "lock runs", "COMMIT"];
  const ONE_TRANSACTION = [...["BEGIN", "lock runs"], ...["write runs", "write attempts", "write journal", "COMMIT"]];

  test("the checks: they are made under the run's lock, and a result that fails them writes nothing", async () => {
    const { api, id, statementsOf, rows } = await open(["a", "b"]);
    const [repeated, late] = [await api.work("a"), await api.poll("b")];
    expect(await statementsOf(() => api.update(repeated, "FAILED"))).toEqual(NOTHING_WRITTEN);
    const unknown = resultOf({ ...late, taskId: `${late.taskId}9` }, "COMPLETED");
    const refused = async () => expect((await api.send("POST", "/tasks", unknown)).status).toBe(404);
    expect(new Set(await statementsOf(refused))).toEqual(new Set(NOTHING_WRITTEN));
    await api.call("DELETE", `/workflow/${id}`);
    expect(await statementsOf(() => api.update(late, "COMPLETED"))).toEqual(NOTHING_WRITTEN);
    expect(await rows()).toEqual(["a COMPLETED", "b CANCELED"]);
  });

  test("the row: a result, its successor and the successor's claim take one transaction", async () => {
    const { api, statementsOf, query, rows } = await open(["a", "b", simple("b", { taskReferenceName: "again" })]);
    const first = await api.poll("a");
    expect(await statementsOf(() => api.update(first, "COMPLETED", { outputData: { n: 1 } }))).toEqual(ONE_TRANSACTION);
    expect(await query("SELECT output FROM attempts WHERE shown_name = 'a'")).toEqual([{ output: '{"n":1}' }]);
    const second = await api.poll("b");
    expect(await statementsOf(() => api.updateV2(second, "COMPLETED"))).toEqual(ONE_TRANSACTION);
    expect(await rows()).toEqual(["a COMPLETED", "b COMPLETED", "b IN_PROGRESS"]);
  });

  test("the commit: a result for a run that is cached takes one round trip", async () => {
    const { api, proxy, id } = await open(["a", "b"]);
    const task = await api.poll("a");
    proxy.sent.length = 0;
    await api.update(task, "COMPLETED");
    expect(proxy.sent.filter((packet) => packet.includes(id))).toEqual([expect.stringMatching(/BEGIN;.*;COMMIT$/s)]);
  });

  test("the queue: it is an index on the rows, so the two change together or not at all", async () => {
    const { api, server, proxy, rows, queues } = await open(["a", "b"]);
    const task = await api.poll("a");
    expect(await queues()).toEqual([]);
    await api.update(task, "IN_PROGRESS");
    expect([await rows(), await queues()]).toEqual([["a SCHEDULED"], ["a"]]);

    proxy.cutAt("COMMIT", "before", { onCut: () => server.kill() });
    await expect(api.update(task, "COMPLETED")).rejects.toThrow("fetch failed");
    expect([await rows(), await queues()]).toEqual([["a SCHEDULED"], ["a"]]);
    await server.restart();
    await api.update(task, "COMPLETED");
    expect([await rows(), await queues()]).toEqual([["a COMPLETED", "b SCHEDULED"], ["b"]]);
  });

  test("lazy evaluation: there is none, and the last branch's result ends the join in its own transaction", async () => {
    const { api, statementsOf, rows, queues } = await open(FORK);
    await api.work("a");
    expect(await rows()).toContain("JOIN IN_PROGRESS");
    const last = await api.poll("b");
    expect(await statementsOf(() => api.update(last, "COMPLETED"))).toEqual(ONE_TRANSACTION);
    expect([(await rows()).slice(-2), await queues()]).toEqual([["JOIN COMPLETED", "c SCHEDULED"], ["c"]]);
  });

  test("the decider queue: there is none, and a run is next looked at when the deadline in its row is due", async () => {
    const { api, id, server, query, statementsOf, rows } = await open([
      "a",
      simple("nap", { type: "WAIT", inputParameters: { duration: "2s" } }),
      "b",
    ]);
    const task = await api.poll("a");
    const statements = await statementsOf(async () => {
      await api.update(task, "COMPLETED");
      await expect.poll(rows, { timeout: 30_000, interval: 200 }).toContain("b SCHEDULED");
    });
    expect(statements).toEqual([...ONE_TRANSACTION, ...ONE_TRANSACTION]);
    await server.kill();
    const journal = await query(`SELECT entries FROM journal WHERE run_id = '${id}' ORDER BY version`);
    const events = journal.flatMap(({ entries }) => JSON.parse(entries)[1]);
    expect(events.map(({ type }) => type)).toEqual(["start", "claim", "report", "wake"]);
    expect(events[3].at - events[2].at).toBeGreaterThanOrEqual(2000);
  });
});
