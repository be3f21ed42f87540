import { expect, test, vi } from "vitest";
import { Background } from "../../src/runtime/background.ts";
import { Channels, SHARE } from "../../src/runtime/commit/channels.ts";
import { cascadeBelow, placeInFamily } from "../../src/runtime/commit/family-messages.ts";
import { serve } from "../service/rig.ts";
import { openRig } from "./rig.ts";

const CALLED = "triggers: { start: { manual: {} }, called: { workflow: {} } }";
const HOLD = `${CALLED}\ntasks: { wait: { signal: go } }`;
const starts = (flow) => `{ call: { flow: ${flow}, wait: false } }`;
const twice = (call) =>
  `${CALLED}\ntasks: { both: { each: { in: [1, 2], parallel: true, tasks: { again: ${call} } } } }`;
const FULL = "The number of runs that one family has going is over the limit family-runs=";

async function open(flows, options = {}) {
  const app = await serve(flows, options);
  const { store } = app.runtime;
  const runs = (filter = {}) => store.listRuns({ limit: 10_000, ...filter });
  const going = async () => (await runs()).filter(({ endedAt }) => endedAt === undefined);
  const until = (check) => vi.waitUntil(check, { timeout: 20_000, interval: 5 });
  return {
    ...app,
    runs,
    going,
    start: async (flow, input = {}) => (await app.call("POST", "/v1/runs", { flow, trigger: "start", input })).id,
    cancel: (id, body = { force: true }) => app.request("POST", `/v1/runs/${id}/cancel`, body),
    grown: (count) => until(async () => (await runs()).length >= count),
    quiet: () => until(async () => (await store.messageChannels(1)).length === 0),
    over: () => until(async () => (await going()).length + (await store.messageChannels(1)).length === 0),
  };
}

test("a call beyond the limit fails and names it, and runs that have ended make room", async () => {
  const each = (parallel, call) =>
    `${CALLED}\ntasks: { all: { each: { in: [1, 2, 3, 4, 5, 6], parallel: ${parallel}, tasks: { one: ${call} } } } }`;
  const quick = `${CALLED}\ntasks: { note: { set: { a: 1 } } }`;
  const flows = { hold: HOLD, quick, wide: each(1, starts("hold")), narrow: each(2, "{ call: quick }") };
  const app = await open(flows, { limits: { familyRuns: 4 } });
  const [wide, narrow] = [await app.start("wide"), await app.start("narrow")];
  await Promise.all([app.until(wide), app.until(narrow)]);
  expect((await app.runs({ flow: "wide" }))[0].error).toContain(`${FULL}4`);
  expect((await app.runs({ flow: "narrow" }))[0].status).toBe("succeeded");
  expect((await app.going()).map(({ flow }) => flow)).toEqual(["hold", "hold", "hold", "hold"]);
});

test.each([
  ["waits", "{ call: bomb }", { force: true }],
  ["does not wait", starts("bomb"), { force: true }],
  ["waits", "{ call: bomb }", {}],
])("a cancel overtakes a flow that calls itself twice and %s (%#)", async (_, call, body) => {
  const app = await open({ bomb: twice(call) });
  const id = await app.start("bomb");
  await app.grown(15);
  expect((await app.cancel(id, body)).status).toBe(200);
  await app.over();
  expect((await app.runs()).filter(({ status }) => status === "failed")).toEqual([]);
});

test("a forced cancel of a member ends what it started and no more, and a retry works afterwards", async () => {
  const app = await open({ hold: HOLD, middle: twice(starts("hold")), top: twice(starts("middle")) });
  const top = await app.start("top");
  await app.grown(7);
  await app.quiet();
  const [first, second] = await app.runs({ flow: "middle" });
  expect((await app.cancel(first.id, {})).status).toBe(409);
  expect((await app.cancel(first.id, { force: true, dryRun: true })).body.otherRuns).toBe(2);
  expect((await app.cancel(first.id)).body.status).toBe("succeeded");
  expect((await app.going()).map(({ startedBy }) => startedBy)).toEqual([second.id, second.id]);
  expect((await app.cancel(first.id)).body.message).toBe("The run has already succeeded, and has left nothing going.");

  const [canceled] = await app.runs({ status: "canceled" });
  expect((await app.call("POST", `/v1/runs/${canceled.id}/retry`, {})).status).toBe("running");
  await app.runtime.store.transaction((transaction) => transaction.deleteRuns([top, first.id, second.id]));
  expect((await app.cancel(second.id)).body.status).toBe("canceled");
  expect((await app.going()).map(({ id }) => id)).toEqual([canceled.id]);
  expect((await app.cancel(top)).status).toBe(200);
  expect([await app.going(), (await app.cancel(top)).status]).toEqual([[], 404]);
});

