import { expect, test } from "vitest";
import { startProxy } from "../store/proxy.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

const SOURCE = "tasks: { a: { worker: q }, b: { worker: q } }";
const done = ({ attempt, claim }) => ({ attempt, claim, status: "succeeded" });

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a request gives the same claims on another server, after a lost answer and after a crash", async () => {
    const url = await newDatabase(name);
    const proxy = await startProxy(url);
    const [one, two] = await Promise.all([proxy.url, url].map((db) => startServer({ args: ["--db", db] })));
    async function call(server, method, path, body?) {
      const answer = await server.request(method, path, body);
      expect(answer.status, answer.text).toBeLessThan(300);
      return answer.body;
    }
    const work = (server, body) => call(server, "POST", "/v1/work", { queue: "q", worker: "w", ...body });
    const start = async () => (await call(two, "POST", "/v1/runs", { flow: "f" })).id;
    const statuses = async (id) => (await call(two, "GET", `/v1/runs/${id}`)).attempts.map(({ status }) => status);
    await call(two, "POST", "/v1/flows", { file: "f.yaml", source: SOURCE });

    // Copies wait on both servers. One claims, and the other learns of it long before its time is up.
    const copies = [one, two].map((server) => work(server, { request: "1", waitMs: 60_000 }));
    for (const server of [one, two])
      await expect.poll(async () => (await call(server, "GET", "/v1/queues")).length).toBe(1);
    const run = await start();
    const [first, same] = await Promise.all(copies);
    expect([first.tasks, same]).toMatchObject([[{ run, task: "a", claim: 1 }], first]);

    // The server dies before its commit, so the repeat does the work. Then it dies after one, and the repeat does none.
    const asked = { request: "2", results: first.tasks.map(done) };
    proxy.cutAt("INTO journal", "before", { onCut: () => one.kill() });
    await expect(work(one, asked)).rejects.toThrow("fetch failed");
    expect(await statuses(run)).toEqual(["running"]);
    await one.restart();
    await work(one, asked);
    await one.kill();
    const other = await start();
    const repeated = await work(two, asked);
    expect(repeated).toMatchObject({ results: [{ fate: "stored" }], tasks: [{ run, task: "b", claim: 1 }] });
    await one.restart();
    expect(await work(one, asked)).toEqual(repeated);
    expect([await statuses(run), await statuses(other)]).toEqual([["succeeded", "running"], ["queued"]]);

    // A result is on disk while its request waits, and outlives the crash that takes the answer.
    const last = { queue: "idle", request: "3", results: repeated.tasks.map(done) };
    const waiting = work(one, { ...last, waitMs: 60_000 }).catch((error) => error.message);
    expect((await call(two, "GET", `/v1/runs/${run}?waitMs=30000`)).status).toBe("succeeded");
    await one.kill();
    expect([await waiting, await work(two, last)]).toMatchObject([
      "fetch failed",
      { results: [{ fate: "stored" }], tasks: [] },
    ]);
    const journal = await queryAt(url, `SELECT entries FROM journal WHERE run_id = '${run}' ORDER BY version`);
    const events = journal.flatMap(({ entries }) => entries.match(/(?<="type":")\w+/g));
    expect(events).toEqual(["start", "claim", "report", "claim", "report"]);
  });
});
