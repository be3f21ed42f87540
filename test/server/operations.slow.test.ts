import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { conductorApi, openConductor, simple } from "../conductor/api.ts";
import { baton, startBaton } from "../support/cli.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const DAY_MS = 86_400_000;
const NOOP = simple("done", { type: "NOOP" });

describe("retention", () => {
  const exists = async (api, id) => (await api.send("GET", `/workflow/${id}`)).status === 200;

  test("nothing is deleted until a time is set", async () => {
    const api = await openConductor();
    const id = await api.run([NOOP]);
    await api.clock.pass(400 * DAY_MS);
    expect(await exists(api, id)).toBe(true);
  });

  test("a run goes that long after its end, with its rows, journal, logs and key, and a live one stays", async () => {
    const db = join(tempFolder(), "baton.db");
    const api = await openConductor({ db, retentionMs: 3_600_000 });
    const waiting = await api.run([simple("wait", { type: "WAIT" })], { name: "waits" });
    await api.define(["a"]);
    const id = await api.start({ idempotencyKey: "order 1" });
    await api.clock.pass(7_200_000);
    await api.work("a", "COMPLETED", { logs: [{ log: "a line" }] });
    await api.clock.pass(3_500_000);
    expect(await exists(api, id)).toBe(true);
    await api.clock.pass(200_000);
    expect([await exists(api, id), await exists(api, waiting)]).toEqual([false, true]);

    const reader = new Sqlite(db, { readonly: true });
    const left = ["attempts", "journal", "logs", "limits"].map((table) =>
      reader.prepare(`SELECT DISTINCT run_id FROM ${table}`).pluck().all(),
    );
    reader.close();
    expect(left).toEqual([[waiting], [waiting], [], []]);
    expect(await api.start({ idempotencyKey: "order 1" })).not.toBe(id);
  });

  test("a finished child stays for as long as its parent is going", async () => {
    const api = await openConductor({ retentionMs: 60_000 });
    await api.define([NOOP], { name: "child" });
    const parent = await api.run([simple("call", { type: "SUB_WORKFLOW", subWorkflowParam: { name: "child" } }), "a"]);
    await api.clock.pass(600_000);
    const child = (await api.workflow(parent)).tasks[0].subWorkflowId;
    expect(await exists(api, child)).toBe(true);
    await api.work("a");
    await api.clock.pass(130_000);
    expect([await exists(api, parent), await exists(api, child)]).toEqual([false, false]);
  });
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("--retention deletes more runs than one batch holds", async () => {
    const server = await startServer({ args: ["--db", await newDatabase(name), "--retention", "1s"] });
    const api = conductorApi(server.request);
    await api.define([NOOP]);
    await Promise.all(Array.from({ length: 120 }, () => api.start()));
    const live = await api.run(["a"], { name: "live" });
    const ids = async () => (await server.request("GET", "/v1/runs")).body.map(({ id }) => id);
    await expect.poll(ids, { timeout: 30_000 }).toEqual([live]);
  });

  test("each server takes the others' keys and tokens, until a key is replaced", async () => {
    const args = ["--db", await newDatabase(name)];
    const [a, b] = await Promise.all([startServer({ args }), startServer({ args })]);
    const { token } = (await a.request("POST", "/api/token", { keyId: "any", keySecret: a.key })).body;
    const statuses = () =>
      Promise.all(
        [a.key, token].map(
          async (secret) => (await fetch(`${b.url}/v1/runs`, { headers: { "x-authorization": secret } })).status,
        ),
      );
    expect(await statuses()).toEqual([200, 200]);
    rmSync(join(a.data, "admin.key"));
    await a.restart();
    await expect.poll(statuses, { timeout: 30_000 }).toEqual([401, 401]);
  });
});

