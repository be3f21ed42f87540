import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { tempFolder } from "../support/folder.ts";
import { INSTANT, MINUTE, openRig } from "../triggers/rig.ts";

const HOUR = 60 * MINUTE;

async function open(flows = {}, options = {}) {
  const rig = await openRig(options);
  for (const [name, source] of Object.entries(flows)) await rig.apply(name, source);
  async function post(path, body = {}) {
    const answer = await rig.request("POST", path, body);
    expect(answer.status, answer.text).toBeLessThan(300);
    await rig.clock.rest();
    return answer.body ?? answer.text;
  }
  return {
    ...rig,
    post,
    start: async (flow) => (await post("/v1/runs", { flow })).id,
    run: (id) => rig.get(`/v1/runs/${id}`),
    poll: async (queue) => (await rig.get(`/api/tasks/poll/batch/${queue}?timeout=0&workerid=w1`))[0],
    complete: ({ taskId, workflowInstanceId }) =>
      post("/api/tasks", { taskId, workflowInstanceId, status: "COMPLETED" }),
  };
}

test("what is under way ends, nothing begins, and the hold outlasts a restart", async () => {
  const options = { clock: new SteppedClock(), db: join(tempFolder(), "baton.db") };
  const before = await open({ ship: "tasks: { pack: { worker: pack }, note: { set: { done: true } } }" }, options);
  const [begun, queued] = [await before.start("ship"), await before.start("ship")];
  const task = await before.poll("pack");
  expect(await before.post("/v1/hold")).toMatchObject({
    holds: [{ flow: null, wholeServer: false }],
    underWay: 1,
    attempts: [{ run: begun, flow: "ship", task: "pack" }],
  });
  const later = await before.start("ship");
  await before.complete(task);
  await before.close();

  const rig = await open({}, options);
  expect(await rig.poll("pack")).toBeUndefined();
  expect(await rig.get("/v1/holds")).toMatchObject({ waiting: 3, underWay: 0 });
  expect((await rig.run(begun)).attempts.map(({ status }) => status)).toEqual(["succeeded", "waiting"]);
  expect((await rig.get(`/v1/runs/${later}/why`)).summary).toMatch(/waits for "baton release", since .+ put all flows/);

  expect((await rig.post("/v1/release")).holds).toEqual([]);
  expect((await rig.run(begun)).status).toBe("succeeded");
  for (const id of [queued, later]) expect((await rig.poll("pack")).workflowInstanceId).toBe(id);
});

test("the timeouts of a held task and of all that waits for it stand still, and then go on", async () => {
  const rig = await open({
    parent: "timeout: 10m\ntasks: { sub: { call: child, timeout: 10m } }",
    child: `timeout: 10m\ntriggers: { called: { workflow: {} } }
tasks: { all: { timeout: 10m, group: { tasks: { pack: { worker: pack, timeout: 10m } } } } }`,
  });
  const id = await rig.start("parent");
  await rig.minutes(4);
  await rig.post("/v1/hold", { flow: "ch*" });
  await rig.clock.pass(HOUR);
  await rig.post("/v1/release", { flow: "ch*" });
  await rig.minutes(5);
  expect([(await rig.run(id)).status, (await rig.runs("child"))[0].status]).toEqual(["running", "running"]);
  await rig.minutes(2);
  expect(await rig.run(id)).toMatchObject({ status: "failed", cause: "timeout" });
});

test.each([
  [{}, "succeeded"],
  [{ flow: "*" }, "succeeded"],
  [{ wholeServer: true }, "running"],
])(
  "an attempt that is under way keeps its timeout, and with the hold %j its alert is left %s",
  async (hold, status) => {
    const rig = await open({
      ship: "tasks: { pack: { worker: pack, timeout: 10m } }\nalerts: { team: { call: page } }",
      page: `inputs: { alert: {} }\ntriggers: { called: { workflow: {} } }\n${INSTANT}`,
    });
    const id = await rig.start("ship");
    await rig.poll("pack");
    await rig.post("/v1/hold", hold);
    await rig.minutes(11);
    expect(await rig.run(id)).toMatchObject({ status: "failed", cause: "timeout" });
    expect(await rig.runs("baton.alert")).toMatchObject([{ status }]);
  },
);

