import { describe, expect, test } from "vitest";
import { openFlow } from "../../support/one-flow.ts";

const ORDER = `
inputs: { total: { type: number }, limit: { default: 1000 } }
tasks:
  check: { worker: { queue: q, input: { total: "\${{ inputs.total }}" } } }
  review: { approval: Ship it? }
  ship: { delay: 1s }
edges:
  - { from: check, if: tasks.check.output.total > inputs.limit, to: review }
  - check -> ship
  - review -> ship
outputs: { total: "\${{ inputs.total }}" }`;

async function open(source: string, options?) {
  const rig = await openFlow(source, options);
  /** The comment makes even the same text a changed one. */
  const dryRun = async (text = source, more = {}) =>
    (await rig.apply(`${text}\n# edited`, "f", { dryRun: true, ...more })).flows[0];
  return { ...rig, dryRun };
}

const ok = (output = {}) => ({ status: "succeeded", output });
const FAILED = { status: "failed", error: "no" };
const texts = ({ different }) => different.map(({ text }) => text);

async function withOrders(options?) {
  const rig = await open(ORDER, options);
  const ids = [];
  for (const total of [20, 700, 2000]) {
    const id = await rig.start({ total });
    await rig.work(ok({ total }));
    if (total > 1000) await rig.act(id, "approve");
    rig.clock.advance(1000);
    await rig.ended(id);
    ids.push(id);
  }
  return { ...rig, ids };
}

test("it tells which runs would take another path and where, and stores nothing", async () => {
  const { dryRun, ids, ask } = await withOrders();
  const stored = () => Promise.all(["audit", "flows", "runs", "submissions"].map((of) => ask("GET", `/v1/${of}`)));
  const before = await stored();
  const flow = await dryRun(ORDER.replace("> inputs.limit", "> 500"));
  expect(flow).toMatchObject({ name: "f", changed: true, played: 3, same: 2 });
  expect(flow.diff).toContain("+  - { from: check, if: tasks.check.output.total > 500");
  expect(flow.different).toMatchObject([
    { run: ids[1], version: 1, path: { after: "check", to: ["review"], not: ["ship"] }, unknown: "review" },
  ]);
  expect(await dryRun(ORDER, { count: 2 })).toMatchObject({ played: 2, same: 2, different: [] });
  expect(await stored()).toEqual(before);
});

test("each kind of change is told for what it is", async () => {
  const { dryRun } = await withOrders();
  const cases = [
    ["> inputs.limit", "> 5000", ["After check, it would now go to ship, not review."]],
    ["  - review -> ship\n", "", ["After review, it would no longer go to ship."]],
    ["delay: 1s", "delay: 30d", []],
    ["input: { total", "input: { sum", Array(3).fill(expect.stringMatching(/^check would get another input/))],
    ["outputs: { total", "outputs: { sum", Array(3).fill("It would succeed with other outputs: sum and total.")],
    ["output.total >", "output.a.b >", Array(3).fill(expect.stringMatching(/It would end as failed, not succeeded: /))],
    [
      "inputs: {",
      "inputs: { who: { type: string },",
      Array(3).fill('It would not start. The input "who" is required.'),
    ],
  ];
  for (const [from, to, expected] of cases) expect(texts(await dryRun(ORDER.replace(from, to))), to).toEqual(expected);
});

test("what the record does not tell is counted apart from what is known to differ", async () => {
  const { dryRun } = await withOrders();
  expect((await dryRun(ORDER.replace("input: { total", "input: { sum"))).summary).toBe(
    "Of the last 3 runs, 3 cannot be judged from what was recorded.",
  );
  expect((await dryRun(ORDER.replace("> inputs.limit", "> 500"))).summary).toBe(
    "Of the last 3 runs, 1 would go differently and 2 would go the same way.",
  );
  const doubt = (start) => `That is so only if its start ${start} limit, which was not recorded.`;
  const raised = ORDER.replace("default: 1000", "default: 5000");
  expect(await dryRun(raised)).toMatchObject({
    same: 2,
    different: [{ certain: false, text: `After check, it would now go to ship, not review. ${doubt("left out")}` }],
  });
  expect(texts(await dryRun(raised.replace("> inputs.limit", "> inputs.limit / 5")))).toEqual([
    expect.stringContaining(doubt("gave")),
  ]);
});

