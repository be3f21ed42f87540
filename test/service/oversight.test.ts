import { expect, test } from "vitest";
import { serve } from "./rig.ts";

const ITEMS = `
tasks:
  all:
    each:
      in: [a, b]
      parallel: true
      tolerate: TOLERATE
      tasks: { load: { worker: load }, note: { worker: note } }
  publish: { worker: publish }`;

test("failures that differ only in ids, times and ports are one group, and codes tell groups apart", async () => {
  const { start, work, until, call, clock } = await serve({ pay: "tasks: { charge: { worker: charge } }" });
  const errors = [
    "Order A17 got 503 from 10.0.0.1:8443 at 2030-01-01T03:00:00Z",
    "Order 90210 got 503 from 10.0.0.22:80 at 2030-01-02T04:00:00Z",
    "Order A18 got 429 from 10.0.0.1:8443 at 2030-01-01T03:00:00Z",
  ];
  for (const error of errors) {
    const id = await start("pay");
    await work("charge", {}, error);
    await until(id);
    clock.advance(1000);
  }
  expect(await call("GET", "/v1/failures")).toMatchObject({
    total: 3,
    groups: [
      { count: 2, task: "charge", error: errors[1] },
      { count: 1, error: errors[2] },
    ],
  });
  expect(await call("GET", "/v1/failures?limit=1")).toMatchObject({ total: 3, groups: [{ count: 1 }] });
});

test("the inbox has only approvals that wait, whatever other runs' data looks like", async () => {
  const { start, call } = await serve({
    ask: "tasks: { sure: { approval: Sure?, timeout: 1h } }",
    decoy: "tasks: { w: { worker: { queue: w, input: { asks: true, status: running } } } }",
  });
  const [answered, waiting] = [await start("ask"), await start("ask"), await start("decoy")];
  await call("POST", `/v1/runs/${answered}/approve`);
  const [only, ...others] = await call("GET", "/v1/approvals");
  expect([only.run, only.prompt, others]).toEqual([waiting, "Sure?", []]);
  expect(Date.parse(only.expiresAt) - Date.parse(only.since)).toBe(3_600_000);
});

test.each([
  ["stopped the run", 0, ["note", "publish"]],
  ["was tolerated", 1, ["note"]],
])("a skipped item that %s goes on after its task", async (_, tolerate, after) => {
  const { start, work, until, call } = await serve({ f: ITEMS.replace("TOLERATE", String(tolerate)) });
  const id = await start("f");
  await work("load", {}, "junk");
  for (const queue of ["load", "note", ...(tolerate ? ["publish"] : [])]) await work(queue);
  await until(id);
  const { attempts } = await call("POST", `/v1/runs/${id}/resolve`, { task: "load", as: "skipped", reason: "Junk" });
  await call("POST", `/v1/runs/${id}/retry`, { failedItems: true });
  for (const queue of after) await work(queue);
  await until(id);
  const run = await call("GET", `/v1/runs/${id}`);
  expect([run.status, run.attempts.slice(attempts.length).map(({ task }) => task)]).toEqual(["succeeded", after]);
  expect(run.attempts[0].items).toMatchObject({ succeeded: 2, failed: 0 });
  expect((await call("GET", `/v1/runs/${id}/history`)).slice(1)).toMatchObject([
    { action: "skipped", task: "load", item: 0, by: "admin", note: "Junk" },
    { action: "retried" },
  ]);
});

test("an item's rejected approval cannot be skipped into a yes", async () => {
  const { start, call, request } = await serve({
    f: "tasks: { all: { each: { in: [a], tasks: { ok: { approval: Ok? } } } } }",
  });
  const id = await start("f");
  await call("POST", `/v1/runs/${id}/reject`);
  const answer = await request("POST", `/v1/runs/${id}/resolve`, { task: "ok", as: "skipped", reason: "Hurry" });
  expect(answer.body).toEqual({ status: 409, message: '"ok" is an approval. Retry the run to ask again.' });
});

test.each([
  [0, "failed"],
  [2, "succeeded"],
])(
  "with %i tolerated, one failed item is retried alone, and a later retry takes the other",
  async (tolerate, status) => {
    const each = `in: [a, b, c], parallel: true, tolerate: ${tolerate}, tasks: { load: { worker: load } }`;
    const { start, work, until, call, request } = await serve({ f: `tasks: { all: { each: { ${each} } } }` });
    const id = await start("f");
    async function settled(errors) {
      for (const error of errors) await work("load", {}, error);
      await until(id);
      const { status, attempts } = await call("GET", `/v1/runs/${id}`);
      return [status, attempts[0].items.failed, attempts[0].items.succeeded, attempts.slice(4).map(({ item }) => item)];
    }
    expect(await settled(["junk", "junk", undefined])).toEqual([status, 2, 1, []]);
    expect((await request("POST", `/v1/runs/${id}/retry`, { item: 2 })).status).toBe(409);
    await call("POST", `/v1/runs/${id}/retry`, { item: 1 });
    expect(await settled([undefined])).toEqual([status, 1, 2, [1]]);
    await call("POST", `/v1/runs/${id}/retry`, { failedItems: true });
    expect(await settled([undefined])).toEqual(["succeeded", 0, 3, [1, 0]]);
  },
);
