import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hasEnded } from "../../src/engine/run.ts";
import { openApp } from "../support/app.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";

const HOUR_MS = 3_600_000;
const MARKER = "ada-lovelace-4711";
const CALLED = "inputs: { who: { default: x } }\ntriggers: { called: { workflow: {} }, manual: { manual: {} } }";
const calling = (flow, more = "") => `{ call: { flow: ${flow}, input: { who: "\${{ inputs.who }}" }${more} } }`;
const ENDS = 'tasks: { a: { set: { x: "${{ inputs.who }}" } } }';

async function open(store, options = {}) {
  const folder = tempFolder();
  const db = options.db ?? (store === "SQLite" ? join(folder, "baton.db") : await newDatabase(store));
  const app = await openApp({ db, hasScheduler: true, ...options });
  const { request, needs, runtime, clock } = app;
  runtime.eraser.start();
  async function post(url, body = {}) {
    const answer = await request("POST", url, body);
    expect(answer.status, answer.text).toBeLessThan(300);
    return answer.body;
  }
  const sql = (text) => needs.store.sql.query(text);
  const start = async (flow, who = "x") => (await post("/v1/runs", { flow, input: { who } })).id;
  const flows = async () => (await sql("SELECT flow FROM runs ORDER BY flow")).map(({ flow }) => flow);
  return {
    ...app,
    ...{ db, folder, post, sql, start, flows },
    save: (name, source) => post("/v1/flows", { file: `${name}.yaml`, source: `${CALLED}\n${source}` }),
    async run(flow, who) {
      const id = await start(flow, who);
      await runtime.until(id, ({ head }) => hasEnded(head.status));
      return id;
    },
    /** Lets time pass once, and then a second at a time. */
    later(ms, look = flows) {
      clock.advance(ms);
      const tick = () => {
        clock.advance(1000);
        return look();
      };
      return expect.poll(tick, { interval: 10, timeout: 10_000 });
    },
  };
}

describeStores((store) => {
  test("a run goes by the retention of its own version, shorter or longer than the server's", async () => {
    const { save, run, start, later, sql } = await open(store, { retentionMs: 10 * HOUR_MS });
    await save("short", `retention: 1h\n${ENDS}`);
    await save("long", `retention: 100h\n${ENDS}`);
    await save("plain", ENDS);
    await save("waits", `retention: 1h\ntasks: { a: ${calling("short")}, b: { delay: 50h } }`);
    for (const flow of ["short", "long", "plain"]) await run(flow);
    await start("waits");
    await later(0).toEqual(["long", "plain", "short", "short", "waits"]);
    await save("long", `retention: 1h\n${ENDS}`);
    await later(HOUR_MS).toEqual(["long", "plain", "short", "waits"]);
    await later(10 * HOUR_MS).toEqual(["long", "short", "waits"]);
    await later(40 * HOUR_MS, () => sql("SELECT id FROM runs WHERE ended_at IS NULL")).toEqual([]);
    await later(2 * HOUR_MS).toEqual(["long"]);
    await later(50 * HOUR_MS).toEqual([]);
  });

  test("erasing takes the runs that it waited for and its alerts, also across one that retention took", async () => {
    const { save, run, post, request, sql, later, flows, folder } = await open(store);
    await save("leaf", ENDS);
    await save("apart", ENDS);
    await post("/v1/flows", {
      file: "pager.yaml",
      source: "inputs: { alert: {} }\ntriggers: { called: { workflow: {} } }\ntasks: { a: { signal: seen } }",
    });
    await save("middle", `retention: 1h\ntasks: { a: ${calling("leaf")} }`);
    const tasks = `a: ${calling("middle")}, b: { call: { flow: apart, wait: false } }, c: { fail: "\${{ inputs.who }}" }`;
    await save("top", `alerts: { page: { call: pager } }\ntasks: { ${tasks} }`);
    const id = await run("top", MARKER + "!".repeat(9000));
    await later(HOUR_MS).toEqual(["apart", "baton.alert", "leaf", "pager", "top"]);
    const other = await run("leaf", "someone else");
    const erased = { run: id, flow: "top", others: 3 };
    expect(await post(`/v1/runs/${id}/erase`, { dryRun: true })).toEqual({ ...erased, done: false });
    expect(await post(`/v1/runs/${id}/erase`)).toEqual({ ...erased, done: true });
    expect(await flows()).toEqual(["apart", "leaf"]);
    expect((await request("GET", `/v1/runs/${other}`)).text).toContain("someone else");
    expect((await request("POST", `/v1/runs/${id}/erase`, {})).status).toBe(404);
    expect((await request("GET", "/v1/audit?action=run.erase")).body).toMatchObject([{ run: id, target: "top" }]);
    for (const table of ["runs", "attempts", "payloads", "journal", "messages", "limits", "audit"])
      expect(JSON.stringify(await sql(`SELECT * FROM ${table}`))).not.toContain(MARKER);
    for (const file of readdirSync(folder).filter((name) => !/-(shm|lock)$/.test(name)))
      expect(readFileSync(join(folder, file)).includes(MARKER), file).toBe(false);
  });

  test("a time that has succeeded is not filled in again once its run is gone", async () => {
    const { post, later, sql } = await open(store);
    const source = `retention: 1h\ntriggers: { yearly: { schedule: "0 0 1 1 *" } }\ntasks: { a: { set: { x: 1 } } }`;
    await post("/v1/flows", { file: "f.yaml", source });
    const backfill = () =>
      post("/v1/triggers/f/yearly/backfill", { from: "2001-01-01", to: "2001-01-02", skipSucceeded: true });
    expect((await backfill()).times).toHaveLength(1);
    await later(0, () => sql("SELECT status FROM runs")).toEqual([{ status: "succeeded" }]);
    await later(HOUR_MS).toEqual([]);
    expect((await backfill()).times).toEqual([]);
  });
});

