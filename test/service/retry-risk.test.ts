import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";

const workers = (...names) => names.map((name) => `${name}: { worker: q }`).join(", ");
const SAGA = `tasks: { ${workers("charge", "ship", "refund")}, undone: { fail: undone } },
  edges: [charge -> ship, { from: ship, on: failed, to: refund }, refund -> undone]`;
const UNDONE = 'After "ship" failed, "refund" ran, and may have undone "charge".';

async function serve(flows) {
  const { request } = await openApp();
  const files = Object.entries(flows).map(([name, source]) => ({ file: `${name}.yaml`, source }));
  if (files.length > 0) expect((await request("POST", "/v1/flows", files)).status).toBe(200);
  /** Answers every task until none is left, and gives their names. Each of `failing` fails once. */
  async function work(...failing) {
    const done = [];
    for (;;) {
      const [task] = (await request("GET", "/api/tasks/poll/batch/q?timeout=0&count=1")).body;
      if (!task) return done.join(" ");
      const [name] = task.referenceTaskName.split("__");
      const index = failing.indexOf(name);
      if (index >= 0) failing.splice(index, 1);
      done.push(name);
      const { taskId, workflowInstanceId } = task;
      await request("POST", "/api/tasks", { taskId, workflowInstanceId, status: index < 0 ? "COMPLETED" : "FAILED" });
    }
  }
  const start = async () => (await request("POST", "/v1/runs", { flow: "job" })).body.id;
  const ended = async (id) => (await request("GET", `/v1/runs/${id}?waitMs=1000`)).body.status;
  const retry = (id, body = {}) => request("POST", `/v1/runs/${id}/retry`, body);
  return { request, work, start, ended, retry };
}

const refusal = (...texts) => ({ status: 409, body: { message: texts.join(" ") } });
const advice = (task) => `Retry with --from ${task} to do that work again, or with --keep if nothing was undone.`;

test("a retry that would ship a refunded order is refused, until it is told what to do", async () => {
  const { request, work, start, retry } = await serve({ job: `{ ${SAGA} }` });
  const id = await start();
  await work("ship");
  for (const body of [{}, { dryRun: true }])
    expect(await retry(id, body)).toMatchObject(refusal(UNDONE, advice("charge")));
  const { runs } = (await request("POST", "/v1/runs/retry", {})).body;
  expect(runs).toEqual([{ id, refused: expect.stringContaining(UNDONE) }]);

  await retry(id, { keep: true });
  expect(await work("ship")).toBe("ship refund");
  await retry(id, { from: "ship" });
  expect(await work("ship")).toBe("ship refund");
  expect(await retry(id)).toMatchObject(refusal(UNDONE, advice("charge")));
  await retry(id, { from: "charge" });
  expect(await work()).toBe("charge ship");
  expect((await request("GET", `/v1/runs/${id}/history`)).text).toContain("nothing was undone");
});

test("a retry finishes an undo that failed, and the next one is refused", async () => {
  const { work, start, retry } = await serve({ job: `{ ${SAGA} }` });
  const id = await start();
  await work("ship", "refund");
  await retry(id);
  expect(await work()).toBe("refund");
  expect(await retry(id)).toMatchObject(refusal(UNDONE, advice("charge")));
});

const FAILS_OVER = (from) => `{ from: ${from}, on: failed, to: refund }, refund -> undone`;
const AFTER = `${workers("refund")}, undone: { fail: undone }`;