test("triggers store runs, which wait without a timer even in the line for a lock, and can be canceled", async () => {
  const rig = await open({
    tick: `timeout: 30s\nlock: one\ntriggers: { each: { schedule: { cron: "* * * * *", overlap: allow } } }
finally: { tidy: { set: { tidy: true } } }\n${INSTANT}`,
    other: INSTANT,
  });
  await rig.post("/v1/hold", { flow: "tick" });
  await rig.minutes(3);
  expect(await rig.needs.store.nextTimers(10, {})).toEqual([]);
  expect((await rig.run(await rig.start("other"))).status).toBe("succeeded");
  await rig.cancel((await rig.runs("tick"))[0]);
  const statuses = async () => (await rig.runs("tick")).map(({ status }) => status);
  expect(await statuses()).toEqual(["canceled", "running", "running"]);
  await rig.post("/v1/release");
  expect(await statuses()).toEqual(["canceled", "succeeded", "succeeded"]);
});

test("a Conductor workflow waits too, and its timeouts with it", async () => {
  const rig = await open();
  await rig.post("/api/metadata/taskdefs", [
    { name: "pack", ownerEmail: "a@example.com", pollTimeoutSeconds: 60, totalTimeoutSeconds: 60, retryCount: 0 },
  ]);
  const branch = (name) => [{ name: "pack", taskReferenceName: name, type: "SIMPLE" }];
  await rig.post("/api/metadata/workflow", {
    name: "ship",
    ownerEmail: "a@example.com",
    timeoutSeconds: 60,
    timeoutPolicy: "TIME_OUT_WF",
    tasks: [
      { name: "fork", taskReferenceName: "fork", type: "FORK_JOIN", forkTasks: [branch("a"), branch("b")] },
      { name: "join", taskReferenceName: "join", type: "JOIN", joinOn: ["a", "b"] },
    ],
  });
  const ids = [await rig.post("/api/workflow/ship")];
  await rig.post("/v1/hold", { wholeServer: true });
  ids.push(await rig.post("/api/workflow/ship"));
  await rig.clock.pass(HOUR);
  expect(await rig.poll("pack")).toBeUndefined();
  expect((await rig.get(`/api/workflow/${ids[1]}`)).status).toBe("RUNNING");
  await rig.post("/v1/release");
  await rig.clock.pass(30_000);
  for (let count = 0; count < 4; count++) await rig.complete(await rig.poll("pack"));
  for (const id of ids) expect((await rig.get(`/api/workflow/${id}`)).status).toBe("COMPLETED");
});

test("a wide run and more runs than one turn takes are held and released", async () => {
  const rig = await open({
    wide: `tasks: { all: { each: { in: "\${{ inputs.items }}", parallel: 700, tasks: { pack: { worker: pack, timeout: 1m } } } } }
inputs: { items: { default: [${Array(700).fill(0)}] } }`,
    small: INSTANT,
  });
  const id = await rig.start("wide");
  const depth = async () => (await rig.get("/v1/queues")).find(({ name }) => name === "pack")?.depth ?? 0;
  const until = (count) => vi.waitFor(async () => expect(await rig.clock.pass(50).then(depth)).toBe(count), 20_000);
  await until(700);
  await rig.post("/v1/hold");
  await until(0);
  await Promise.all(Array.from({ length: 150 }, () => rig.request("POST", "/v1/runs", { flow: "small" })));
  await rig.clock.pass(HOUR);
  await rig.post("/v1/release");
  await until(700);
  expect((await rig.run(id)).status).toBe("running");
  const ended = async () => (await rig.runs("small")).filter(({ status }) => status === "succeeded");
  await vi.waitFor(async () => expect(await rig.clock.pass(50).then(ended)).toHaveLength(150), 20_000);
});

test("only the server's admin holds or releases the whole server", async () => {
  const rig = await open();
  const { key } = await rig.post("/v1/keys", { name: "ops", roles: ["operator"] });
  const asOperator = (path, body) => rig.request("POST", path, body, { authorization: `Bearer ${key}` });
  expect((await asOperator("/v1/hold", { wholeServer: true })).status).toBe(403);
  await rig.post("/v1/hold", { wholeServer: true });
  expect((await asOperator("/v1/release", {})).status).toBe(403);
  expect((await asOperator("/v1/release", { flow: "x" })).status).toBe(404);
  expect((await rig.post("/v1/release")).holds).toEqual([]);
});