describe("baton backup", () => {
  test("copies a store that is being written to, and a server opens the copy", async () => {
    const server = await startServer();
    const api = conductorApi(server.request);
    const before = await api.run(["a"]);
    let isCopying = true;
    const load = (async () => {
      while (isCopying) await api.start();
    })();
    const { code } = await baton(["backup", "copy.db"], { cwd: server.cwd });
    isCopying = false;
    await load;
    const copy = join(server.cwd, "copy.db");
    expect([code, statSync(copy).mode & 0o777, readdirSync(server.cwd).sort()]).toEqual([
      0,
      0o600,
      [".baton", "copy.db"],
    ]);
    expect(readFileSync(copy).includes(server.key)).toBe(false);

    const restored = conductorApi((await startServer({ args: ["--db", copy] })).request);
    await restored.work("a");
    expect(await restored.outline(before)).toBe("COMPLETED a:COMPLETED");
  });

  test("never replaces a file, and says what it cannot copy", async () => {
    const { cwd } = await startServer({ files: { "taken.db": "mine" } });
    for (const [args, message] of [
      ["taken.db", /taken.db exists/],
      ["new.db --data nowhere", /There is no store/],
      ["no/folder.db", /Cannot copy/],
      ["new.db --db postgres://baton:secret@127.0.0.1/baton", /^Back up PostgreSQL with pg_dump/],
    ]) {
      const { code, stderr } = await baton(["backup", ...args.split(" ")], { cwd });
      expect([code > 0, stderr]).toEqual([true, expect.stringMatching(message)]);
    }
    expect([readdirSync(cwd).sort(), readFileSync(join(cwd, "taken.db"), "utf8")]).toEqual([
      [".baton", "taken.db"],
      "mine",
    ]);
  });
});

test("SIGTERM lets a running command end, and leaves the next one to the next server", async () => {
  const files = {
    "f.yaml": "tasks:\n  a: { run: echo began; until test -e go; do sleep 0.05; done }\n  b: { run: echo b }",
  };
  const server = await startServer({ files, args: ["--flows", ".", "--drain", "1m"] });
  const { id } = (await server.request("POST", "/v1/runs", { flow: "f" })).body;
  await startBaton(["logs", "-f", id], { cwd: server.cwd }).printed(/began/);
  const ended = server.kill("SIGTERM");
  await server.process.printed(/Stopping/);
  writeFileSync(join(server.cwd, "go"), "");
  expect((await ended).code).toBe(0);
  await server.restart();
  const { status, attempts } = (await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body;
  expect([status, attempts.map(({ task }) => task)]).toEqual(["succeeded", ["a", "b"]]);
});

describe("overload", () => {
  /** Declares a large body and sends none of it. A refusal may come in the same packet as the leave to go on. */
  async function beginUpload(url, more = {}) {
    const headers = { "content-length": 10_400_000, expect: "100-continue", ...more };
    const upload = httpRequest(url, { method: "POST", headers }).on("error", () => {});
    const response = new Promise((resolve) => upload.on("response", resolve));
    await once(upload, "continue");
    return { upload, response };
  }

  test("uploads that declare much and send nothing take no room, even from their own key", async () => {
    const server = await startServer();
    const begin = () => beginUpload(`${server.url}/api/workflow`, { authorization: `Bearer ${server.key}` });
    const uploads = await Promise.all(Array.from({ length: 40 }, begin));
    await conductorApi(server.request).run([NOOP]);
    const large = { name: "w", input: { text: "x".repeat(8_000_000) } };
    expect((await server.request("POST", "/api/workflow", large)).status).toBe(200);
    for (const { upload } of uploads) upload.destroy();
  });

  test("uploads that stall on routes which need no key take no room from others", async () => {
    const server = await startServer();
    const begin = (path) => beginUpload(server.url + path);
    const statusOf = async (path) => (await (await begin(path)).response).statusCode;
    const hooks = await Promise.all(Array.from({ length: 12 }, () => begin("/v1/hooks/f/t")));
    expect([await statusOf("/api/token"), await statusOf("/nowhere")]).toEqual([400, 404]);
    const source = `tasks: { a: { set: {} } } # ${"x".repeat(2_000_000)}`;
    expect((await server.request("POST", "/v1/flows", { file: "f.yaml", source })).status).toBe(200);
    expect((await server.request("POST", "/v1/hooks/f/t", { source })).status).not.toBe(503);
    for (const { upload } of hooks) upload.destroy();
  });

  test("requests and polls past what may wait are refused, and those before them are served", async () => {
    const api = await openConductor();
    const { runtime } = api.server;
    const id = await api.run(["a"]);
    const reads = await Promise.allSettled(Array.from({ length: 10_300 }, () => runtime.send(id, {})));
    expect(reads.filter(({ value }) => value)).toHaveLength(10_240);
    expect(reads.at(-1).reason.message).toMatch(/Try again/);

    const poll = () => runtime.poll({ queue: "idle", lanes: ["open"], count: 1, waitMs: 0, view() {} });
    const polls = await Promise.allSettled(Array.from({ length: 10_001 }, poll));
    expect([polls[9000].value, polls.at(-1).reason.code]).toEqual([[], "unavailable"]);
    expect(await api.poll("a")).toBeDefined();
  });
});
