import { existsSync, readdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { launchOf } from "../../src/flow/dialect.ts";
import { open as openLibrary } from "../../src/library/index.ts";
import { backUpSqlite } from "../../src/store/backup.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { eventually, startAgent, startFlow } from "../agent/rig.ts";
import { hashOfAll, sweepAll } from "../blobs/rig.ts";
import { openApp } from "../support/app.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const HOUR_MS = 3_600_000;
const MIB = 1024 * 1024;
const WAITS = "tasks: { hold: { signal: end } }";
const numbered = (n) => `description: v${n}\ntasks: { a: { set: { x: ${n} } } }`;

async function open(store, options = {}) {
  const db = store === "SQLite" ? join(tempFolder(), "baton.db") : await newDatabase(store);
  const app = await openApp({ db, retentionMs: HOUR_MS, ...options });
  const { request, clock, needs } = app;
  const sql = (text) => needs.store.sql.query(text);
  const count = async (table) => Number((await sql(`SELECT COUNT(*) AS n FROM ${table}`))[0].n);
  async function post(url, body) {
    const answer = await request("POST", url, body);
    expect(answer.status, answer.text).toBeLessThan(300);
    return answer.body?.id ?? answer.text;
  }
  /** Lets hours pass until `look` gives what is expected. */
  const later = (look) =>
    expect.poll(
      () => {
        clock.advance(HOUR_MS);
        return look();
      },
      { interval: 20, timeout: 30_000 },
    );
  const save = (name, source) => post("/v1/flows", { file: `${name}.yaml`, source });
  return { ...app, db, sql, count, post, later, save, start: (flow, input) => post("/v1/runs", { flow, input }) };
}

describeStores((store) => {
  test("old versions and their definitions go, and those of a run of release 0.1.0 and the last ten stay", async () => {
    const { save, start, count, later, needs } = await open(store);
    await save("f", WAITS);
    const id = await start("f");
    await needs.store.sql.execute("UPDATE runs SET definition = NULL");
    await needs.store.sql.execute("UPDATE definitions SET held_until = NULL");
    for (let n = 2; n <= 14; n++) await save("f", numbered(n));
    await later(() => count("definitions")).toBe(11);
    const versions = () => needs.catalog.versions("flow", "f").map(({ version }) => version);
    await later(versions).toEqual([5, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
    const { head } = await needs.store.readRun(id);
    expect(await needs.definitions.text(head.definition)).toContain("hold");
  });

  test("a version's files stay while it is kept or has a run, and then go", async () => {
    const { post, request, start, count, later, needs } = await open(store);
    const hashes = [];
    let run: string;
    for (let n = 1; n <= 12; n++) {
      const { sha256 } = (await request("POST", "/v1/uploads", `echo ${n}`)).body;
      const files = [{ name: "a", listedAs: "a", mode: 0o755, sha256 }];
      await post("/v1/flows", { file: "f.yaml", source: `files: [a]\n${WAITS}`, files });
      hashes.push(sha256);
      run ??= await start("f");
    }
    const { blobs } = needs.store;
    const gone = async () => {
      await sweepAll(needs.store);
      const held = await blobs.held({ namespace: "default" }, hashes);
      return hashes.flatMap((hash, at) => (held.includes(hash) ? [] : at + 1));
    };
    await later(gone).toEqual([2]);
    expect(await hashOfAll(blobs.read({ run }, hashes[0]))).toBe(hashes[0]);
    await post(`/v1/runs/${run}/signal`, { name: "end" });
    await later(gone).toEqual([1, 2]);
    await sweepAll(needs.store);
    // Each version has its file and the list of its files.
    expect(await count("blob_pieces")).toBe(20);
  });

  test("a registered workflow starts again after its runs and their definition have gone", async () => {
    const { post, count, later } = await open(store);
    const tasks = [{ name: "a", taskReferenceName: "a", type: "NOOP" }];
    await post("/api/metadata/workflow", { name: "w", version: 1, ownerEmail: "a@example.com", tasks });
    await post("/api/workflow/w", {});
    await later(() => count("definitions")).toBe(0);
    await post("/api/workflow/w?version=1", {});
    expect(await count("definitions")).toBe(1);
  });

  test("a start that the sweep has overtaken is refused, and stores no run without a definition", async () => {
    const { needs, count, later } = await open(store);
    const definition = await needs.definitions.add(JSON.stringify({ source: WAITS, file: "f.yaml" }));
    const launch = launchOf({ name: "f", version: 0, definition }, { trigger: "manual", input: {} });
    await needs.definitions.graph(launch);
    await later(() => count("definitions")).toBe(0);
    await expect(needs.runs.start(launch, "test", () => {})).rejects.toThrow("Retention deleted");
    expect(await count("runs")).toBe(0);
  });

  test("a large run goes at once, its rows in steps, and its neighbours' rows stay", async () => {
    const { save, start, needs, runtime, count, clock } = await open(store, { retentionMs: undefined });
    await save("waits", WAITS);
    await save("ends", numbered(1));
    const ids = [await start("waits"), await start("ends"), await start("ends"), await start("waits")];
    const lines = (length) => Array.from({ length }, () => ({ attempt: 1, at: 0, stream: "stdout", text: "a" }));
    for (const [at, id] of ids.entries()) await runtime.send(id, { logs: lines(at === 2 ? 4500 : 10) });
    const step = () => needs.store.transaction(({ purge }) => purge.runs(clock.now() + 1, ""));
    const left = [];
    for (let steps = 0; steps < 3; steps++) {
      await step();
      left.push([await count("runs"), await count("logs"), await count("deleted_runs")]);
    }
    expect(left).toEqual([
      [2, 2530, 2],
      [2, 530, 2],
      [2, 20, 0],
    ]);
  });

  test("the rounds that a loop drops take their logs and journal along, and the run's history stays", async () => {
    const { post, count, request, clock } = await open(store);
    const loopOver = [{ name: "a", taskReferenceName: "a" }];
    const loop = { type: "DO_WHILE", loopCondition: "true", inputParameters: { keepLastN: 2 }, loopOver };
    const workflowDef = { name: "w", tasks: [{ name: "l", taskReferenceName: "l", ...loop }] };
    const id = await post("/api/workflow", { name: "w", workflowDef });
    async function rounds(number, logs) {
      for (let left = number; left > 0; left--) {
        const [{ taskId }] = (await request("GET", "/api/tasks/poll/batch/a?timeout=0")).body;
        clock.advance(1);
        await post("/api/tasks", { taskId, workflowInstanceId: id, status: "COMPLETED", logs });
      }
      return [await count("journal"), await count("logs")];
    }
    for (const action of ["pause", "resume"]) await post(`/v1/runs/${id}/${action}`, {});
    const [journal, logs] = await rounds(4, [{ log: "text" }]);
    expect([logs, await rounds(12, [{ log: "text" }])]).toEqual([1, [journal, 1]]);
    expect(await rounds(2, [])).toEqual([journal, 0]);
    expect((await request("GET", `/v1/runs/${id}/logs`)).body).toMatchObject({ entries: [], next: 16, more: false });
    const history = (await request("GET", `/v1/runs/${id}/history`)).body;
    expect(history.map(({ action }) => action)).toEqual(["started", "paused", "resumed"]);
  });

  test("something deletes from every table", async () => {
    const { sql } = await open(store);
    const deletedBy = {
      retention: ["runs", "attempts", "payloads", "journal", "logs", "deleted_runs", "definitions", "trigger_marks"],
      "retention, or their expiry": ["removals", "limits"],
      "retention, or the user who registered them": ["catalog"],
      "the audit's retention": ["audit"],
      "the removal of what they describe": ["triggers", "agents", "run_labels"],
      "the end of their work": ["messages", "pieces", "migration_progress", "trigger_events"],
      "the end of their last user": ["blobs", "blob_users", "blob_pieces", "loose_blobs"],
      "newer rows": ["firings", "catalog_edits"],
      "the cluster's heartbeat": store === "SQLite" ? [] : ["servers", "receipts"],
      "nothing, since use does not add to them": ["catalog_revision", "migrations"],
    };
    const schema = store === "MySQL" ? "DATABASE()" : "current_schema()";
    const tables = await sql(
      store === "SQLite"
        ? "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        : `SELECT table_name AS name FROM information_schema.tables WHERE table_schema = ${schema}`,
    );
    expect(tables.map(({ name }) => name).sort()).toEqual(Object.values(deletedBy).flat().sort());
  });
});

test("a submission that waits keeps its definition, and a replaced one does not", async () => {
  const { save, count, later, sql } = await open("SQLite", { approvesDefinitions: true });
  for (const n of [1, 2]) await save("f", numbered(n));
  await later(() => count("definitions")).toBe(1);
  expect((await sql("SELECT body FROM definitions"))[0].body).toContain("v2");
});

test("the SQLite file and its log shrink after a purge", async () => {
  const { save, start, later, db } = await open("SQLite");
  await save("f", `inputs: { data: {} }\n${numbered(1)}`);
  for (let n = 0; n < 24; n++) await start("f", { data: "x".repeat(MIB) });
  const bytes = () => statSync(db).size + statSync(`${db}-wal`).size;
  expect(bytes()).toBeGreaterThan(24 * MIB);
  await later(bytes).toBeLessThan(3 * MIB);
});

test("a file of release 0.1.0 is written anew only if little of it is in use, and its backup can shrink", async () => {
  const file = join(tempFolder(), "baton.db");
  new Sqlite(file)
    .exec(`PRAGMA journal_mode = WAL; CREATE TABLE t (a);
      INSERT INTO t VALUES (zeroblob(${MIB})), (zeroblob(${8 * MIB})); DELETE FROM t WHERE rowid = 2`)
    .close();
  const database = openSqlite(file);
  expect(await database.file.shrink(MIB / 2)).toBe("too large");
  await backUpSqlite(file, `${file}.copy`);
  expect(await database.file.shrink(2 * MIB)).toBe("some");
  expect(statSync(file).size).toBeLessThan(2 * MIB);
  await database.close();
  for (const path of [file, `${file}.copy`]) {
    const db = new Sqlite(path);
    expect(db.prepare("SELECT auto_vacuum, length(a) FROM pragma_auto_vacuum, t").raw().all()).toEqual([[2, MIB]]);
    db.close();
  }
});

test("an agent's folders go with their runs, and on either host only the marks of files that are gone", async () => {
  const server = await startServer({ args: ["--retention", "1s"] });
  const agent = await startAgent(server, "edge");
  const long = `${"é".repeat(10)}${"n".repeat(200)}`;
  const inbox = tempFolder({ "stays.csv": "", [`${long}-stays.csv`]: "", "goes.csv": "", [`${long}-goes.csv`]: "" });
  const file = { path: join(inbox, "*.csv"), stable: "10ms" };
  const triggers = { here: { file }, there: { file: { ...file, agent: "edge" } } };
  const source = JSON.stringify({ triggers, tasks: { a: { set: { x: 1 } } } });
  await server.request("POST", "/v1/flows", { file: "landed.yaml", source });
  function marks() {
    const db = new Sqlite(join(server.data, "baton.db"), { readonly: true });
    const names = db.prepare("SELECT COALESCE(long_name, name) FROM trigger_marks").pluck().all();
    db.close();
    return names.map((name) => /(\w+)\.csv/.exec(name)[1]);
  }
  const write = "write: { run: touch a, agent: edge }";
  const going = await startFlow(server, `tasks: { ${write}, hold: { signal: end } }`, "going");
  const ended = await startFlow(server, `tasks: { ${write}, hold: { signal: end } }`, "ended");
  const work = join(agent.data, "work");
  await eventually(() => [going, ended].every(({ id }) => existsSync(join(work, id, "a"))) && marks().length === 8);
  await ended.act("signal", { name: "end" });
  for (const name of ["goes.csv", `${long}-goes.csv`]) renameSync(join(inbox, name), join(inbox, `${name}.done`));
  await eventually(() => !existsSync(join(work, ended.id)) && !marks().includes("goes"));
  expect([readdirSync(work), marks()]).toEqual([[going.id], Array(4).fill("stays")]);
});

test("a server that does not listen deletes the pieces of its copies", async () => {
  const [data, folder] = [tempFolder(), tempFolder({ a: "1" })];
  const baton = await openLibrary({ data });
  onTestFinished(() => baton.close());
  await baton.load(tempFolder({ "c.yaml": `tasks: { c: { copy: { from: ${folder}/a, to: ${folder}/b } } }` }));
  expect((await baton.wait((await baton.start("c")).id)).status).toBe("succeeded");
  const store = new Sqlite(join(data, "baton.db"), { readonly: true });
  await eventually(() => store.prepare("SELECT COUNT(*) FROM pieces").pluck().get() === 0).finally(() => store.close());
});
