import { expect, test } from "vitest";
import { describeStores, newDatabase } from "../support/databases.ts";
import { openFlow } from "../support/one-flow.ts";

const OK = { status: "succeeded" };

async function open(source: string, options?) {
  const rig = await openFlow(source, options);
  /** Checks that all adds up, and gives the links that took time, in short. */
  async function chainOf(id, headers?) {
    const { chain, totals, leftOut, durationMs, startedAt } = await rig.ask(
      "GET",
      `/v1/runs/${id}/slow`,
      undefined,
      headers,
    );
    const { endedAt } = await rig.ask("GET", `/v1/runs/${id}`);
    const sum = (list) => list.reduce((total, each) => total + each.durationMs, 0);
    expect(durationMs).toBe((endedAt ? Date.parse(endedAt) : rig.clock.now()) - Date.parse(startedAt));
    expect([sum(totals), sum([...chain.flatMap(({ parts }) => parts), leftOut])]).toEqual([durationMs, durationMs]);
    const told = ({ task, item, parts }) =>
      `${task}${item ?? ""}: ${parts.map((part) => `${part.kind} ${part.durationMs}`).join(", ")}`;
    return chain.filter((link) => link.durationMs > 0).map(told);
  }
  const hasAttempts = (id, count) => rig.until(id, ({ attempts }) => attempts.length >= count);
  return { ...rig, chainOf, hasAttempts };
}

test("the chain follows the slower branch, the items that held up others, and retries", async () => {
  const { start, work, clock, chainOf, hasAttempts, ended } = await open(`
tasks:
  fan: { split: {} }
  quick: { delay: 1s }
  side: { signal: never, timeout: 8500ms }
  all: { each: { in: [a, b], tasks: { one: { worker: q, retry: { attempts: 2, delay: 2s } } } } }
  both: { join: fan }
  rest: { delay: 3s }
edges: [fan -> quick -> both, fan -> side, fan -> all -> both, both -> rest]`);
  const id = await start();
  clock.advance(1500);
  await work({ status: "failed" }, 300);
  clock.advance(500);
  expect(await chainOf(id)).toEqual(["one0: worker 1500, work 300", "one0: retry 500"]);
  clock.advance(1500);
  await work(OK, 700);
  await work(OK, 4000);
  await hasAttempts(id, 9);
  clock.advance(3000);
  await ended(id);
  expect(await chainOf(id)).toEqual([
    "one0: worker 1500, work 300",
    "one0: retry 2000, work 700",
    "one1: work 4000",
    "rest: timer 3000",
  ]);
});

test("it names holds, locks, rates, people, pauses and the time until a retry", async () => {
  const { start, work, act, ask, until, clock, chainOf } = await open(`
tasks:
  a: { worker: q, lock: db, rate: { name: api, limit: 1, per: 10s } }
  ask: { approval: Go? }
  b: { worker: q }`);
  await start();
  await work(undefined);
  const id = await start();
  clock.advance(1000);
  expect((await ask("GET", `/v1/runs/${id}/slow`)).chain[0].parts).toEqual([
    { kind: "lock", name: "db", durationMs: 1000 },
  ]);
  await act((await ask("GET", "/v1/runs"))[1].id, "cancel");
  await until(id, ({ attempts }) => attempts[0].rate === "api");
  clock.advance(10_000);
  await work(OK, 5);
  clock.advance(60);
  await act(id, "pause");
  await act(id, "approve");
  clock.advance(70);
  await ask("POST", "/v1/hold", {});
  await act(id, "resume");
  clock.advance(80);
  await ask("POST", "/v1/release", {});
  await work({ status: "failed" }, 1);
  clock.advance(90);
  await act(id, "retry");
  await work(OK, 2);
  expect(await chainOf(id)).toEqual([
    "a: lock 1000, rate 10000, work 5",
    "ask: approval 60",
    "null: pause 70",
    "b: hold 80, work 1",
    "null: operator 90",
    "b: work 2",
  ]);
});

