import { expect, test, vi } from "vitest";
import { serve } from "./rig.ts";

const MINUTE = 60_000;
const texts = ({ waits }) => waits.map(({ depth, text }) => "  ".repeat(depth) + text);

test("a queue that nobody polls, that only keyless workers poll, or that is paused", async () => {
  const { start, why, poll, clock, call } = await serve(
    { order: "tasks: { ship: { worker: ship } }" },
    { anonymousConductor: true },
  );
  await poll("ship");
  const id = await start("order");
  expect((await why(id)).waits).toMatchObject([{ kind: "queue", needsAttention: false }]);
  clock.advance(14 * MINUTE);
  expect((await why(id)).summary).toBe(
    'order is running: "ship" has waited 14 minutes in the queue "ship", which nobody has polled for 14 minutes.',
  );
  await poll("ship", {});
  expect((await why(id)).summary).toContain("only workers without a key poll");
  await call("POST", "/v1/queues/pause", { name: "ship" });
  expect((await why(id)).summary).toContain("which is paused");
  await call("POST", "/v1/queues/resume", { name: "ship" });
  await poll("ship");
  clock.advance(3 * MINUTE);
  expect((await why(id)).summary).toContain('has been with the worker "w1" for 3 minutes');
});

test("a lock's holder and the place in its line", async () => {
  const { start, why, clock, until } = await serve({
    deploy: "lock: prod\ntasks: { go: { signal: go } }",
    patch: "tasks: { fix: { worker: fix, lock: prod } }",
  });
  const holder = await start("deploy");
  await until(holder, 1);
  clock.advance(1);
  const second = await start("deploy");
  clock.advance(1);
  const third = await start("patch");
  const held = `in line for the lock "prod", held by run ${holder} (deploy)`;
  expect(texts(await why(holder))).toEqual(['"go" waits for the signal "go"']);
  expect(texts(await why(second))).toEqual([`the run is number 1 ${held}`]);
  expect(texts(await why(third))).toEqual([`"fix" is number 2 ${held}`]);
});

test("a polling loop shows its visit, its deadline and what each condition saw at the time", async () => {
  const { start, why, clock, work } = await serve({
    poll: `
timeout: 6h
vars: { n: 0 }
tasks: { check: { worker: check }, pause: { delay: 30s }, done: { set: { n: 0 } }, stop: { fail: no } }
edges:
  - { from: check, on: failed, to: stop }
  - { from: check, if: tasks.check.output.redy === true && vars.n < 9, to: done }
  - { from: check, if: tasks.check.output.log.length > 0, to: pause, set: { n: vars.n + 1 } }
  - { from: check, to: stop }
  - pause -> check`,
  });
  const id = await start("poll");
  await work("check", { log: "x" });
  clock.advance(30_000);
  await work("check", { log: "xyz" });
  const { summary, decisions } = await why(id);
  expect(summary).toBe(
    'poll is running: "pause" waits until 2030-01-01T00:01:00Z (in 30 seconds); visit 2. ' +
      "The run's deadline is 2030-01-01T06:00:00Z (in 5 hours 59 minutes).",
  );
  expect(decisions.at(-1)).toMatchObject({ from: "check", times: 2 });
  expect(decisions.at(-1).edges.map(({ taken, reason, seen }) => [taken, reason, seen])).toEqual([
    [false, 'it is for "on: failed"', {}],
    [
      false,
      expect.stringMatching(/< 9 was false$/),
      { "tasks.check.output.redy": 'undefined (output is {"log":"xyz"})', "vars.n": "1" },
    ],
    [true, "tasks.check.output.log.length > 0 was true", { "tasks.check.output.log.length": "3" }],
    [false, "an earlier edge won", {}],
  ]);
});

test("what the journal keeps of a condition is bounded", async () => {
  const many = Array.from({ length: 40 }, (_, n) => `inputs.big.k${n}`).join(" || ");
  const { start, runtime } = await serve({
    wide: `inputs: { big: {} }\ntasks: { a: { set: { x: 1 } }, b: { delay: 1s } }\nedges: [{ from: a, to: b, if: "Boolean(inputs.big || ${many})" }]`,
  });
  const journal = await runtime.store.readJournal(await start("wide", { big: { k0: "x".repeat(100_000) } }));
  expect(Object.keys(journal[0].crossings.at(-1).at(-1))).toHaveLength(16);
  expect(JSON.stringify(journal).length).toBeLessThan(1000);
});

test("a fan-out is counts, a split's branches are told once, and a child is followed", async () => {
  const { start, why, work } = await serve({
    etl: `
inputs: { items: {} }
tasks:
  both: { split: {} }
  load: { each: { in: "\${{ inputs.items }}", parallel: 200, tolerate: 5, tasks: { put: { worker: put } } } }
  sub: { call: review }
  never: { delay: 1s }
  met: { join: both }
edges: [both -> load -> met, both -> sub -> met, { from: both, if: inputs.items.length === 0, to: never }]`,
    review: "triggers: { t: { workflow: {} } }\ntasks: { ok: { approval: Ship it?, timeout: 4h } }",
  });
  const id = await start("etl", { items: [...Array(1000).keys()] });
  await work("put");
  await work("put", {}, "bad chunk");
  await vi.waitUntil(async () => (await why(id)).waits.length === 5, 30_000);
  const answer = await why(id);
  expect(texts(answer)).toEqual([
    '"both" waits for its branches',
    '  "load" has 1000 items: 1 succeeded, 1 failed, 200 under way, 798 not begun',
    expect.stringMatching(/^ {4}"put", the oldest of 200 alike, has waited/),
    expect.stringMatching(/^ {2}"sub" waits for the run /),
    '    "ok" waits for approval of "Ship it?"; deadline 2030-01-01T04:00:00Z (in 4 hours)',
  ]);
  expect(answer.summary).toMatch(/^etl is running: in the called run \S+, "ok" waits for approval .* 200 other tokens/);
  expect(answer.decisions.find(({ from }) => from === "both").edges).toMatchObject([
    { to: "load", taken: true },
    { to: "sub", taken: true },
    { to: "never", taken: false, seen: { "inputs.items.length": "1000" } },
  ]);
});

