import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { admit } from "../../src/runtime/queues/rates.ts";
import { batonTest } from "../service/rig.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";
import { heldExecutor } from "./rig.ts";
import { SteppedClock } from "./stepped-clock.ts";

const MINUTE = 60_000;
/** The window includes both its ends. */
const WINDOW = MINUTE + 1;
const rate = (limit = 2, name = "partner") => `rate: { name: "${name}", limit: ${limit}, per: 1m }`;
const note = (more) => `tasks: { a: { set: { done: true }, ${more} } }`;

async function open(flows, options = {}) {
  const { clock = new SteppedClock() } = options;
  const app = await openApp({ ...options, clock });
  async function call(method, path, body?) {
    const answer = await app.request(method, path, body);
    expect(answer.status, answer.text).toBeLessThan(300);
    await clock.rest();
    return answer.body;
  }
  for (const [name, source] of Object.entries(flows)) await call("POST", "/v1/flows", { file: `${name}.yaml`, source });
  const ids = options.ids ?? [];
  const run = (n) => call("GET", `/v1/runs/${ids[n]}`);
  return {
    ...app,
    clock,
    call,
    ids,
    run,
    /** Runs are known by their number, in order of starting. */
    async start(names, input = {}) {
      for (const flow of names.split(" ")) {
        ids.push((await call("POST", "/v1/runs", { flow, input })).id);
        await clock.pass(1);
      }
    },
    why: (n) => call("GET", `/v1/runs/${ids[n]}/why`),
    cancel: (n) => call("POST", `/v1/runs/${ids[n]}/cancel`, {}),
    succeeded: async () =>
      (await Promise.all(ids.map((_, n) => run(n)))).flatMap(({ status }, n) => (status === "succeeded" ? n : [])),
    claim: async (count = 20) =>
      (await call("POST", "/v1/work", { queue: "q", worker: "w", count, waitMs: 0 })).tasks.map(({ run }) =>
        ids.indexOf(run),
      ),
  };
}

test("a rate is shared by flows, goes by priority and arrival, and holds through a restart", async () => {
  const options = { clock: new SteppedClock(), db: join(tempFolder(), "baton.db"), ids: [] };
  const before = await open({ low: note(rate()), high: `priority: 5\n${note(rate())}` }, options);
  await before.start("low low low low low high");
  expect(await before.succeeded()).toEqual([0, 1]);
  expect((await before.why(3)).waits).toMatchObject([
    { kind: "rate", text: '"a" is number 3 in line for the rate "partner", which lets at most 2 begin in 1 minute' },
  ]);
  expect((await before.run(3)).attempts).toMatchObject([{ status: "waiting", rate: "partner" }]);
  await before.cancel(2);
  await before.close();

  const rig = await open({}, options);
  await rig.clock.pass(MINUTE - 10);
  expect(await rig.succeeded()).toEqual([0, 1]);
  await rig.clock.pass(20);
  expect(await rig.succeeded()).toEqual([0, 1, 3, 5]);
  const waits = await rig.runtime.readRun(rig.ids[3], ({ run }) => run.attempt(1).waits);
  expect(waits.map(({ kind, from, to }) => [kind, to - from])).toEqual([["rate", MINUTE + 13]]);
});

test("a worker that comes late gets no burst, and tasks without the rate pass those that wait", async () => {
  const rig = await open({ paced: `tasks: { a: { worker: q, ${rate()} } }`, free: "tasks: { a: { worker: q } }" });
  await rig.start("paced paced paced paced paced paced free");
  for (const _ of [1, 2, 3]) await rig.clock.pass(WINDOW);
  expect([await rig.claim(1), await rig.claim(1), await rig.claim(1), await rig.claim()]).toEqual([[0], [1], [6], []]);
  for (const next of [2, 4]) {
    await rig.clock.pass(WINDOW);
    expect(await rig.claim()).toEqual([next, next + 1]);
  }
});

test("a queued attempt gives up its room to a higher priority, and when it is canceled", async () => {
  const flow = (priority) => `tasks: { a: { worker: q, priority: ${priority}, ${rate(1)} } }`;
  const rig = await open({ low: flow(0), high: flow(1) });
  await rig.start("low low low");
  await rig.cancel(0);
  expect((await rig.run(1)).attempts).toMatchObject([{ status: "queued" }]);
  await rig.start("high");
  for (const next of [3, 1, 2]) {
    expect(await rig.claim()).toEqual([next]);
    await rig.clock.pass(WINDOW);
  }
});