test("a forced cancel from deep in a chain reaches across any number of deleted runs, whose links go too", async () => {
  const chain = `${CALLED}
inputs: { n: {} }
tasks:
  begin: { delay: 0ms }
  next: { call: { flow: chain, wait: false, input: { n: "\${{ inputs.n + 1 }}" } } }
  wait: { signal: go }
edges: [{ from: begin, if: inputs.n < 30, to: next }, begin -> wait]`;
  const app = await open({ chain });
  await app.start("chain", { n: 0 });
  await app.grown(31);
  await vi.waitUntil(async () => (await app.going()).length === 1, { timeout: 20_000, interval: 5 });
  const { store } = app.runtime;
  const [runs, ids] = [await app.runs(), [(await app.going())[0].id]];
  while (ids.length < 31) ids.unshift(runs.find(({ id }) => id === ids[0]).startedBy);
  for (const some of [ids.slice(20, 30), ids.slice(11, 15), ids.slice(15, 20)])
    await store.transaction((transaction) => transaction.deleteRuns(some));
  expect((await app.cancel(ids[9], { force: true, dryRun: true })).body.otherRuns).toBe(1);
  expect((await app.cancel(ids[10])).status).toBe(200);
  expect(await app.going()).toEqual([]);
  await store.transaction(({ purge }) => purge.runs(app.clock.now() + 1000, ""));
  expect([await app.runs(), (await store.families.links(ids)).size]).toEqual([[], 0]);
});

test("a forced cancel waits for an answer from a called run only to keep a lock", async () => {
  const calls = `${CALLED}\ntasks: { one: { call: hold } }`;
  const app = await open({ hold: HOLD, free: calls, locked: calls.replace("call: hold", "call: hold, lock: db") });
  const post = vi.spyOn(app.runtime.outbox, "post");
  for (const [flow, status, answers] of [
    ["free", "canceled", 0],
    ["locked", "canceling", 1],
  ]) {
    const id = await app.start(flow);
    await vi.waitUntil(async () => (await app.going()).length === 2, { timeout: 20_000, interval: 5 });
    expect((await app.cancel(id)).body.status).toBe(status);
    await app.over();
    expect(post.mock.calls.filter(([{ body }]) => body.type === "childEnded")).toHaveLength(answers);
    expect(post.mock.calls.filter(([{ body }]) => body.type === "cancel")).toHaveLength(answers);
  }
});

test("a forced cancel reaches a called run that its caller's retry is about to bring back", async () => {
  const child = `${CALLED}\ntasks: { work: { worker: q } }`;
  const app = await open({ child, caller: `${CALLED}\ntasks: { one: { call: child } }` });
  const id = await app.start("caller");
  const [{ attempt, claim }] = (await app.call("POST", "/v1/work", { queue: "q", waitMs: 20_000 })).tasks;
  await app.call("POST", "/v1/work", { results: [{ attempt, claim, status: "failed" }] });
  await app.over();
  const { outbox } = app.runtime;
  const deliver = outbox.post.bind(outbox);
  vi.spyOn(outbox, "post").mockImplementation((message) =>
    message.body.type === "control" ? undefined : deliver(message),
  );
  await app.call("POST", `/v1/runs/${id}/retry`, {});
  await app.cancel(id);
  outbox.takeUp();
  await app.quiet();
  expect((await app.runs()).map(({ status }) => status)).toEqual(["canceled", "canceled"]);
});