test("erasing is refused while the run or its caller goes, and takes the reasons out of the audit", async () => {
  const { save, start, post, request, later, sql } = await open("SQLite");
  await save("leaf", ENDS);
  await save("top", `tasks: { a: ${calling("leaf")}, b: { signal: go } }`);
  const top = await start("top");
  const ended = () => sql("SELECT id FROM runs WHERE status = 'succeeded'");
  await later(0, ended).toHaveLength(1);
  const [{ id: leaf }] = await ended();
  for (const id of [top, leaf]) expect((await request("POST", `/v1/runs/${id}/erase`, {})).status).toBe(409);
  expect((await request("POST", "/v1/runs/erase", { input: [] })).status).toBe(400);
  await post(`/v1/runs/${top}/cancel`, { reason: MARKER });
  const runs = [{ id: top, refused: null }];
  expect(await post("/v1/runs/erase", { flow: "top" })).toEqual({ total: 1, runs, done: true });
  const audit = await request("GET", `/v1/audit?run=${top}`);
  expect(audit.body.map(({ action }) => action)).toEqual(["run.erase", "run.cancel", "run.start"]);
  expect(audit.text).not.toContain(MARKER);
});

test("a large family goes in steps, and the next server finishes what was begun", async () => {
  const first = await open("SQLite");
  await first.save("leaf", ENDS);
  const each = `each: { in: ${JSON.stringify([...Array(250).keys()])}, parallel: 250, tasks: { c: ${calling("leaf")} } }`;
  await first.save("top", `tasks: { a: { ${each} } }`);
  const id = await first.start("top");
  await first.later(0, () => first.sql("SELECT id FROM runs WHERE status = 'succeeded'")).toHaveLength(251);
  first.runtime.stop();
  await first.runtime.eraser.begin(id, { namespace: "default", by: "admin", action: "run.erase", target: "top" });
  const { store } = first.needs;
  for (let steps = 0; steps < 2; steps++) {
    const page = await store.removals.at("run", 1000);
    await store.transaction(({ purge }) => purge.erase(page, 0, 0).then(() => purge.findBelow(0)));
  }
  expect(await first.flows()).toHaveLength(50);
  await first.close();
  const { later, sql } = await open("SQLite", { db: first.db });
  await later(0, () => sql("SELECT 1 FROM attempts UNION SELECT 1 FROM removals WHERE stage IS NOT NULL")).toEqual([]);
});