test.each([
  ["inside a group", `tasks: { all: { group: { ${SAGA} } } }`, {}, UNDONE],
  ["inside an item", `tasks: { all: { each: { in: [1], ${SAGA} } } }`, {}, UNDONE],
  [
    "inside a tolerated item",
    `tasks: { all: { each: { in: [1], tolerate: 1, ${SAGA} } } }`,
    { failedItems: true },
    UNDONE,
  ],
  [
    "after a group",
    `tasks: { all: { group: { tasks: { ${workers("charge", "ship")} } } }, ${AFTER} }\nedges: [${FAILS_OVER("all")}]`,
    {},
    UNDONE.replace("ship", "all"),
  ],
  [
    "after a join",
    `tasks: { all: { split: {} }, ${workers("charge", "ship")}, both: { join: all }, ${AFTER} }
edges: [all -> charge -> both, all -> ship -> both, ${FAILS_OVER("both")}]`,
    {},
    UNDONE.replace("ship", "all"),
  ],
  [
    "in the other branch",
    `tasks: { all: { split: {} }, ${workers("charge", "ship")}, ${AFTER} }\nedges: [all -> charge, all -> ship, ${FAILS_OVER("ship")}]`,
    {},
    UNDONE,
  ],
])("so is one where the refund was %s", async (_, job, how, reason) => {
  const { work, start, retry } = await serve({ job });
  const id = await start();
  await work("ship");
  expect(await retry(id, how)).toMatchObject(refusal(reason, advice("all")));
  expect((await retry(id, { ...how, keep: true })).status).toBe(200);
  expect(await work()).toBe("ship");
});

test("so is one where it was in a run that was called, however deep", async () => {
  const called = "triggers: { called: { workflow: {} } }";
  const { work, start, ended, retry } = await serve({
    job: "tasks: { order: { call: middle } }",
    middle: `{ ${called}, tasks: { inner: { call: saga } } }`,
    saga: `{ ${called}, ${SAGA} }`,
  });
  const id = await start();
  await expect.poll(() => work("ship")).toBe("charge ship refund");
  expect(await ended(id)).toBe("failed");
  const { status, body } = await retry(id);
  expect([status, body.message.replace(/run \S+\./, "run ID.")]).toEqual([
    409,
    `${UNDONE} That was in the called run ID. ${advice("order")}`,
  ]);
});

test.each([
  [
    "nothing had succeeded",
    `tasks: { s: { set: { n: 1 } }, ${workers("ship")}, ${AFTER} }\nedges: [s -> ship, ${FAILS_OVER("ship")}]`,
    "ship",
  ],
  [
    "the failure's path touched nothing",
    `tasks: { ${workers("charge", "ship")}, refund: { set: { n: 1 } }, undone: { fail: no } }\nedges: [charge -> ship, ${FAILS_OVER("ship")}]`,
    "ship",
  ],
  [
    "only other items had succeeded",
    `tasks: { all: { each: { in: [1, 2], keep_going: true, tasks: { ${workers("ship")}, ${AFTER} }, edges: [${FAILS_OVER("ship")}] } } }`,
    "ship",
  ],
  [
    "it starts over anyway",
    `tasks: { all: { group: { ${SAGA} }, finally: { tidy: { set: { n: 1 } } } } }`,
    "charge ship",
  ],
])("a plain retry goes ahead, again and again, where %s", async (_, job, path) => {
  const { work, start, retry } = await serve({ job });
  const id = await start();
  for (const _round of [1, 2]) {
    await work("ship");
    expect((await retry(id)).status).toBe(200);
  }
  expect(await work()).toBe(path);
});

test("a Conductor run whose failure workflow has run is refused too, but not by Conductor's own route", async () => {
  const { request, work, retry } = await serve({});
  const simple = (name) => ({ name: "q", taskReferenceName: name });
  await request("POST", "/api/metadata/taskdefs", [{ name: "q", retryCount: 0 }]);
  await request("PUT", "/api/metadata/workflow", [
    { name: "refund", tasks: [{ name: "wait", taskReferenceName: "wait", type: "WAIT" }] },
    { name: "job", failureWorkflow: "refund", tasks: [simple("charge"), simple("ship")] },
  ]);
  const id = (await request("POST", "/api/workflow/job", {})).text;
  await work("ship");
  expect((await retry(id)).body.message).toMatch(/^The failure workflow ran.*undone "charge".*--from charge.*--keep/);
  expect((await retry(id, { keep: true })).status).toBe(200);
  expect(await work("ship")).toBe("ship");
  expect((await request("POST", `/api/workflow/${id}/retry`)).status).toBe(204);
});
