import { describe, expect, test } from "vitest";
import { started, workers } from "./migrate-rig.ts";

const list = (...names) => `tasks: { ${workers(...names)} }`;
const KEYED = (name) => `${name}: { worker: { queue: q, input: { key: "\${{ task.key }}" } }, retry: { attempts: 3 } }`;
const fan = (branches, join = "fan") =>
  `tasks: { fan: { split: {} }, ${workers(...branches.flatMap((branch) => branch.split(" -> ")))}, all: { join: ${join} }, ${workers("z")} }
edges: [${branches.map((branch) => `fan -> ${branch} -> all`)}, all -> z]`;

describe("tokens keep their places", () => {
  test("what succeeded is not repeated, also where it now lies ahead", async () => {
    const run = await started(list("a", "b", "c"));
    await run.work("a");
    expect(await run.migrate(list("early", "b", "a", "late", "c"))).toBeUndefined();
    expect(await run.finish("b", "late", "c")).toBe("succeeded: a b late c");
  });

  test("a claimed task's result counts under its new name, and its key stays", async () => {
    const around = (name, inner, more = "") => `tasks: { ${name}: { group: { tasks: { ${KEYED(inner)} } }${more} } }`;
    const run = await started(around("g", "a"));
    const first = await run.poll("q");
    const map = { g: "h", "g.a": "b" };
    expect(await run.migrate(around("h", "b", ", finally: { f: { set: { x: 1 } } }"), { map })).toBeUndefined();
    await run.end(first, "FAILED");
    await run.clock.advance(60_000);
    const second = await run.poll("q");
    expect(second.inputData).toEqual(first.inputData);
    expect(await run.migrate(around("h", "c"), { map: { b: "c" } })).toBeUndefined();
    await run.end(second);
    expect(await run.finish()).toBe("succeeded: h c c");
    expect((await run.get()).attempts.map(({ version, formerly }) => `${version} ${formerly}`)).toEqual([
      "1 g",
      "1 a",
      "2 b",
    ]);
  });

  test("a new task does not get the key of one that had its name", async () => {
    const run = await started(`tasks: { ${KEYED("a")} }`);
    const first = await run.poll("q");
    await run.migrate(`tasks: { ${KEYED("b")}, ${KEYED("a")} }`, { map: { a: "b" } });
    await run.end(first);
    expect((await run.poll("q")).inputData.key).not.toBe(first.inputData.key);
  });

  test("a join keeps the branches that have arrived, when they are reordered, changed or removed", async () => {
    const run = await started(fan(["a", "b", "c -> d"]));
    await run.work("a");
    await run.work("c");
    expect(await run.migrate(fan(["new -> d -> e", "b"]))).toBeUndefined();
    expect(await run.finish("b", "d", "e", "z")).toBe("succeeded: fan a b c d e all z");
  });

  test("a join that now needs less goes on at once", async () => {
    const run = await started(fan(["a", "b"]));
    await run.work("a");
    await run.migrate(fan(["a", "b"], "{ split: fan, need: any }"));
    expect(await run.finish("z")).toBe("succeeded: fan a b all z");
  });

  test("items go on inside, and more begin if more may", async () => {
    const each = (parallel, ...names) =>
      `tasks: { e: { each: { in: [1, 2], parallel: ${parallel}, ${list(...names)} } } }`;
    const run = await started(each(1, "a"));
    await run.migrate(each(2, "a", "b"));
    expect(await run.finish("a", "a", "b", "b")).toBe("succeeded: e a a b b");
  });

  test("a queued attempt gets the new queue and input, and sees the round before it", async () => {
    const loop = (queue, input) => `vars: { n: 0 }
tasks: { a: { worker: { queue: ${queue}, input: { v: "\${{ ${input} }}" } } } }
edges: [{ from: a, if: vars.n < 1, to: a, set: { n: vars.n + 1 } }]`;
    const run = await started(loop("old", "0"));
    await run.work("old", { next: 7 });
    await run.migrate(loop("new", "tasks.a?.output.next ?? 0"));
    expect(await run.poll("old")).toBeUndefined();
    expect((await run.poll("new")).inputData).toEqual({ v: 7 });
  });

  test("a changed delay counts from when the wait began", async () => {
    const waits = (time) => `tasks: { rest: { delay: ${time} } }`;
    const run = await started(waits("30d"));
    await run.clock.advance(40_000);
    await run.migrate(waits("1m"));
    await run.clock.advance(19_000);
    expect(await run.finish()).toBe("running: rest");
    await run.clock.advance(1000);
    await run.until(run.id);
  });

  test("a pending retry gets the new delay, and a wait may become another task", async () => {
    const flow = (delay, next) => `tasks: { a: { worker: a, retry: { attempts: 2, delay: ${delay} } }, b: ${next} }`;
    const run = await started(flow("1h", "{ signal: go }"));
    await run.work("a", {}, "No");
    await run.migrate(flow("1s", "{ signal: go }"));
    await run.clock.advance(1000);
    await run.work("a");
    await run.migrate(flow("1s", "{ worker: b }"));
    expect(await run.finish("b")).toBe("succeeded: a a b");
  });

  test("a lock stays with its holder, and its line keeps its order", async () => {
    const locked = (n) => `tasks: { a: { worker: { queue: a, input: { n: ${n} } }, lock: door } }`;
    const run = await started(locked(1));
    await run.clock.advance(5);
    const second = await run.start("f");
    await run.clock.advance(5);
    await run.start("f");
    await run.apply(locked(2));
    await run.call("POST", `/v1/runs/${second}/migrate`, {});
    await run.call("POST", `/v1/runs/${run.id}/migrate`, {});
    const first = await run.poll("a");
    expect([first.workflowInstanceId, first.inputData, await run.poll("a")]).toEqual([run.id, { n: 2 }, undefined]);
    await run.end(first);
    await expect.poll(async () => (await run.poll("a"))?.workflowInstanceId).toBe(second);
  });

  test("new inputs, variables, settings and secrets are there, and a variable that is set keeps its value", async () => {
    const run = await started(`vars: { n: 0 }\ntasks: { s: { set: { n: 1 } }, ${workers("a")} }`);
    const next = `inputs: { i: { default: 2 } }\nvars: { n: 9, m: 3 }
tasks: { s: { set: { n: 1 } }, a: { worker: { queue: a, input: { all: "\${{ [vars.n, inputs.i, vars.m, settings.k] }}", s: "\${{ secrets.s }}" } } } }`;
    await run.call("PUT", "/v1/secrets/s", { value: "a long secret text" });
    expect(await run.migrate(next)).toMatch(/needs the setting/);
    await run.call("PUT", "/v1/settings/k", { value: "4" });
    expect(await run.migrate(next)).toBeUndefined();
    const task = await run.poll("a");
    expect(task.inputData).toEqual({ all: [1, 2, 3, "4"], s: "a long secret text" });
    await run.end(task, "COMPLETED", task.inputData);
    expect(JSON.stringify(await run.get())).not.toContain("a long secret text");
  });
});

