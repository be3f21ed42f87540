import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serve } from "../service/rig.ts";
import { tempFolder } from "../support/folder.ts";

const [TOKEN, PIN] = ["tok-4711-abcdef", 86420];
const USE = 'use: { worker: { queue: use, input: { got: "${{ tasks.get.output }}" } } }';

async function open(flows) {
  const db = join(tempFolder(), "baton.db");
  const app = await serve(flows, { db });
  /** All that can be read of the runs, in views and in the store's files. */
  async function everything() {
    const texts = [];
    for (const { id } of await app.call("GET", "/v1/runs")) {
      const views = ["", "/attempts/1", "/why", "/logs", "/history", "/test"].map((view) => `/v1/runs/${id}${view}`);
      for (const path of [...views, `/api/workflow/${id}`]) texts.push((await app.request("GET", path)).text);
    }
    return [...texts, ...[db, `${db}-wal`].map((file) => readFileSync(file, "latin1"))].join("\n");
  }
  async function finish(id) {
    const task = await app.runtime
      .until(id, (run) => run.allAttempts().at(-1).task === "use")
      .then(() => app.poll("use"));
    const { taskId, workflowInstanceId, inputData } = task;
    await app.call("POST", `/api/tasks/${taskId}/log`, `using ${JSON.stringify(inputData)}`);
    await app.call("POST", "/api/tasks", { taskId, workflowInstanceId, status: "COMPLETED", outputData: inputData });
    await app.until(id);
    return inputData.got;
  }
  return { ...app, everything, finish };
}

test("a command's output reaches the next task, and nothing else", async () => {
  const app = await open({
    login: `tasks:\n  get: { run: 'T=tok-4711-abc""def; echo $T; echo $T >&2', parse: text, secret: true }\n  ${USE}`,
  });
  const id = await app.start("login");
  expect(JSON.stringify(await app.finish(id))).toContain(TOKEN);
  expect((await app.call("GET", `/v1/runs/${id}`)).attempts[0]).toMatchObject({ output: "***", masked: true });
  expect(await app.everything()).not.toContain(TOKEN);
  expect(await app.call("GET", `/v1/runs?text=${TOKEN}`)).toEqual([]);
});

test("its keys and booleans do not show either, and a test made from it keeps only the keys that the flow names", async () => {
  const app = await open({
    login: `tasks: { get: { worker: get, secret: true } }\noutputs: { has: "\${{ 'user' in tasks.get.output }}" }`,
  });
  const id = await app.start("login");
  await app.work("get", { user: { isRoot: true }, "open-sesame": false });
  await app.until(id);
  expect(await app.everything()).not.toMatch(/isRoot|sesame/);
  expect((await app.call("GET", `/v1/runs/${id}/test`)).text).toMatch(/user: \{\}.*has: true/s);
});

test("a failed command's error does not quote its log", async () => {
  const app = await open({ login: `tasks: { get: { run: 'echo tok-4711-abc""def >&2; exit 3', secret: true } }` });
  const id = await app.start("login");
  await app.until(id);
  expect((await app.call("GET", `/v1/runs/${id}`)).error).toContain("exited with code 3: ***");
  expect(await app.everything()).not.toContain(TOKEN);
});

test("a worker's log, error and structured result are hidden in the run that a secret call waits for", async () => {
  const app = await open({
    parent: `tasks:\n  get: { call: child, secret: true }\n  ${USE}`,
    child: `triggers: { called: { workflow: {} } }
tasks: { fetch: { worker: fetch, retry: { attempts: 2 } } }\noutputs: { all: "\${{ tasks.fetch.output }}" }`,
  });
  const id = await app.start("parent");
  await app.work("fetch", {}, "Refused first-try-9911");
  const { taskId, workflowInstanceId } = await app.poll("fetch");
  await app.call("POST", `/api/tasks/${taskId}/log`, `got ${TOKEN}`);
  const outputData = { user: { token: TOKEN, code: "zq" }, pins: [PIN, 73] };
  await app.call("POST", "/api/tasks", { taskId, workflowInstanceId, status: "COMPLETED", outputData });
  expect(await app.finish(id)).toEqual({ all: outputData });
  expect((await app.call("GET", `/v1/runs/${id}`)).attempts[1].output).toEqual({
    got: { all: { user: { token: "***", code: "***" }, pins: ["***", "***"] } },
  });
  expect(await app.everything()).not.toMatch(new RegExp(`${TOKEN}|first-try|"zq"|\\[${PIN}`));
});

test("an early signal and an output too large to list are hidden", async () => {
  const app = await open({
    wait: `tasks:\n  first: { worker: first }\n  get: { signal: go, secret: true }\n  ${USE}`,
    many: `tasks:\n  get: { worker: many, secret: true }\n  ${USE}`,
  });
  const id = await app.start("wait");
  await app.call("POST", `/v1/runs/${id}/signal`, { name: "go", data: { token: TOKEN } });
  await app.work("first");
  expect(await app.finish(id)).toEqual({ token: TOKEN });
  const [many, pins] = [await app.start("many"), Array.from({ length: 2000 }, (_, at) => PIN + at)];
  await app.work("many", { pins });
  expect(await app.finish(many)).toEqual({ pins });
  expect(await app.everything()).not.toMatch(new RegExp(`${TOKEN}|\\b${PIN},`));
});

test("without a secrets key, the flow does not start", async () => {
  const app = await serve({ login: "tasks: { get: { worker: get, secret: true } }" });
  app.needs.store.keyring.keys.clear();
  await expect(app.start("login")).rejects.toThrow("--secrets-key");
});
