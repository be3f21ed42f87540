import { describe, expect, test, vi } from "vitest";
import { EXECUTOR_NAMES } from "../../src/conductor/tasks/executed.ts";
import { conductorApi, simple } from "../conductor/api.ts";
import { openApp } from "../support/app.ts";
import { heldExecutor, OUTAGE } from "./rig.ts";
import { SteppedClock } from "./stepped-clock.ts";

const TIMED = "timeout: 4s, retry: { attempts: 2 }";
const CALLED = "triggers: { called: { workflow: {} } }";
const DONE = { status: "succeeded", output: { paid: true } };

/** A server whose executors end when the test says so, and whose store can be taken away. */
async function serve(flows, settings = {}) {
  const [clock, job] = [new SteppedClock(), heldExecutor(settings)];
  const names = ["command", "http", "sql", "mail", "script", "send", "receive", EXECUTOR_NAMES.HTTP];
  const server = await openApp({ clock, executors: Object.fromEntries(names.map((name) => [name, job])) });
  const api = conductorApi(server.request);
  for (const [name, source] of Object.entries(flows)) {
    const saved = await server.request("POST", "/v1/flows", { file: `${name}.yaml`, source });
    expect(saved.status, saved.text).toBe(200);
  }
  async function pass(seconds) {
    for (let passed = 0; passed < seconds; passed++) await clock.pass(1000);
  }
  return {
    ...server,
    api,
    job,
    pass,
    /** Resolves once so many executions have begun. */
    async start(count = 1) {
      const { id } = (await server.request("POST", "/v1/runs", { flow: "f" })).body;
      const begun = (calls) => vi.waitUntil(() => job.calls.length >= calls, { interval: 1, timeout: 10_000 });
      // A copy's sender waits for this.
      if (count > 1) await begun(1).then(() => job.calls[0].keep({}));
      await begun(count);
      await clock.rest();
      return id;
    },
    async outline(id) {
      await clock.rest();
      const { status, attempts } = (await server.request("GET", `/v1/runs/${id}`)).body;
      return [status, ...attempts.map(({ task, status, cause }) => `${task}:${cause ?? status}`)].join(" ");
    },
    async whileDown(work) {
      const failing = vi.spyOn(server.needs.server.store, "transaction").mockRejectedValue(OUTAGE);
      await work();
      await clock.rest();
      failing.mockRestore();
      expect(new Set([OUTAGE, ...server.errors.splice(0)])).toEqual(new Set([OUTAGE]));
    },
  };
}

const VERBS = {
  run: "run: pay",
  http: 'http: "http://localhost/"',
  sql: 'sql: { url: "sqlite::memory:", query: SELECT 1 }',
  mail: "mail: { to: a@example.com, subject: Paid, text: Thanks }",
  script: "script: return 1",
  copy: "copy: { from: /a, to: /b }",
};
const AROUND = {
  ...Object.fromEntries(
    Object.entries(VERBS).map(([name, verb]) => [
      `its own ${name} task`,
      { f: `tasks: { pay: { ${verb}, ${TIMED} } }` },
    ]),
  ),
  "a group": { f: `tasks: { g: { group: { tasks: { pay: { run: pay } } }, ${TIMED} } }` },
  "an each": { f: `tasks: { e: { each: { in: [1], tasks: { pay: { run: pay } } }, ${TIMED} } }` },
  "a join": {
    f: "tasks: { s: { split: {}, retry: { attempts: 2 } }, pay: { run: pay }, j: { join: s, timeout: 4s } }\nedges: [s -> pay -> j]",
  },
  "the flow": { f: "timeout: 4s\ntasks: { pay: { run: pay } }" },
  "a call two flows up": {
    inner: `${CALLED}\ntasks: { pay: { run: pay } }`,
    middle: `${CALLED}\ntasks: { m: { call: inner } }`,
    f: `tasks: { c: { call: middle, ${TIMED} } }`,
  },
};

describe.each(Object.keys(AROUND))("under the timeout of %s", (name) => {
  const count = name.includes("copy") ? 2 : 1;

  test("work that ends during an outage keeps its result", async () => {
    const { job, start, pass, whileDown, outline } = await serve(AROUND[name]);
    const id = await start(count);
    await whileDown(async () => {
      await pass(1);
      for (const call of job.calls) call.finish(DONE);
      await pass(9);
    });
    await pass(1);
    expect([await outline(id), job.calls.length]).toEqual([
      expect.stringMatching(/^succeeded( \S+:succeeded)+$/),
      count,
    ]);
  });

  test("work that goes on is stopped on time during an outage, and has timed out after it", async () => {
    const { job, start, pass, whileDown, request } = await serve(AROUND[name]);
    const id = await start(count);
    await whileDown(async () => {
      await pass(3);
      expect(job.calls[0].signal.aborted).toBe(false);
      await pass(1);
      expect(job.calls.map(({ signal }) => signal.aborted)).not.toContain(false);
    });
    await pass(1);
    const run = (await request("GET", `/v1/runs/${id}`)).body;
    const ended = name === "the flow" ? run : run.attempts[0];
    expect([ended.cause, ended.error]).toEqual(["timeout", expect.stringMatching(/imed out after 4s$/)]);
  });
});