test("a key's forced cancel ends another flow's run only if that is waited for", async () => {
  const app = await open({ hold: HOLD, own_calls: twice("{ call: hold }"), own_starts: twice(starts("hold")) });
  const [calling, starting] = [await app.start("own_calls"), await app.start("own_starts")];
  await Promise.all([app.grown(6), app.until(starting)]);
  const { key } = await app.call("POST", "/v1/keys", { name: "team", roles: ["operator"], flows: ["own_*"] });
  const cancel = (id) =>
    app.request("POST", `/v1/runs/${id}/cancel`, { force: true }, { authorization: `Bearer ${key}` });
  expect([(await cancel(calling)).status, (await cancel(starting)).status]).toEqual([200, 403]);
  expect((await app.going()).map(({ startedBy }) => startedBy)).toEqual([starting, starting]);
});

test("a retry waits for a forced cancel that would end what it starts", async () => {
  const app = await open({ hold: HOLD, top: `${CALLED}\ntasks: { wait: { signal: go }, next: ${starts("hold")} }` });
  const id = await app.start("top");
  const post = vi.spyOn(app.runtime.outbox, "post").mockReturnValue(undefined);
  await app.cancel(id);
  post.mockRestore();
  expect(await app.runtime.store.undeliveredMessages()).toHaveLength(1);
  await app.call("POST", `/v1/runs/${id}/retry`, {});
  await app.call("POST", `/v1/runs/${id}/signal`, { name: "go" });
  await app.grown(2);
  expect((await app.runs({ flow: "hold" }))[0].status).toBe("running");
});

test("cascades, which wait for cancels, never keep those from being delivered", async () => {
  const deliver = async ({ id }) => (id === "cancel" ? "delivered" : new Promise(() => {}));
  const channels = new Channels(undefined, new Background(undefined, undefined), deliver);
  const offer = (id, message, sender) => channels.offer({ id, ...message, ...placeInFamily(message, { id: sender }) });
  for (let n = 0; n < 4 * SHARE.count; n++) offer(`cascade ${n}`, cascadeBelow(`${n}`, `${n}`), `${n}`);
  expect(await offer("cancel", { to: "child", body: { type: "cancel" } }, "0")).toBe("delivered");
});

test("a chain is longer than the limit, and a forced cancel in its middle reaches its far end and no other's", async () => {
  const chain = `${CALLED}\ntasks: { next: ${starts("chain")} }`;
  const app = await open({ chain, top: twice(starts("chain")) }, { limits: { familyRuns: 12 } });
  const top = await app.start("top");
  await app.grown(70);
  const all = await app.runs();
  const below = (id) => all.find(({ startedBy }) => startedBy === id);
  let middle = below(top);
  for (let links = 0; links < 10; links++) middle = below(middle.id);
  expect((await app.cancel(middle.id)).status).toBe(200);
  await app.grown((await app.runs()).length + 10);
  const branches = (await app.runs({ status: "canceled" })).map(({ lineage }) => lineage[1]);
  expect(new Set(branches)).toEqual(new Set([middle.lineage[1]]));
  expect(await app.runtime.leftGoing(middle.id)).toEqual([]);
  await app.cancel(top);
  await app.over();
});

test("a forced cancel ends what `after` started, but neither an alert nor what tells of the cancel", async () => {
  const after = (flow, on) =>
    `triggers: { then: { workflow: { after: ${flow}, on: [${on}] } } }\ntasks: { wait: { signal: go } }`;
  const flows = {
    told: `inputs: { alert: {} }\n${HOLD}`,
    job: `${CALLED}\nalerts: { people: { call: told } }\ntasks: { stop: { fail: no } }`,
    next: after("job", "failed"),
    last: after("next", "canceled"),
  };
  const app = await open(flows, { hasScheduler: true, limits: { familyRuns: 3 } });
  const id = await app.start("job");
  await app.grown(4);
  await app.cancel(id);
  await app.grown(5);
  await app.quiet();
  expect((await app.going()).map(({ flow }) => flow).sort()).toEqual(["last", "told"]);
});