test("a changed or new script is run, unless its result would be a guess", async () => {
  const flow = (code, more = "") => `
inputs: { n: { type: number } }
tasks:
  score: { script: "${code}" }
  low: { delay: 0s }
  high: { script: "return 1" }
edges: [{ from: score, if: tasks.score.output > 5, to: high }, score -> low]${more}`;
  const { start, ended, dryRun } = await open(flow("return inputs.n"), { limits: { scriptMs: 1000 } });
  for (const n of [1, 4]) await ended(await start({ n }));
  expect(await dryRun(flow("return inputs.n * 2"))).toMatchObject({
    same: 1,
    different: [
      { certain: true, text: expect.stringMatching(/^After score, it would now go to high, not low.( It|$)/) },
    ],
  });
  expect((await dryRun(flow("throw Error('no')"))).different).toMatchObject(Array(2).fill({ status: "failed" }));
  for (const code of ["return Math.random()", "return Date.now()", "return secrets.a", "for (;;);"])
    expect((await dryRun(flow(code))).different, code).toMatchObject(
      Array(2).fill({ certain: false, unknown: "score" }),
    );
}, 30_000);

test("scripts are run in items, in retries, under a lock and as undos", async () => {
  const flow = (code) => `
tasks:
  book: { script: "return 1", undo: { free: { script: "return 1" } } }
  all: { each: { in: [1, 2], parallel: 2, tasks: { one: { script: "${code}", lock: l, retry: { attempts: 2 } } } } }
outputs: { all: "\${{ tasks.all.output }}" }`;
  const { start, ended, dryRun } = await open(flow("return item * 2"));
  await ended(await start());
  expect(await dryRun(flow("return item + item"))).toMatchObject({ same: 1 });
  expect(texts(await dryRun(flow("return item")))).toEqual(["It would succeed with other outputs: all."]);
  const [failing] = (await dryRun(flow("throw item"))).different;
  expect([failing.status, failing.unknown]).toEqual(["failed", undefined]);
}, 30_000);

test("a call keeps its result only if the flows that change with it would give the same", async () => {
  const called = (rest) => `triggers: { called: { workflow: {} } }\n${rest}`;
  const leaf = called("tasks: { a: { delay: 0s } }\noutputs: { n: 1 }");
  const { apply, ask, start, ended } = await open("tasks: { sub: { call: g } }");
  await apply(called('tasks: { sub: { call: h } }\noutputs: { n: "${{ tasks.sub.output.n }}" }'), "g");
  await apply(leaf, "h");
  await ended(await start());
  const parentWith = async (source) => {
    const flows = [
      { file: "f.yaml", source: "tasks: { sub: { call: g } } # edited" },
      { file: "h.yaml", source },
    ];
    return (await ask("POST", "/v1/deploys", { flows, dryRun: true })).flows[0];
  };
  expect(await parentWith(leaf.replace("a:", "b:"))).toMatchObject({ same: 1 });
  expect((await parentWith(leaf.replace("n: 1", "n: 2"))).different).toMatchObject([
    { certain: false, unknown: "sub" },
  ]);
});

test("a shorter timeout meets the recorded time, and a longer one has no result to go on", async () => {
  const source = "tasks: { a: { worker: q, timeout: 10s } }";
  const { start, work, ended, dryRun } = await open(source);
  await start();
  await work(ok(), 5000);
  const late = await start();
  await work(undefined, 10_000);
  await ended(late);
  expect(texts(await dryRun())).toEqual([]);
  expect(texts(await dryRun(source.replace("10s", "2s")))).toEqual([
    "It would end as failed, not succeeded: Timed out after 2s.",
  ]);
  expect((await dryRun(source.replace("10s", "1m"))).different).toMatchObject([{ run: late, unknown: "a" }]);
});

test("fewer tries end a run, and more need a result", async () => {
  const source = "tasks: { a: { worker: q, retry: { attempts: 2 } } }";
  const { start, work, dryRun } = await open(source);
  const [saved] = [await start(), await work(FAILED), await work(ok())];
  const [lost] = [await start(), await work(FAILED), await work(FAILED)];
  expect((await dryRun(source.replace("2", "1"))).different).toMatchObject([
    { run: lost },
    { run: saved, status: "failed" },
  ]);
  expect(texts(await dryRun(source.replace("2", "3")))).toEqual([
    "After a fails, it would now try a again. No result of a was recorded, so the rest is unknown.",
  ]);
});

