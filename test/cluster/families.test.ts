import { expect, test, vi } from "vitest";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

const LIMIT = 300;
const SPREADS = `
triggers: { start: { manual: {} }, called: { workflow: {} } }
tasks:
  rest: { delay: 20ms }
  both: { each: { in: [1, 2], parallel: true, tolerate: 2, tasks: { again: { call: { flow: spreads, wait: false } } } } }
  wait: { signal: go }`;

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("two servers keep a family to its limit, and one cancels it after the other has died", async () => {
    const url = await newDatabase(name);
    const options = { args: ["--db", url, "--limit", `family-runs=${LIMIT}`] };
    const first = await startServer(options);
    const second = await startServer(options);
    const count = async (from) => Number((await queryAt(url, `SELECT COUNT(*) AS n FROM ${from}`))[0].n);
    const until = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 50 });
    await first.request("POST", "/v1/flows", { file: "spreads.yaml", source: SPREADS });
    const { id } = (await first.request("POST", "/v1/runs", { flow: "spreads", trigger: "start" })).body;
    await until(async () => (await count("attempts WHERE data LIKE '%family-runs%'")) > 0);
    await second.kill();
    expect(await count("runs")).toBeLessThanOrEqual(LIMIT + 1);
    expect((await first.request("POST", `/v1/runs/${id}/cancel`, { force: true })).status).toBe(200);
    await until(async () => (await count("runs WHERE ended_at IS NULL")) + (await count("messages")) === 0);
    expect(await count("runs WHERE status <> 'canceled'")).toBe(0);
  });
});