test("events that start workflows are in the family, as are failure workflows", async () => {
  const app = await open({}, { limits: { familyRuns: 12 } });
  const task = (type, ref, more) => ({ name: ref, taskReferenceName: ref, type, ...more });
  const define = (name, tasks, more?) =>
    app.call("POST", "/api/metadata/workflow", { name, version: 1, tasks, ...more });
  await define("echo", [
    ...["a", "b"].map((ref) => task("EVENT", ref, { sink: "conductor:go" })),
    task("HUMAN", "wait"),
  ]);
  const action = { action: "start_workflow", start_workflow: { name: "echo" } };
  await app.call("POST", "/api/event", { name: "again", event: "conductor:echo:go", active: true, actions: [action] });
  const stop = task("TERMINATE", "stop", { inputParameters: { terminationStatus: "FAILED" } });
  await define("fails", [stop], { failureWorkflow: "echo" });
  const id = await app.call("POST", "/api/workflow/fails", {});
  await app.grown(2);
  await app.quiet();
  expect((await app.going()).length).toBeLessThanOrEqual(12);
  expect(app.warnings.at(-1)).toContain(`${FULL}12`);
  await app.cancel(id);
  await app.over();
});

test("a forced cancel goes on after a crash, and the call that was on its way never begins", async () => {
  const rig = await openRig();
  const id = await rig.start("call:start:worker:a start:worker:b");
  vi.spyOn(rig.runtime.outbox, "post").mockReturnValue(undefined);
  await rig.restart();
  const other = await rig.start("start:worker:c");
  vi.spyOn(rig.runtime.outbox, "post").mockReturnValue(undefined);
  const late = await rig.start("start:worker:d");
  for (const run of [id, late]) await rig.send(run, { type: "cancel", force: true }, "operator");
  await rig.restart();
  const going = await rig.store.listRuns({ status: "running", limit: 9 });
  expect(going.map(({ startedBy }) => startedBy)).toEqual([other]);
  const [never] = await rig.store.listRuns({ flow: "worker:d", limit: 1 });
  expect([await rig.outline(never.id), await rig.store.undeliveredMessages()]).toEqual(["canceled: ", []]);
});

test("a flood waits in the store, also at a start, and another family's call goes past it", async () => {
  const rig = await openRig();
  const post = vi.spyOn(rig.runtime.outbox, "post").mockReturnValue(undefined);
  const flood = await rig.start("worker:a");
  const call = { type: "call", call: { dialect: "chain", flow: "worker:b", input: {} }, wait: false, depth: 0 };
  await rig.runtime.send(flood, (live) => {
    for (let n = 0; n < 3 * SHARE.count; n++) live.post({ to: `child-${n}`, body: call });
  });
  await rig.start("call:worker:b");
  post.mockRestore();
  const read = vi.spyOn(rig.store, "undeliveredMessages");
  await rig.restart();
  const pages = read.mock.settledResults.map(({ value }) => value.length);
  expect(Math.max(...pages)).toBe(SHARE.count);
  const started = rig.commits.flat().filter(({ version, head }) => version === 1 && head.after.lineage);
  expect(started).toHaveLength(3 * SHARE.count + 1);
  expect(started.findIndex(({ head }) => head.after.parent)).toBeLessThanOrEqual(2 * SHARE.count);
});

test("a long inbox hides no other, and large messages are read a few at a time", async () => {
  const rig = await openRig();
  const sent = { a: [1, 1, 1, 1], b: [9000, 20_000], c: [1] };
  const { messages, unfinished } = await rig.store.transaction(async (transaction) => {
    for (const [to, sizes] of Object.entries(sent))
      for (const [n, size] of sizes.entries())
        await transaction.putMessage({ id: to + n, to, body: { type: "cancel", reason: "x".repeat(size) } });
    return transaction.readInboxes(["a", "b", "c"], 4, (_to, bytes) => bytes < 10_000);
  });
  expect(messages.map(({ id, body }) => `${id} ${body.reason.length}`).slice(3)).toEqual(["a3 1", "b0 9000", "c0 1"]);
  expect([...unfinished]).toEqual(["a", "b"]);
});