describe("an unchanged path is the same", () => {
  test("through loops, early signals, approvals, holds, and values of the clock and of chance", async () => {
    const { start, work, act, ask, clock, ended, dryRun } = await open(`
tasks:
  poll: { worker: { queue: q, input: { at: "\${{ [Date.now(), Math.random(), task.key] }}" } }, timeout: 1m }
  paid: { signal: paid }
  ask: { approval: { prompt: "Pay \${{ tasks.paid.output.sum }}?", fields: { note: { type: string } } } }
edges:
  - { from: poll, if: tasks.poll.output.again, to: poll }
  - poll -> paid -> ask
outputs: { all: "\${{ [tasks.paid.output, tasks.ask.output, Date.now()] }}" }`);
    const isSame = async () => expect(await dryRun()).toMatchObject({ same: 1, different: [] });
    await ask("POST", "/v1/hold", {});
    const id = await start();
    clock.advance(3_600_000);
    await isSame();
    await ask("POST", "/v1/release", {});
    await work(ok({ again: true }), 30);
    await act(id, "signal", { name: "paid", data: { sum: 7 } });
    await isSame();
    await work(ok({ again: false }), 30);
    await isSame();
    clock.advance(500);
    await act(id, "approve", { fields: { note: "fine" } });
    await ended(id);
    await isSame();
  });

  test("after each way in which an operator retries or resolves", async () => {
    const { start, work, act, clock, ended, dryRun } = await open(`
tasks:
  first: { worker: q }
  all: { each: { in: [1, 2], keep_going: true, tasks: { one: { worker: { queue: q, input: { n: "\${{ item }}" } } } } } }
  last: { worker: q }`);
    const id = await start();
    const steps = [
      [() => work(FAILED)],
      [() => act(id, "retry"), () => work(ok()), () => work(FAILED), () => work(FAILED)],
      [() => act(id, "retry", { item: 1 }), () => work(ok())],
      [() => act(id, "resolve", { task: "one", item: 0, as: "completed", reason: "By hand" })],
      [() => act(id, "retry"), () => act(id, "resolve", { task: "last", as: "skipped", reason: "Not needed" })],
      [() => act(id, "retry", { from: "last" }), () => act(id, "cancel")],
    ];
    for (const step of steps) {
      for (const action of step) {
        clock.advance(10);
        await action();
        expect(texts(await dryRun()), String(action)).toEqual([]);
      }
      await ended(id);
    }
  });

  test("through undos, their retry, and the undos of a called run", async () => {
    const step = (name) => `${name}: { worker: q, undo: { un${name}: { worker: q } } }`;
    const caller = `tasks: { ${step("a")}, sub: { call: g }, last: { worker: q } }`;
    const called = `triggers: { called: { workflow: {} } }\ntasks: { ${step("b")} }`;
    const { start, work, act, apply, ended, dryRun } = await open(caller);
    await apply(called, "g");
    const id = await start();
    const areSame = async () => {
      const { flows } = await apply(`${called}\n# edited`, "g", { dryRun: true });
      expect([...texts(await dryRun()), ...texts(flows[0])]).toEqual([]);
    };
    for (const results of [[ok(), ok(), FAILED, FAILED, ok()], [ok()], [ok(), ok(), ok()]]) {
      for (const result of results) await work(result, 10).then(areSame);
      await ended(id).then(areSame);
      if (results.length < 3 || results.includes(FAILED)) await act(id, "retry", { undo: results.includes(FAILED) });
    }
  });

  test.each(["input: { n: 0 }", 'input: { n: "${{ inputs.no.such }}" }'])(
    "for a run that failed on %s, and was retried with the fix",
    async (typo) => {
      const fixed =
        "inputs: { no: { default: 1 } }\ntasks: { a: { worker: { queue: q, input: { n: 1 } } }, paid: { signal: paid, timeout: 1h } }";
      const { start, work, act, apply, clock, ended, dryRun } = await open(
        fixed.replace("input: { n: 1 }", typo).replace("default: 1", "default: null"),
      );
      const id = await start();
      if (!typo.includes("$")) await work(FAILED);
      await ended(id);
      expect((await dryRun(fixed)).different).toMatchObject([{ unknown: "a" }]);
      await apply(fixed);
      clock.advance(86_400_000);
      await act(id, "retry", { latest: true });
      await work(ok(), 10);
      await act(id, "signal", { name: "paid" });
      await ended(id);
      expect(texts(await dryRun(fixed))).toEqual([]);
    },
  );

  test("for a run that was canceled, and retried with the latest version", async () => {
    const source = "tasks: { a: { worker: q }, b: { worker: q } }";
    const { start, work, act, apply, clock, dryRun } = await open(source);
    const id = await start();
    await work(undefined, 5);
    await act(id, "cancel");
    await apply(`${source}\n# fixed`);
    clock.advance(1000);
    await act(id, "retry", { latest: true });
    await work(ok(), 50);
    expect(await dryRun()).toMatchObject({ same: 1 });
  });

  test("for a run of an earlier version, and under a new name", async () => {
    const { apply, dryRun } = await withOrders();
    await apply(ORDER.replace("1s", "2s"), "f", { prune: "set" });
    expect(await dryRun()).toMatchObject({ version: 2, same: 3 });
    expect(await apply(`name: g${ORDER}`, "f", { prune: "set", dryRun: true })).toMatchObject({
      flows: [{ name: "g", same: 3 }],
      deleted: [{ name: "f", renamedTo: "g" }],
    });
  });

  test("when a branch is written before the others, or more items go at once", async () => {
    const flow = (parallel, edges) => `
tasks:
  fan: { split: {} }
  a: { worker: q }
  b: { each: { in: [1, 2], parallel: ${parallel}, tasks: { one: { worker: q } } } }
edges: [${edges}]`;
    const { start, work, dryRun } = await open(flow(1, "fan -> a, fan -> b"));
    await start();
    for (let left = 3; left >= 0; left--) {
      expect(await dryRun(flow(2, "fan -> b, fan -> a"))).toMatchObject({ same: 1 });
      if (left > 0) await work(ok(), 5);
    }
  });
});