test("a retry's delay, a pause, a cleanup and a cancel", async () => {
  const { start, why, work, call, clock, until } = await serve({
    job: "tasks: { a: { worker: a, retry: { attempts: 2, delay: 5m } }, b: { worker: b, finally: { undo: { worker: undo } } } }",
  });
  const id = await start("job");
  await work("a", {}, "disk full");
  expect(texts(await why(id))).toEqual([
    '"a" waits until 2030-01-01T00:05:00Z (in 5 minutes) for try 2, after: disk full',
  ]);
  clock.advance(5 * MINUTE);
  await call("POST", `/v1/runs/${id}/pause`);
  await work("a");
  expect((await why(id)).waits.map(({ kind, task }) => [kind, task])).toEqual([
    ["pause", null],
    ["pause", "a"],
  ]);
  await call("POST", `/v1/runs/${id}/resume`);
  await call("POST", `/v1/runs/${id}/cancel`);
  const { summary, waits } = await why(id);
  expect(waits.map(({ kind, depth }) => [kind, depth])).toEqual([
    ["cleanup", 0],
    ["queue", 1],
  ]);
  expect(summary).toMatch(/^job will be canceled .* "undo" has waited/);
  await work("undo");
  await until(id);
  expect((await why(id)).summary).toBe('job was canceled by admin while at "b".');
});

test("an ended run names its cause, down into the run that it called", async () => {
  const { start, why, work, until, clock } = await serve({
    outer: "tasks: { sub: { call: inner }, stop: { fail: No backup } }\nedges: [{ from: sub, on: failed, to: stop }]",
    inner: "triggers: { t: { workflow: {} } }\ntasks: { g: { group: { tasks: { dump: { worker: dump } } } } }",
    fork: "tasks: { s: { split: {} }, a: { fail: oh }, j: { join: s } }\nedges: [s -> a -> j]",
    slow: "timeout: 1m\ntasks: { wait: { signal: go } }",
    soft: "tasks: { a: { fail: oh }, b: { set: { x: 1 } } }\nedges: [{ from: a, on: failed, to: b }]",
  });
  const [outer, slow, soft] = [await start("outer"), await start("slow"), await start("soft")];
  await work("dump", {}, "disk full");
  clock.advance(MINUTE);
  await Promise.all([until(outer), until(slow)]);
  expect((await why(outer)).summary).toMatch(
    /^outer failed at "stop": No backup. Before that, "sub" failed: .* \(inner\) failed at "dump": .*disk full\.$/,
  );
  expect((await why(await start("fork"))).summary).toBe('fork failed at "a": oh.');
  expect((await why(slow)).summary).toBe('slow failed while at "wait": The run timed out after 1m.');
  expect((await why(soft)).summary).toBe('soft succeeded at "b", although "a" failed on the way.');
});

test("a Conductor run's switch, fork and failure, with nothing added to its journal", async () => {
  const { call, why, work, runtime } = await serve({});
  const task = (name, more = {}) => ({ name, taskReferenceName: name, type: "SIMPLE", ...more });
  const fork = [
    task("fork", {
      type: "FORK_JOIN",
      forkTasks: [
        [task("pack", { taskDefinition: { name: "pack", retryCount: 0 } })],
        [task("sign", { type: "HUMAN" })],
      ],
    }),
    task("join", { type: "JOIN", joinOn: ["pack", "sign"] }),
  ];
  const route = task("route", {
    type: "SWITCH",
    evaluatorType: "value-param",
    expression: "by",
    inputParameters: { by: "sea" },
    decisionCases: { air: [task("fly")], sea: fork },
  });
  const id = await call("POST", "/api/workflow", { name: "ship", workflowDef: { name: "ship", tasks: [route] } });
  const { waits, decisions } = await why(id);
  expect(waits.map(({ task, kind }) => [task, kind])).toEqual([
    ["pack", "queue"],
    ["sign", "report"],
    ["join", "join"],
  ]);
  expect(waits[2].text).toBe('"join" waits for "pack", "sign"');
  expect(decisions[0].edges).toEqual([
    { to: "fly", taken: false, reason: 'the case "air" was not chosen', seen: { by: '"sea"' } },
    { to: "fork", taken: true, reason: 'the case "sea" was chosen', seen: { by: '"sea"' } },
  ]);
  await work("pack", {}, "no boxes");
  const ended = await why(id);
  expect(ended.summary).toMatch(/^ship failed at "pack": .*no boxes/);
  expect(ended.decisions.at(-1).edges).toMatchObject([{ to: null, taken: true }]);
  const crossings = (await runtime.store.readJournal(id)).flatMap((entry) => entry.crossings ?? []);
  expect(new Set(crossings.flat().map((part) => typeof part))).toEqual(new Set(["number"]));
});

test("it needs a key, and a run that exists", async () => {
  const { request, start } = await serve({ a: "tasks: { a: { signal: a } }" });
  const id = await start("a");
  for (const route of ["why", "test"]) {
    expect((await request("GET", `/v1/runs/${id}/${route}`, undefined, {})).status).toBe(401);
    expect((await request("GET", `/v1/runs/ffffffff/${route}`)).status).toBe(404);
  }
  expect((await request("GET", `/v1/runs/${id}/test`)).status).toBe(409);
});