test("a timeout shows while its work is still stopping", async () => {
  const { job, start, pass, outline } = await serve(AROUND["the flow"], { ignoresAbort: true });
  const id = await start();
  await pass(4);
  expect(await outline(id)).toBe("canceling pay:canceling");
  job.calls[0].finish({ status: "canceled" });
  expect(await outline(id)).toBe("failed pay:canceled");
});

test("what follows in a group that is out of time does not begin", async () => {
  const f = "tasks: { g: { group: { tasks: { pay: { run: pay }, ship: { run: ship } } }, timeout: 4s } }";
  const { job, start, pass, whileDown, outline } = await serve({ f });
  const id = await start();
  await whileDown(() => Promise.all([job.calls[0].finish(DONE), pass(9)]));
  await pass(1);
  expect([await outline(id), job.calls.length]).toEqual(["failed g:timeout pay:succeeded ship:canceled", 1]);
});

test("a race that was won in time is not lost to the branch that overran", async () => {
  const f = `tasks: { s: { split: {} }, slow: { run: a }, pay: { run: b }, j: { join: { split: s, need: any }, timeout: 4s } }
edges: [s -> slow -> j, s -> pay -> j]`;
  const { job, start, pass, whileDown, outline, clock } = await serve({ f });
  const id = await start(2);
  await whileDown(async () => {
    // So its result is tried again later than the other's.
    await clock.pass(500);
    job.calls[1].finish(DONE);
    await pass(9);
  });
  await pass(2);
  expect(await outline(id)).toBe("succeeded s:succeeded slow:canceled pay:succeeded j:succeeded");
});

test("a branch that outlives its join is not bound by the join's timeout", async () => {
  const f = `tasks: { s: { split: {} }, aside: { run: a }, quick: { delay: 1s }, j: { join: s, timeout: 4s } }
edges: [s -> aside, s -> quick -> j]`;
  const { job, start, pass } = await serve({ f });
  await start();
  await pass(9);
  expect(job.calls[0].signal.aborted).toBe(false);
});

test("work that ends as its run is canceled keeps its result, and a retry goes on after it", async () => {
  const f = "tasks: { pay: { run: pay }, ship: { worker: ship } }";
  const { job, start, request, outline } = await serve({ f }, { ignoresAbort: true });
  const id = await start();
  await request("POST", `/v1/runs/${id}/cancel`, {});
  job.calls[0].finish(DONE);
  expect(await outline(id)).toBe("canceled pay:succeeded");
  await request("POST", `/v1/runs/${id}/retry`, {});
  expect([await outline(id), job.calls.length]).toEqual(["running pay:succeeded ship:queued", 1]);
});

test("a server that is stopping during an outage keeps trying to store a result", async () => {
  const { job, start, pass, whileDown, outline, runtime } = await serve({ f: "tasks: { pay: { run: pay } }" });
  const id = await start();
  runtime.stop(20_000);
  await whileDown(() => Promise.all([job.calls[0].finish(DONE), pass(9)]));
  await pass(1);
  expect(await outline(id)).toBe("succeeded pay:succeeded");
});

describe("Conductor's HTTP task", () => {
  async function requesting() {
    const server = await serve({});
    const times = { timeoutSeconds: 4, responseTimeoutSeconds: 4, timeoutPolicy: "RETRY", retryCount: 1 };
    await server.api.defineTasks({ name: "pay", ...times });
    const id = await server.api.run([simple("pay", { type: "HTTP", inputParameters: { uri: "http://localhost/" } })]);
    await server.clock.rest();
    return { ...server, id, call: server.job.calls[0] };
  }

  test("keeps an answer that came during an outage", async () => {
    const { id, call, api, pass, whileDown } = await requesting();
    await whileDown(() => Promise.all([call.finish(DONE), pass(9)]));
    await pass(1);
    expect(await api.outline(id)).toBe("COMPLETED pay:COMPLETED");
  });

  test("has no timeout while its workflow is paused", async () => {
    const { id, call, api, pass } = await requesting();
    await api.call("PUT", `/workflow/${id}/pause`);
    await pass(9);
    expect(call.signal.aborted).toBe(false);
    await api.call("PUT", `/workflow/${id}/resume`);
    await pass(1);
    expect([call.signal.aborted, await api.outline(id)]).toEqual([true, "RUNNING pay:TIMED_OUT pay:SCHEDULED"]);
  });
});

describe.each([
  ["lease", "tasks: { pay: { worker: { queue: pay, lease: 20s } } }", "running pay:lost pay:queued"],
  ["timeout", "tasks: { pay: { worker: pay, timeout: 20s } }", "failed pay:timeout"],
  ["flow's timeout", "timeout: 20s\ntasks: { pay: { worker: pay } }", "failed pay:canceled"],
])("a worker whose %s ran out during an outage", (_name, f, givenUp) => {
  async function afterOutage() {
    const server = await serve({ f });
    const id = await server.start(0);
    const task = await server.api.poll("pay");
    await server.whileDown(() => server.pass(30));
    await server.pass(19);
    return { ...server, id, task };
  }

  test("has as long again to give its result", async () => {
    const { id, task, api, outline } = await afterOutage();
    await api.update(task, "COMPLETED");
    expect(await outline(id)).toBe("succeeded pay:succeeded");
  });

  test("and no longer", async () => {
    const { id, pass, outline } = await afterOutage();
    await pass(1);
    expect(await outline(id)).toBe(givenUp);
  });
});
