import { existsSync } from "node:fs";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { FinalError, openTest } from "../../src/library/index.ts";
import { tempFolder } from "../support/folder.ts";
import { notebook } from "./rig.ts";

const DAY_MS = 86_400_000;

async function testing(flows: Record<string, string>, options = {}) {
  const { notes, log } = notebook();
  const baton = await openTest({ log, ...options });
  onTestFinished(async () => {
    await baton.close();
    expect(notes).toEqual([]);
  });
  await baton.load(...Object.entries(flows).map(([name, text]) => ({ name, text })));
  const startMs = baton.now().getTime();
  const run = async (flow, input?) => baton.wait((await baton.start(flow, input)).id);
  return { baton, run, elapsedMs: () => baton.now().getTime() - startMs };
}

test("waits and retry delays pass at once, and the clock stands still while a function runs", async () => {
  const { baton, run, elapsedMs } = await testing({
    f: `
tasks:
  trial: { delay: 30d }
  charge: { worker: { queue: pay, lease: 1s }, timeout: 1s, retry: { attempts: 3, delay: 1h, backoff: 2 } }
  stamp: { script: "return new Date().toISOString()" }
outputs: { at: "\${{ tasks.stamp.output }}" }`,
  });
  const times = [];
  await baton.work("pay", async (_input, { retries }) => {
    // Real time, in which a clock that ran on would pass the timeout.
    await sleep(30);
    times.push(elapsedMs() - 30 * DAY_MS);
    if (retries < 2) throw new Error("Declined");
  });
  expect(await run("f")).toMatchObject({ status: "succeeded", output: { at: "2030-01-31T03:00:00.000Z" } });
  expect(times).toEqual([0, 3_600_000, 3 * 3_600_000]);
});

test("advance stops at its time, for signals and approvals, and a wait that cannot end says why", async () => {
  const { baton, elapsedMs } = await testing({
    f: `
tasks:
  paid: { signal: paid, timeout: 7d }
  ok: { approval: { prompt: Ship?, not_requester: true } }
  ship: { worker: ship }`,
  });
  const [early, late] = [await baton.start("f"), await baton.start("f")];
  await baton.advance(7 * DAY_MS - 1);
  await baton.signal(early.id, "paid");
  expect((await baton.get(late.id)).status).toBe("running");
  await baton.advance(1);
  expect(await baton.get(late.id)).toMatchObject({ status: "failed", cause: "timeout" });
  await expect(baton.wait(early.id)).rejects.toThrow(/wait for ever.*"ok"/);
  await baton.approve(early.id);
  await expect(baton.wait(early.id)).rejects.toThrow(/wait for ever.*queue "ship"/);
  await baton.work("ship", () => {});
  expect([(await baton.wait(early.id)).status, elapsedMs()]).toEqual(["succeeded", 7 * DAY_MS]);
});

test("commands, requests, queries and copies are mocked, also on agents, and nothing touches the world", async () => {
  const made = join(tempFolder(), "made");
  const { baton, run, elapsedMs } = await testing({
    f: `
tasks:
  touch: { run: [touch, ${made}] }
  query: { sql: { url: "sqlite:${made}", query: "CREATE TABLE t (n)" } }
  dump: { run: ./dump, agent: db1, env: { TOKEN: "\${{ secrets.TOKEN }}" }, output_files: [a.csv, b.csv] }
  move: { copy: { from: { agent: db1, path: /a }, to: /b } }
  post: { http: { url: "http://localhost:1/", body: { n: 1 } }, retry: { attempts: 2, delay: 1m } }
  read: { worker: { queue: read, input: { file: "\${{ tasks.dump.files['a.csv'] }}" } } }
outputs: { all: "\${{ [tasks.query.output.count, tasks.move.output.files, tasks.post.output.body, tasks.read.output.text] }}" }`,
  });
  const given = [];
  await baton.setSecret("TOKEN", "made-up token");
  await baton.mock("f", "dump", (input) => void given.push(input), { takes: "2h", files: { "a.csv": "a,b" } });
  await baton.mock("f", "move", (input) => given.push(input) && { files: 3 });
  await baton.mock("f", "post", (input, { retries }) => given.push(input) && (retries ? { body: 7 } : { status: 503 }));
  await baton.work("read", async ({ file }, task) => ({ text: await textOf(baton.download(task.id, file)) }));
  expect(await run("f")).toMatchObject({ status: "succeeded", output: { all: [0, 3, 7, "a,b"] } });
  const post = { url: "http://localhost:1/", method: "POST", body: { n: 1 } };
  const move = { from: { agent: "db1", path: "/a" }, to: { path: "/b" } };
  expect(given).toEqual([{ run: "./dump", env: { TOKEN: "made-up token" } }, move, post, post]);
  expect([elapsedMs(), existsSync(made)]).toEqual([121 * 60_000, false]);
  await expect(baton.mock("f", "psot", () => {})).rejects.toThrow('Did you mean "post"?');
  await expect(baton.mock("g", "post", () => {})).rejects.toMatchObject({ code: "missing" });
});