test("each namespace has its own rate of a name", async () => {
  const rig = await open({ f: note(rate(1)) });
  await rig.start("f f");
  await rig.call("POST", "/v1/namespaces", { name: "red" });
  const inRed = async (method, path, body?) =>
    (await rig.request(method, path, body, { authorization: `Bearer ${rig.key}`, "baton-namespace": "red" })).body;
  await inRed("POST", "/v1/flows", { file: "f.yaml", source: note(rate(1)) });
  for (const _ of [1, 2]) await inRed("POST", "/v1/runs", { flow: "f" });
  const statuses = async () => (await inRed("GET", "/v1/runs")).map(({ status }) => status).sort();
  expect(await statuses()).toEqual(["running", "succeeded"]);
  await rig.clock.pass(WINDOW);
  expect(await statuses()).toEqual(["succeeded", "succeeded"]);
});

test("slots that come free let no burst through, and go by priority", async () => {
  const command = heldExecutor({ slots: 1 });
  const flows = { slow: "tasks: { a: { run: x } }", paced: `tasks: { a: { run: x, ${rate(1)} } }` };
  const urgent = "tasks: { g: { priority: 1, group: { tasks: { a: { run: x } } } } }";
  const rig = await open({ ...flows, urgent }, { executors: { command } });
  await rig.start("slow paced paced urgent");
  await rig.clock.pass(WINDOW);
  for (const n of [0, 1, 2]) {
    command.calls[n].finish({ status: "succeeded", output: {} });
    await rig.clock.pass(1);
  }
  const begun = () => command.calls.map(({ runId }) => rig.ids.indexOf(runId));
  expect(begun()).toEqual([0, 3, 1]);
  await rig.clock.pass(WINDOW);
  // The command before it may have been slow to start.
  expect(begun()).toEqual([0, 3, 1]);
  await rig.clock.pass(500);
  expect(begun()).toEqual([0, 3, 1, 2]);
});

test("a lock goes by priority, and lets no burst through", async () => {
  const rig = await open({
    holder: "tasks: { a: { worker: q, lock: l } }",
    paced: note(`lock: l, ${rate(1)}, timeout: 1s`),
    urgent: note("lock: l, priority: 1"),
  });
  await rig.start("holder paced paced urgent");
  for (const _ of [1, 2]) await rig.clock.pass(WINDOW);
  expect((await rig.why(1)).summary).toContain('number 2 in line for the lock "l"');
  await rig.cancel(0);
  expect(await rig.succeeded()).toEqual([1, 3]);
  await rig.clock.pass(WINDOW);
  expect(await rig.succeeded()).toEqual([1, 2, 3]);
});

test("a rate paces calls, and their timeout leaves out the wait", async () => {
  const rig = await open({
    child: `triggers: { called: { workflow: {} } }\n${note("timeout: 1s")}`,
    f: `tasks: { a: { call: child, ${rate(1)}, timeout: 1s } }`,
  });
  await rig.start("f f");
  expect(await rig.succeeded()).toEqual([0]);
  await rig.clock.pass(WINDOW);
  expect(await rig.succeeded()).toEqual([0, 1]);
});

test("a lock passes on at once when its holder is canceled by force", async () => {
  const rig = await open({ holder: "tasks: { a: { worker: q, lock: l } }", next: note("lock: l") });
  await rig.start("holder next");
  expect(await rig.succeeded()).toEqual([]);
  await rig.call("POST", `/v1/runs/${rig.ids[0]}/cancel`, { force: true });
  expect(await rig.succeeded()).toEqual([1]);
});

test("a workers' queue goes by the task's priority, and else by the flow's", async () => {
  const flow = (top, own = "") => `priority: ${top}\ntasks: { a: { worker: q${own} } }`;
  const rig = await open({ last: flow(-1), plain: flow(0), high: flow(2), own: flow(9, ", priority: 1") });
  await rig.start("last plain own high");
  expect(await rig.claim()).toEqual([3, 2, 1, 0]);
});

test("a flow's rate holds starts back for each name, also after a hold and for a retry of one that never began", async () => {
  const rig = await open({
    f: `inputs: { who: { type: string } }\n${rate(1, "${{ inputs.who }}")}\n${note("timeout: 1s")}`,
  });
  await rig.start("f f f f", { who: "a" });
  await rig.start("f", { who: "b".repeat(300) });
  expect(await rig.run(1)).toMatchObject({ status: "running", rate: "a", attempts: [] });
  expect((await rig.why(2)).summary).toContain('the run is number 2 in line for the rate "a"');
  await rig.cancel(3);
  await rig.call("POST", `/v1/runs/${rig.ids[3]}/retry`, {});
  await rig.call("POST", "/v1/hold", {});
  for (const _ of [1, 2, 3]) await rig.clock.pass(WINDOW);
  expect((await rig.why(2)).summary).toContain("baton release");
  await rig.call("POST", "/v1/release", {});
  expect(await rig.succeeded()).toEqual([0, 1, 4]);
  for (const _ of [1, 2]) await rig.clock.pass(WINDOW);
  expect(await rig.succeeded()).toEqual([0, 1, 2, 3, 4]);
});

