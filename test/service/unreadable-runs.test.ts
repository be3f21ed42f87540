import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";

const CALLED = "triggers: { called: { workflow: {} } }\n";
const FLOWS = {
  top: "tasks: { call: { call: damaged } }",
  damaged: `${CALLED}lock: only
finally: { never: { signal: go } }
tasks:
  all:
    each: { in: [1, 2], parallel: 2, tasks: { inner: { group: { tasks: { call: { call: leaf } } } } } }`,
  leaf: `${CALLED}tasks: { wait: { signal: go } }`,
  next: "lock: only\ntasks: { done: { set: {} } }",
};

test.each(["damaged", "top"])("a forced cancel of %s ends a run that cannot be read, and its calls", async (target) => {
  const db = join(tempFolder(), "baton.db");
  const before = await openApp({ db });
  for (const [name, source] of Object.entries(FLOWS).reverse())
    expect((await before.request("POST", "/v1/flows", { file: `${name}.yaml`, source })).text).toContain('"version"');
  await before.request("POST", "/v1/runs", { flow: "top" });
  await expect.poll(async () => (await before.request("GET", "/v1/runs?flow=leaf")).body).toHaveLength(2);
  await before.request("POST", "/v1/runs", { flow: "next" });
  await before.close();
  const store = new Sqlite(db);
  store.exec("UPDATE definitions SET body = '{' WHERE body LIKE '%never%'");
  store.close();

  const { request } = await openApp({ db });
  const [{ id }] = (await request("GET", `/v1/runs?flow=${target}`)).body;
  expect((await request("POST", `/v1/runs/${id}/cancel`, { force: true })).status).toBe(200);
  const states = async () =>
    (await request("GET", "/v1/runs")).body.map(({ flow, status }) => `${flow} ${status}`).sort();
  const top = target === "top" ? "top canceled" : "top failed";
  await expect.poll(states).toEqual(["damaged canceled", "leaf canceled", "leaf canceled", "next succeeded", top]);
});