test("a mock can fail for good, time out, be canceled, or be left going at the close", async () => {
  const { baton, run, elapsedMs } = await testing({
    f: "tasks: { a: { run: x, timeout: 1h, retry: { attempts: 2, delay: 1m } } }",
  });
  await baton.mock("f", "a", () => Promise.reject(new FinalError("No")));
  expect(await run("f")).toMatchObject({ error: "No", attempts: [{ status: "failed" }] });
  await baton.mock("f", "a", () => {}, { takes: "1d" });
  expect([(await run("f")).cause, elapsedMs()]).toEqual(["timeout", 121 * 60_000]);
  const [{ id }] = [await baton.start("f"), await baton.start("f")];
  await baton.advance("1m");
  await baton.cancel(id);
  expect([(await baton.wait(id)).status, elapsedMs()]).toEqual(["canceled", 122 * 60_000]);
});

test("schedules, calls, locks and items go as on a server, and alike each time", async () => {
  async function story() {
    const { baton } = await testing(
      {
        nightly: `
triggers: { night: { schedule: { cron: "0 3 * * *", zone: UTC } } }
tasks: { all: { each: { in: [1, 2, 3], tasks: { one: { call: { flow: part, input: { n: "\${{ item }}" } } } } } } }`,
        part: `
inputs: { n: {} }
triggers: { called: { workflow: {} } }
lock: parts
tasks: { nap: { delay: 10m }, note: { worker: { queue: notes, input: "\${{ inputs }}" } } }`,
      },
      { start: "2031-05-01T00:00:00Z" },
    );
    const notes = [];
    await baton.work("notes", ({ n }, { run }) => void notes.push([baton.now().toJSON().slice(8, 16), n, run]));
    await baton.advance("2d");
    return notes;
  }
  const notes = await story();
  expect(notes.map(([at]) => at)).toEqual(["01T03:10", "01T03:20", "01T03:30", "02T03:10", "02T03:20", "02T03:30"]);
  expect(await story()).toEqual(notes);
});

test("a rate spaces the attempts out", async () => {
  const { baton, run, elapsedMs } = await testing({
    f: `
tasks:
  all: { each: { in: [1, 2, 3], parallel: 3, tasks: { a: { worker: a, rate: { name: a, limit: 1, per: 1h } } } } }`,
  });
  const hours = [];
  await baton.work("a", () => void hours.push(Math.round(elapsedMs() / 3_600_000)), { concurrency: 3 });
  expect([(await run("f")).status, hours]).toEqual(["succeeded", [0, 1, 2]]);
});

test("a failure is undone and alerted, and a flow that comes after it starts once its debounce has passed", async () => {
  const { baton, run } = await testing({
    saga: `
alerts: { page: { on: failed, webhook: "http://localhost:1/" } }
tasks:
  book: { worker: desk, undo: { refund: { worker: desk } } }
  pay: { run: ./pay }`,
    sweep: `
triggers: { after: { workflow: { after: saga, on: failed }, debounce: { wait: 1h } } }
tasks: { tidy: { worker: desk } }`,
  });
  const done = [];
  await baton.work("desk", (_input, { name }) => void done.push(`${name} ${baton.now().getUTCHours()}`));
  await baton.mock("saga", "pay", () => Promise.reject(new Error("Declined")));
  expect((await run("saga")).status).toBe("failed");
  await baton.advance("2h");
  expect(done).toEqual(["book 0", "refund 0", "tidy 1"]);
  expect(await baton.runs({ flow: "baton.alert" })).toMatchObject([{ status: "succeeded" }]);
});

test("each of several waits ends at its own run's time, and bad arguments are refused", async () => {
  const { baton, run, elapsedMs } = await testing({
    f: 'inputs: { d: {} }\ntasks: { a: { delay: "${{ inputs.d }}" } }',
  });
  const ends = await Promise.all(["3d", "1d", "2d"].map((d) => run("f", { d }).then(elapsedMs)));
  expect(ends).toEqual([3 * DAY_MS, DAY_MS, 2 * DAY_MS]);
  for (const duration of ["soon", -1, undefined])
    await expect(baton.advance(duration)).rejects.toMatchObject({ code: "invalid" });
  for (const options of [{ start: "never" }, { db: "a.db" }])
    await expect(openTest(options)).rejects.toMatchObject({ code: "invalid" });
  await baton.close();
  await expect(baton.advance("1s")).rejects.toMatchObject({ code: "closed" });
});