test.each([
  ["a task's", (limit) => note(rate(limit))],
  ["a flow's", (limit) => `${rate(limit)}\n${note("timeout: 1s")}`],
])("a run that is migrated waits for %s new limit", async (_whose, flow) => {
  const rig = await open({ f: flow(1) });
  await rig.start("f f f");
  await rig.call("POST", "/v1/flows", { file: "f.yaml", source: flow(2) });
  for (const id of rig.ids.slice(1)) await rig.call("POST", `/v1/runs/${id}/migrate`, {});
  expect(await rig.succeeded()).toEqual([0, 1]);
  await rig.clock.pass(WINDOW);
  expect(await rig.succeeded()).toEqual([0, 1, 2]);
});

test("a migration gives a waiting retry its new delay, and does not ask retry.if again", async () => {
  const flow = (delay) =>
    `tasks: { a: { fail: busy, retry: { attempts: 2, delay: ${delay}, if: tasks.a.status == "failed" } } }`;
  const rig = await open({ f: flow("1h") });
  await rig.start("f");
  await rig.call("POST", "/v1/flows", { file: "f.yaml", source: flow("1m") });
  await rig.call("POST", `/v1/runs/${rig.ids[0]}/migrate`, {});
  await rig.clock.pass(WINDOW);
  expect((await rig.run(0)).attempts.map(({ status }) => status)).toEqual(["failed", "failed"]);
});

test("a line that waits is left alone, and the row of a rate that is not used goes, also after a restart", async () => {
  const options = { clock: new SteppedClock(), db: join(tempFolder(), "baton.db") };
  const rig = await open({ f: note("rate: { name: r, limit: 1, per: 10m }") }, options);
  await rig.start("f f");
  const { store } = rig.runtime;
  const peek = vi.spyOn((await store.transaction(async (each) => each)).constructor.prototype, "peekLock");
  for (let minute = 0; minute < 9; minute++) await rig.clock.pass(MINUTE);
  expect(peek).not.toHaveBeenCalled();
  peek.mockRestore();
  await rig.clock.pass(WINDOW);
  expect(await rig.succeeded()).toEqual([0, 1]);
  await rig.close();
  const { runtime } = await open({}, options);
  const row = async () => (await runtime.store.readLimits(["rate r"])).get("rate r");
  expect(await row()).not.toBeNull();
  for (let minute = 0; minute < 24; minute++) await rig.clock.pass(MINUTE);
  expect(await row()).toBeNull();
});

/** One rate's row. `ask` gives the wait. */
function rateRow() {
  const row = {
    state: null,
    ask(nowMs, count, windowMs, admission = "start", priority = 0) {
      const limits = { nowMs, limit: () => row.state, setLimit: (_, next) => (row.state = next) };
      return admit(limits, { name: "r", count, windowMs }, admission, priority);
    },
  };
  return row;
}

test("a short window does not make a long one of the same name forget, nor its row grow", () => {
  const row = rateRow();
  expect(row.ask(0, 2000, 60 * MINUTE)).toBe(0);
  for (let n = 1; n < 2000; n++) expect(row.ask(n * 100, 20, 1000)).toBe(0);
  expect(row.ask(10 * MINUTE, 2000, 60 * MINUTE)).toBeGreaterThan(50 * MINUTE);
  expect(row.state.uses.length).toBeLessThan(40);
});

test("unclaimed work of mixed priorities keeps the row of a large rate small", () => {
  const row = rateRow();
  for (let n = 0; n < 500; n++) expect(row.ask(n, 100_000, 1440 * MINUTE, "pass", n % 2)).toBe(0);
  expect(row.state.passes).toEqual([
    [498, 250],
    [499, 250, 1],
  ]);
});

test("an executor's work is given time to arrive, and the first after a pause is given more", () => {
  const row = rateRow();
  const waits = [0, 0, 1501, 1501, 9000, 9000].map((nowMs) => row.ask(nowMs, 1, 1000, "dispatch"));
  expect(waits).toEqual([0, 1501, 0, 1051, 0, 1501]);
});

test("a test waits for rates on its own clock, and retries count", async () => {
  const { code, cases } = await batonTest({
    "f.yaml": `tasks:
  a: { worker: q, ${rate()}, retry: { attempts: 5 } }
outputs: { minute: "\${{ new Date().getUTCMinutes() }}" }`,
    "f.test.yaml": `cases:
- { name: paced, start: "2031-05-01T00:00:00Z", mocks: { a: [{ error: no, times: 4 }, {}] }, expect: { outputs: { minute: 2 } } }`,
  });
  expect([code, cases[0].differences]).toEqual([0, []]);
});