test("it looks into a called run, unless the caller may not see that", async () => {
  const { start, work, apply, ask, ended, chainOf } = await open(
    "tasks: { sub: { call: g, finally: { tidy: { worker: q } } } }",
  );
  await apply("triggers: { called: { workflow: {} } }\ntasks: { inner: { worker: q } }", "g");
  const id = await start();
  await work(OK, 400);
  await work(OK, 30);
  await ended(id);
  expect(await chainOf(id)).toEqual(["inner: work 400", "tidy: work 30"]);
  const { key } = await ask("POST", "/v1/keys", { name: "narrow", roles: ["viewer"], flows: ["f"] });
  expect(await chainOf(id, { authorization: `Bearer ${key}` })).toEqual(["sub: child 400", "tidy: work 30"]);
});

test("undos count where they ran, after the failure", async () => {
  const undone = "{ worker: q, undo: { back: { worker: q } } }";
  const { start, work, ended, chainOf } = await open(
    `tasks: { a: ${undone}, g: { group: { tasks: { b: ${undone}, c: { worker: q } } } } }`,
  );
  const id = await start();
  for (const ms of [1, 2, 3, 4, 5]) await work(ms === 3 ? { status: "failed" } : OK, ms);
  await ended(id);
  expect(await chainOf(id)).toEqual(["a: work 1", "b: work 2", "c: work 3", "back: work 4", "back: work 5"]);
});

const RESERVE = "reserve: { worker: q, undo: { release: { worker: q } } }";

test.each([
  ["a task", RESERVE],
  ["a group", `g: { group: { tasks: { ${RESERVE} } } }`],
  ["a called run", "sub: { call: g }"],
])("a retry that goes back to %s leaves the first pass and its undos in the chain", async (_, first) => {
  const { start, work, act, ask, apply, clock, ended, chainOf } = await open(
    `tasks: { ${first}, pack: { worker: q }, charge: { worker: q } }`,
  );
  await apply(`triggers: { called: { workflow: {} } }\ntasks: { ${RESERVE} }`, "g");
  const id = await start();
  for (const ms of [1, 2, 3, 4]) await work(ms === 3 ? { status: "failed" } : OK, ms);
  await ended(id);
  clock.advance(90);
  await act(id, "retry");
  for (const ms of [5, 6]) await work(OK, ms);
  await ended(id);
  expect((await chainOf(id)).join("; ")).toBe(
    "reserve: work 1; pack: work 2; charge: work 3; release: work 4; null: operator 90; " +
      "reserve: work 5; charge: work 6",
  );
  expect((await ask("GET", `/v1/runs/${id}/slow`)).summary).toContain(
    "The largest share, 90ms, passed while the run was waiting for someone to retry it.",
  );
});

test("a Conductor JOIN leads into the branch that it waited for", async () => {
  const { ask, work, clock, ended, chainOf } = await open("tasks: { a: { delay: 1s } }");
  const task = (taskReferenceName, more = {}) => ({ name: "q", taskReferenceName, ...more });
  const wait = task("nap", { type: "WAIT", inputParameters: { duration: "2 seconds" } });
  const tasks = [
    task("fork", { type: "FORK_JOIN", forkTasks: [[wait], [task("short")]] }),
    task("join", { type: "JOIN", joinOn: ["nap", "short"] }),
    task("last"),
  ];
  await ask("POST", "/api/metadata/workflow", { name: "w", tasks });
  const { id } = await ask("POST", "/v1/runs", { flow: "w" });
  await work(OK, 100);
  clock.advance(1900);
  await work(OK, 50);
  await ended(id);
  expect(await chainOf(id)).toEqual(["nap: timer 2000", "last: work 50"]);
});

describeStores((store) => {
  test("a task's usual time is the median of other runs, and a flow lists its durations", async () => {
    const { start, work, ask } = await open(
      "tasks: { a: { worker: q } }",
      store === "SQLite" ? {} : { db: await newDatabase(store) },
    );
    const ids = [];
    for (const ms of [10, 30, 20, 5000]) ids.push(await start(), await work(OK, ms));
    const { chain, summary } = await ask("GET", `/v1/runs/${ids[6]}/slow`);
    expect(chain).toMatchObject([{ task: "a", workingMs: 5000, usual: { waitingMs: 0, workingMs: 20, samples: 3 } }]);
    expect(summary).toBe('f took 5s: 5s working and 0ms waiting. The largest share, 5s, passed while "a" was working.');
    expect(await ask("GET", "/v1/runs/durations?flow=f&limit=2")).toMatchObject([
      { id: ids[6], version: 1, status: "succeeded", durationMs: 5000 },
      { durationMs: 20 },
    ]);
  });
});