test("beside a schedule, a stuck run is soon told of, and one with a timer in a called run is waited for", async () => {
  const { run, elapsedMs } = await testing({
    tick: 'triggers: { hourly: { schedule: "0 * * * *" } }\ntasks: { a: { set: { n: 1 } } }',
    stuck: "tasks: { paid: { signal: paid } }",
    outer: "tasks: { inner: { call: inner } }",
    inner: "triggers: { called: { workflow: {} } }\ntasks: { paid: { signal: paid, timeout: 5d } }",
  });
  const [told, timed] = [expect(run("stuck")).rejects.toThrow(/wait for ever.*"paid"/), run("outer")];
  await told;
  expect([(await timed).status, elapsedMs()]).toEqual(["failed", 5 * DAY_MS]);
});

test("retention and a filter's durations go by the virtual clock", async () => {
  const { baton, run } = await testing({ f: "retention: 1d\ntasks: { a: { run: x } }" });
  await run("f");
  await baton.advance("3h");
  await run("f");
  expect([await baton.countRuns({ since: "1h" }), (await baton.audit({ since: "1h" })).length]).toEqual([1, 1]);
  await baton.advance("22h");
  expect(await baton.countRuns()).toBe(1);
});

test("a function may wait for another run, and is refused if it moves the clock", async () => {
  const { baton, run } = await testing({ f: "tasks: { a: { worker: q } }", g: "tasks: { a: { run: x } }" });
  await baton.work("q", async () => ({
    of: (await run("g")).status,
    code: await baton.advance(1).catch((e) => e.code),
  }));
  expect((await run("f")).attempts).toMatchObject([{ output: { of: "succeeded", code: "conflict" } }]);
});

test("made-up events pass a trigger's rules, and an each goes through made-up agents", async () => {
  const { baton } = await testing(
    {
      f: `
triggers:
  drop: { file: /in/*.csv, if: trigger.file.size > 0 }
  push: { webhook: { secret: hook }, debounce: { wait: 1h } }
  yearly: { schedule: "0 3 1 6 *" }
tasks: { all: { each: { agents: { role: db }, tasks: { a: { run: [load, "\${{ trigger.file?.name ?? trigger.body.n }}"] } } } } }`,
    },
    { agents: { db1: { role: "db" }, db2: { role: "db" }, web: {} } },
  );
  const loaded = [];
  await baton.mock("f", "a", ({ run }) => void loaded.push(run[1]));
  expect(await baton.fire("f", "drop", { file: { name: "empty.csv", size: 0 } })).toMatchObject({ outcome: "skipped" });
  await baton.wait((await baton.fire("f", "drop", { file: { name: "a.csv", size: 1 } })).run);
  for (const n of [1, 2]) await baton.fire("f", "push", { body: { n } });
  await baton.advance("1h");
  expect(loaded).toEqual(["a.csv", "a.csv", "2", "2"]);
  await expect(baton.fire("f", "push", { bdoy: 1 })).rejects.toThrow('Did you mean "body"?');
  await expect(baton.fire("f", "yearly")).rejects.toMatchObject({ code: "invalid" });
  await expect(baton.fire("f", "psuh")).rejects.toMatchObject({ code: "missing" });
});

test("Conductor's scripts run, and its requests are mocked", async () => {
  const { baton, run } = await testing({});
  const task = (name, type, inputParameters) => ({ name, taskReferenceName: name, type, inputParameters });
  const tasks = [
    task("sum", "INLINE", { evaluatorType: "javascript", expression: "1 + 1" }),
    task("ask", "HTTP", { uri: "http://localhost:1/", method: "POST", body: "${sum.output.result}" }),
    task("unmocked", "HTTP", { uri: "http://localhost:1/", method: "GET" }),
  ];
  const workflow = { name: "w", tasks, outputParameters: { n: "${ask.output.response.body}" } };
  await baton.load(join(tempFolder({ "w.json": JSON.stringify(workflow) }), "w.json"));
  await baton.mock("w", "ask", ({ body }) => ({ response: { body: body * 10 } }));
  expect(await run("w")).toMatchObject({ status: "succeeded", output: { n: 20 } });
});