describe("a migration is refused, and changes nothing", () => {
  const reads = (what) => `b: { worker: b }, c: { worker: { queue: c, input: { v: "\${{ ${what} }}" } } }`;
  const gate = (condition) =>
    `tasks: { ${workers("a", "b")}, ok: { approval: Go? } }\nedges: [{ from: a, if: ${condition}, to: ok }, a -> b, ok -> b]`;
  test.each([
    ["a token's task is gone", list("a", "c"), {}, /token is at \\"b\\"/],
    ["its task has moved into a group", `tasks: { g: { group: { ${list("b")} } } }`, {}, /token is at \\"b\\"/],
    ["two tasks would become one", list("b", "c"), { a: "b" }, /have both run/],
    ["the map names no task", list("a", "b", "c", "d"), { b: "e" }, /no such task/],
    ["a claimed task has another verb", `tasks: { b: { delay: 1s } }`, {}, /under way/],
    [
      "a result is needed from a task behind it",
      `tasks: { ${workers("x")}, ${reads("tasks.x.output")} }`,
      {},
      /result of \\"x/,
    ],
    ["a new input has no default", `inputs: { i: { type: string } }\ntasks: { ${reads("inputs.i")} }`, {}, /inputs.i/],
    ["a variable is set only behind it", `tasks: { s: { set: { v: 1 } }, ${reads("vars.v")} }`, {}, /vars.v/],
    ["an approval lies behind it", `tasks: { ok: { approval: Go? }, ${workers("b")} }`, {}, /approval \\"ok/],
    [
      "a result would count as an approval",
      `tasks: { ok: { approval: Go? }, ${workers("b")} }`,
      { a: "ok" },
      /approval/,
    ],
    [
      "a group behind it has an approval",
      `tasks: { g: { group: { tasks: { ok: { approval: Go? } } } }, ${workers("b")} }`,
      {},
      /approval/,
    ],
    ["its data would have led to an approval", gate("tasks.a.output.amount > 100"), {}, /approval \\"ok/],
  ])("where %s", async (_, next, map, reason) => {
    const run = await started(list("a", "b", "c"));
    await run.work("a", { amount: 500 });
    const claimed = await run.poll("b");
    expect(await run.migrate(next, { map })).toMatch(reason);
    await run.end(claimed);
    expect([await run.finish("c"), (await run.get()).version]).toEqual(["succeeded: a b c", 1]);
  });

  test("but not for an approval that its data would have gone round, or a result that it can do without", async () => {
    const run = await started(list("a", "b"));
    await run.work("a", { amount: 5 });
    expect(await run.migrate(gate("tasks.a.output.amount > 100"))).toBeUndefined();
    expect(await run.migrate(`tasks: { ${workers("x")}, ${reads("tasks.x?.output ?? 0")} }`)).toBeUndefined();
  });

  test("where the map would take a token off an approval, or the new input cannot be worked out", async () => {
    const asks = (prompt) => `tasks: { ok: { approval: "${prompt}" }, ${workers("b")} }`;
    const run = await started(asks("Go?"));
    expect(await run.migrate(asks("Sure?"), { map: { ok: "b" } })).toMatch(/approval/);
    expect(await run.migrate(asks("${{ run.id.a.b }}"))).toMatch(/^409.*cannot move to version 3/);
    expect((await run.get()).attempts[0].approval.prompt).toBe("Go?");
  });
});

describe("a retry with the latest version", () => {
  test.each([
    [
      "a task's input",
      (typo) => `tasks: { ${workers("a")}, b: { worker: { queue: b, input: { v: "\${{ ${typo} }}" } } } }`,
    ],
    ["an edge's condition", (typo) => `${list("a", "b")}\nedges: [{ from: a, if: ${typo} > 0, to: b }]`],
    [
      "a branch's condition",
      (typo) =>
        `tasks: { ${workers("a", "b")}, s: { split: {} } }\nedges: [a -> s, { from: s, if: ${typo} > 0, to: b }]`,
    ],
    [
      "a condition that led to a fail task",
      (typo) =>
        `tasks: { ${workers("a", "b")}, no: { fail: No } }\nedges: [{ from: a, if: ${typo.replace(".n", "?.n")} > 0, to: b }, a -> no]`,
    ],
    ["a list of items", (typo) => `tasks: { ${workers("a")}, e: { each: { in: ["\${{ ${typo} }}"], ${list("b")} } } }`],
  ])("repairs a typo in %s, in all runs at once", async (_, flow) => {
    const run = await started(flow("tasks.a.output.ordr.n"));
    await run.start("f");
    for (const _ of [1, 2]) await run.work("a", { order: { n: 1 } });
    await run.apply(flow("tasks.a.output.order.n"));
    const { runs } = await run.call("POST", "/v1/runs/retry", { flow: "f", latest: true });
    expect(runs.map(({ refused }) => refused)).toEqual([null, null]);
    expect(await run.finish("b", "b")).toMatch(/^succeeded: a [^a]*$/);
  });

  test("repairs the outputs, a constant, and a task that needed another verb", async () => {
    const run = await started(`vars: { c: 1 }\ntasks: { a: { fail: No } }`);
    await run.apply(`vars: { c: 2 }\ntasks: { a: { worker: a } }\noutputs: { c: "\${{ vars.c.x.y }}" }`);
    await run.retry();
    expect(await run.finish("a")).toBe("failed: a a");
    await run.apply(`vars: { c: 2 }\ntasks: { a: { worker: a } }\noutputs: { c: "\${{ vars.c }}" }`);
    expect(await run.retry()).toMatchObject({ status: "succeeded", output: { c: 2 }, version: 3 });
  });

  test("brings the fix to the called run that failed", async () => {
    const inner = (value) =>
      `triggers: { c: { workflow: {} } }\ntasks: { ${workers("a")}, b: { worker: { queue: b, input: { v: "\${{ ${value} }}" } } } }`;
    const run = await started("tasks: { ask: { call: inner } }", {}, {}, { inner: inner("run.id.x.y") });
    await run.work("a");
    await run.until(run.id);
    await run.apply(inner("run.id"), "inner");
    await run.retry();
    await run.work("b");
    await run.until(run.id);
    expect(await run.finish()).toBe("succeeded: ask");
  });

  test("goes on in the called run although the call has a new rate", async () => {
    const outer = (more) => `tasks: { ask: { call: { flow: inner, input: { n: 1 } }${more} } }`;
    const inner = `triggers: { c: { workflow: {} } }\ninputs: { n: { type: number } }\n${list("a", "b")}`;
    const run = await started(outer(""), {}, {}, { inner });
    await run.work("a");
    await run.work("b", {}, "Too many requests");
    await run.until(run.id);
    await run.apply(outer(", rate: { name: partner, limit: 1, per: 1s }"));
    await run.retry();
    await run.work("b");
    await run.until(run.id);
    expect(await run.finish()).toBe("succeeded: ask");
  });

  test("leaves the version alone if the retry is refused, or is a dry run", async () => {
    const run = await started(list("a"));
    await run.work("a", {}, "No");
    await run.apply(list("b"));
    await expect(run.retry()).rejects.toThrow(/token is at/);
    await expect(run.retry({ from: "c" })).rejects.toThrow(/top-level/);
    expect((await run.retry({ map: { a: "b" }, dryRun: true })).runs).toMatchObject([{ task: "b" }]);
    expect((await run.get()).version).toBe(1);
    await run.retry({ from: "b" });
    expect(await run.finish("b")).toBe("succeeded: a b");
  });
});

test("no map makes one task's success stand for an approval ahead", async () => {
  const asks = `tasks: { ${workers("a", "b")}, ok: { approval: Go? }, ${workers("c")} }`;
  const run = await started(asks);
  await run.work("a");
  expect(await run.migrate(`${asks}\n`, { map: { a: "ok" } })).toMatch(/approval that both versions have/);
  expect(
    await run.migrate(`tasks: { ${workers("b")}, sure: { approval: Go? } }`, { map: { a: "sure" } }),
  ).toBeUndefined();
  expect(await run.finish("b")).toBe("running: sure b sure");
});

test("a token that waits to leave its task does not take it for an approval", async () => {
  const run = await started(list("a", "b"));
  const claimed = await run.poll("a");
  await run.call("POST", `/v1/runs/${run.id}/pause`, {});
  await run.end(claimed);
  expect(await run.migrate(`tasks: { a: { approval: Go? }, ${workers("b")} }`)).toMatch(/pass the approval/);
});

test("a join's output, and a queued attempt that reads a constant, follow the new version", async () => {
  const flow = (name, n) => `vars: { n: ${n} }
tasks: { s: { split: {} }, ${workers(name)}, j: { join: s }, z: { worker: { queue: z, input: { all: "\${{ [tasks.j.output, vars.n] }}" } } } }
edges: [s -> ${name} -> j -> z]`;
  const run = await started(flow("a", 1));
  await run.work("a", { x: 1 });
  await run.migrate(flow("b", 2), { map: { a: "b" } });
  expect((await run.poll("z")).inputData).toEqual({ all: [{ b: { x: 1 } }, 2] });
});

describe("undos", () => {
  const undone = (name, queue = `un${name}`) => `${name}: { worker: ${name}, undo: { un: { worker: ${queue} } } }`;

  test("one that is pending needs a place, and those that are new run in their turn", async () => {
    const run = await started(`tasks: { ${workers("a")}, ${undone("b")}, ${workers("c", "d")} }`);
    for (const queue of ["a", "b", "c"]) await run.work(queue);
    expect(await run.migrate(list("a", "b", "c", "d"))).toMatch(/may have to be undone/);
    expect(
      await run.migrate(`tasks: { ${undone("a")}, ${undone("x", "new")}, ${undone("c")}, ${workers("d")} }`, {
        map: { b: "x" },
      }),
    ).toBeUndefined();
    await run.work("d", {}, "No");
    for (const queue of ["unc", "new", "una"]) await run.end(await run.poll(queue));
    expect(await run.finish()).toBe("failed: a x c d un un un");
  });

  test("one that failed is tried again with its fix", async () => {
    const flow = (value) =>
      `tasks: { a: { worker: a, undo: { un: { worker: { queue: un, input: { v: "\${{ ${value} }}" } } } } }, b: { fail: No } }`;
    const run = await started(flow("run.id.x.y"));
    await run.work("a");
    await run.apply(flow("run.id"));
    await run.retry({ undo: true });
    await run.work("un");
    expect(await run.get()).toMatchObject({ status: "failed", error: "No", version: 2 });
  });

  test("a retry goes back to what was undone, which therefore needs a place", async () => {
    const run = await started(`tasks: { ${undone("a")}, ${workers("b")} }`);
    await run.work("a");
    await run.work("b", {}, "No");
    await run.work("una");
    await run.apply(list("b"));
    await expect(run.retry()).rejects.toThrow(/token is at \\"a/);
    await run.apply(list("a", "c"));
    await run.retry();
    expect(await run.finish("a", "c")).toBe("succeeded: a b un a c");
  });
});

test("a retry of an each in which nothing succeeded takes the fixed list", async () => {
  const each = (items) =>
    `tasks: { e: { each: { in: ${items}, tasks: { a: { worker: { queue: a, input: { v: "\${{ item.n.toFixed() }}" } } } } } } }`;
  const run = await started(each("[{ m: 1 }]"));
  await run.apply(each("[{ n: 1 }]"));
  await run.retry();
  expect(await run.finish("a")).toBe("succeeded: e a e a");
});

test("a dry run by filter says what would happen to each run that is going or has failed", async () => {
  const run = await started(list("a", "b"));
  await run.work("a");
  await run.clock.advance(5);
  await run.start("f");
  await run.apply(list("b", "c"));
  await run.clock.advance(5);
  await run.start("f");
  const send = (dryRun) => run.call("POST", "/v1/runs/migrate", { flow: "f", dryRun });
  const planned = await send(true);
  expect(planned.runs).toMatchObject([
    { refused: null, moves: false },
    { refused: expect.stringContaining('A token is at "a"') },
    { refused: null, moves: true, from: 1, to: 2 },
  ]);
  expect((await run.get()).version).toBe(1);
  expect(await send(false)).toEqual(planned);
  expect((await run.get()).version).toBe(2);
});

test("history, audit and why tell of both versions, also after a restart", async () => {
  const run = await started(`${list("gone", "a", "b")}\nedges: [{ from: gone, if: run.id != '', to: a }, a -> b]`);
  await run.work("gone");
  await run.migrate(list("first", "c"), { map: { a: "first" } });
  await run.work("first");
  const { summary, decisions } = await run.why(run.id);
  expect(summary).toContain("migrated from version 1 to version 2");
  expect(decisions.map(({ from, version, edges }) => `${version} ${from} ${edges[0].to}`).slice(1)).toEqual([
    "1 gone a",
    "2 first c",
  ]);
  expect((await run.call("GET", `/v1/runs/${run.id}/history`))[1]).toMatchObject({
    action: "migrated",
    note: "from version 1 to version 2, a=first",
  });
  expect(JSON.stringify(await run.call("GET", "/v1/audit"))).toContain("run.migrate");
});

describe("Conductor's definitions", () => {
  const simple = (name, inputParameters = {}) => ({ name, taskReferenceName: name, type: "SIMPLE", inputParameters });
  const fork = (...branches) => [
    { name: "fork", taskReferenceName: "fork", type: "FORK_JOIN", forkTasks: branches },
    { name: "join", taskReferenceName: "join", type: "JOIN", joinOn: branches.map((tasks) => tasks.at(-1).name) },
  ];
  async function workflow(tasks) {
    const run = await started(list("unused"));
    let version = 0;
    const register = (next) =>
      run.call("PUT", "/api/metadata/workflow", [
        { name: "w", version: ++version, ownerEmail: "a@example.com", tasks: next },
      ]);
    await run.call("POST", "/api/metadata/taskdefs", [{ name: "b", retryCount: 0, ownerEmail: "a@example.com" }]);
    await register(tasks);
    const id = await run.start("w");
    async function send(verb, next, body) {
      await register(next);
      return (await run.request("POST", `/v1/runs/${id}/${verb}`, body)).text;
    }
    async function finish(...queues) {
      for (const queue of queues) await run.work(queue);
      const { status, tasks } = await run.call("GET", `/api/workflow/${id}`);
      return `${status}: ${tasks.map(({ taskType }) => taskType).join(" ")}`;
    }
    return { ...run, send, finish };
  }

  test("a fork's branches go on, and a JOIN never waits for what cannot come", async () => {
    const run = await workflow([simple("gone"), ...fork([simple("a")], [simple("b")])]);
    await run.finish("gone", "a");
    expect(await run.send("migrate", fork([simple("a")], [simple("b")], [simple("x")]), {})).toMatch(/result of \\"x/);
    await run.send("migrate", [...fork([simple("b"), simple("c")], [simple("a")]), simple("z")], {});
    expect(await run.finish("b", "c", "z")).toBe("COMPLETED: gone FORK a b JOIN c z");
  });

  test("a loop goes on in its round, and a task that now lies ahead is stepped over", async () => {
    const loop = (...loopOver) => ({
      name: "l",
      taskReferenceName: "l",
      type: "DO_WHILE",
      loopCondition: "$.l.iteration < 2",
      loopOver,
    });
    const run = await workflow([simple("first"), loop(simple("a")), simple("z")]);
    await run.finish("first", "a");
    await run.send("migrate", [loop(simple("a"), simple("c")), simple("first"), simple("z")], {});
    expect(await run.finish("a", "c", "z")).toBe("COMPLETED: first DO_WHILE a a c z");
  });

  test.each([
    ["goes on in the sub-workflow that was fixed", {}, [["a", "b", "b"]]],
    ["starts a new sub-workflow if its input has changed", { n: 1 }, [["a"], ["a", "b"]]],
  ])("a retry %s", async (_, inputParameters, expected) => {
    const run = await workflow([simple("unused")]);
    const register = (name, version, tasks) =>
      run.call("PUT", "/api/metadata/workflow", [{ name, version, ownerEmail: "a@example.com", tasks }]);
    const call = { name: "s", taskReferenceName: "s", type: "SUB_WORKFLOW", subWorkflowParam: { name: "sub" } };
    await register("sub", 1, [simple("a"), simple("b", { amuont: 1 })]);
    await register("top", 1, [call]);
    const id = await run.start("top");
    await run.work("a");
    await run.work("b", {}, "No");
    await run.until(id);
    await register("sub", 2, [simple("a"), simple("b", { amount: 1 })]);
    await register("top", 2, [{ ...call, inputParameters }]);
    await run.clock.advance(5);
    await run.call("POST", `/v1/runs/${id}/retry`, { latest: true });
    async function paths() {
      const subs = await run.call("GET", "/v1/runs?flow=sub");
      const whole = await Promise.all(subs.map((sub) => run.call("GET", `/v1/runs/${sub.id}`)));
      expect(whole[0].version).toBe(2);
      return whole.map(({ attempts }) => attempts.map(({ task }) => task));
    }
    await expect.poll(paths).toEqual(expected);
  });

  test("a retry takes the fixed parameters, and none of the old ones", async () => {
    const run = await workflow([simple("a"), simple("b", { amuont: 1 })]);
    await run.work("a");
    await run.work("b", {}, "No");
    await run.send("retry", [simple("a"), simple("b", { amount: 1 })], { latest: true });
    expect((await run.poll("b")).inputData).toEqual({ amount: 1 });
  });
});

test("a longer timeout reaches the runs that were called, and theirs", async () => {
  const called = (task) => `triggers: { c: { workflow: {} } }\ntasks: { ${task} }`;
  const flow = (timeout) => `tasks: { ask: { call: middle, timeout: ${timeout} } }`;
  const others = {
    middle: called("on: { call: inner }"),
    inner: called('s: { signal: go }, a: { script: "return {}" }'),
  };
  const run = await started(flow("1m"), {}, {}, others);
  const list = () => run.call("GET", "/v1/runs?flow=inner");
  await expect.poll(list).toHaveLength(1);
  await run.migrate(flow("1h"));
  await run.clock.advance(120_000);
  await run.call("POST", `/v1/runs/${(await list())[0].id}/signal`, { name: "go" });
  await run.until(run.id);
  expect(await run.finish()).toBe("succeeded: ask");
});

test("a repaired run becomes a test of its present version", async () => {
  const run = await started(list("gone", "a", "b"));
  await run.work("gone");
  await run.work("a", {}, "No");
  await run.apply(list("first", "b"));
  await run.retry({ map: { a: "first" } });
  await run.finish("first", "b");
  const { text } = await run.call("GET", `/v1/runs/${run.id}/test`);
  expect(text).toMatch(/status: succeeded\s+path: \[ first, b \]/);
  expect(text).not.toMatch(/gone|error|differs/);
});