test("a trigger's new condition meets the recorded event", async () => {
  const source = "triggers: { next: { workflow: { after: g } } }\ntasks: { a: { worker: q } }";
  const { ask, apply, work, dryRun } = await open(source, { hasScheduler: true });
  await apply("tasks: { a: { set: { n: 1 } } }", "g");
  await ask("POST", "/v1/runs", { flow: "g" });
  await work(ok());
  const withIf = (condition) =>
    dryRun(source.replace("after: g }", `after: g }, if: "trigger.name ${condition} 'next'"`));
  expect(await withIf("===")).toMatchObject({ same: 1 });
  expect(texts(await withIf("!=="))).toEqual(['It would not start. The trigger "next" would skip its event.']);
});

const SECRET = `tasks: { login: { worker: q, secret: true }, use: { delay: 0s } }`;
const NOSY = SECRET.replace("delay: 0s", `fail: "\${{ [...tasks.login.output.token].join(' ') }}"`);

test("nothing that a new text makes of a secret is shown", async () => {
  const { start, work, ended, dryRun } = await open(SECRET);
  const id = await start();
  await work(ok({ token: "hunter2hunter2" }));
  await ended(id);
  expect(await dryRun()).toMatchObject({ same: 1 });
  expect(texts(await dryRun(NOSY))).toEqual(["It would end as failed, not succeeded."]);
});

test("an approver sees the runs of a submission, which a key for other flows does not", async () => {
  const { ask, apply, request, start, work, dryRun } = await open(SECRET, { approvesDefinitions: true });
  const as = async (key) => ({ authorization: `Bearer ${(await ask("POST", "/v1/keys", key)).key}` });
  const [approver, stranger] = [
    await as({ name: "b", roles: ["author"] }),
    await as({ name: "c", roles: ["author"], flows: ["g"] }),
  ];
  await ask("POST", `/v1/submissions/${(await ask("GET", "/v1/submissions"))[0].id}/approve`, {}, approver);
  await start();
  await work(ok({ token: "hunter2hunter2" }));
  expect(texts(await dryRun(NOSY))).toEqual([expect.stringContaining("may not read before it is approved")]);
  expect(await ask("GET", "/v1/submissions")).toEqual([]);

  const url = `/v1/submissions/${(await apply(NOSY)).saved[0].submission}/dry-run`;
  expect(await ask("GET", url, undefined, approver)).toMatchObject({ name: "f", played: 1, same: 0 });
  expect((await request("GET", url, undefined, stranger)).status).toBe(404);
  expect(
    (await request("POST", "/v1/drafts/dry-run", { source: `name: g\n${NOSY}`, from: "f" }, stranger)).status,
  ).toBe(403);
});
