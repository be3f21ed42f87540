import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parseJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { ScriptRunner, scriptExecutor } from "../../src/tasks/script/script.ts";
import { POOL_SIZE, ThreadPool } from "../../src/tasks/thread-pool.ts";
import { start } from "./context.ts";

const built = (path) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url));
const { signal } = new AbortController();

function scripts(limits) {
  const executor = scriptExecutor({ limits: { ...DEFAULT_LIMITS, scriptMs: 600_000, ...limits } });
  onTestFinished(() => executor.close());
  return (code, globals = {}) => start(executor, { code, globals });
}

function poolOf(source, limits = DEFAULT_LIMITS) {
  const folder = mkdtempSync(join(tmpdir(), "baton-thread-"));
  writeFileSync(join(folder, "thread.mjs"), source);
  const pool = new ThreadPool(join(folder, "thread.mjs"), limits);
  onTestFinished(() => pool.close().then(() => rmSync(folder, { recursive: true })));
  return pool;
}

test("the result is the output, with its digits", async () => {
  const run = scripts();
  const data = parseJson('{"id":9007199254740993,"__proto__":1}');
  expect(await run("data", { data }).outcome).toEqual({ status: "succeeded", output: data });
  expect((await run("undefined").outcome).output).toEqual({});
  expect((await run("null").outcome).output).toBeNull();
});

test("a script may do more work than an expression, and sees the real time", async () => {
  const before = Date.now();
  const { output } = await scripts()("for (let i = 0; i < 3e6; i++); Date.now()").outcome;
  expect(output).toBeGreaterThanOrEqual(before);
});

test.each([
  ["throw new Error('no stock')", "Error: no stock"],
  ["const all = []; for (;;) all.push(new ArrayBuffer(1e6))", "script-bytes"],
  ["(function f() { f() })()", "stack"],
  ["'x'.repeat(2000)", "The script's result is over the limit payload-bytes=1000"],
])("%j fails alone", async (code, error) => {
  const run = scripts({ payloadBytes: 1000 });
  expect(await run(code).outcome).toEqual({ status: "failed", error: expect.stringContaining(error) });
  expect((await run("1").outcome).output).toBe(1);
});

test("runaways on every thread run out of time, and the jobs behind them still run", async () => {
  const runner = new ScriptRunner({ ...DEFAULT_LIMITS, scriptMs: 1000 });
  onTestFinished(() => runner.close());
  const run = (code) => runner.run({ code, globals: {} }, new AbortController().signal);
  const runaways = Array.from({ length: POOL_SIZE }, () => run("[].indexOf.call({ length: 2 ** 50 }, 1)"));
  const numbers = Array.from({ length: 20 }, (_, index) => index);
  const results = await Promise.all(numbers.map((number) => run(String(number))));
  expect(results.map(({ value }) => value)).toEqual(numbers);
  for (const result of await Promise.all(runaways)) {
    expect(result).toEqual({
      kind: "failed",
      error: "The script's time is over the limit script-ms=1000",
      limit: true,
    });
  }
});

test("a thread's loading is not a job's time, and both its first job and a later one are timed", async () => {
  const source = `import { serveJobs } from ${built("tasks/thread-pool.js")};
    await new Promise((resolve) => setTimeout(resolve, 400));
    export default serveJobs((job) => { while (job === "spin"); return job; });`;
  const pool = poolOf(source, { scriptMs: 300 });
  const onEachThread = async (job) =>
    new Set(await Promise.all(Array.from({ length: POOL_SIZE }, async () => (await pool.run(job, signal)).kind)));
  expect(await onEachThread("a")).toEqual(new Set(["done"]));
  expect(await onEachThread("spin")).toEqual(new Set(["timeout"]));
  expect(await onEachThread("spin")).toEqual(new Set(["timeout"]));
});

test("a reply that came in time counts, though the server was too busy to read it", async () => {
  const source = `import { serveJobs } from ${built("tasks/thread-pool.js")};
    export default serveJobs((job) => job);`;
  const pool = poolOf(source, { scriptMs: 300 });
  await pool.run("a", signal);
  await new Promise(setImmediate);
  const result = pool.run("b", signal);
  await Promise.resolve();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
  expect(await result).toEqual({ kind: "done", reply: "b" });
});

test("an abort interrupts a running script and withdraws a waiting one", async () => {
  const run = scripts();
  await run("1").outcome;
  const tasks = Array.from({ length: POOL_SIZE + 1 }, () => run("for (;;);"));
  for (const task of tasks.reverse()) {
    task.abort.abort();
    expect(await task.outcome).toEqual({ status: "canceled" });
  }
  expect((await run("1").outcome).output).toBe(1);
});

async function loadedPool(limits) {
  const source = `import { serveJobs } from ${built("tasks/thread-pool.js")};
    export default serveJobs((job) => { while (job === "spin"); return job === "exit" ? process.exit() : job; });`;
  const pool = poolOf(source, limits);
  await Promise.all(Array.from({ length: POOL_SIZE }, () => pool.run("load", signal)));
  return pool;
}

/** Sends a first job and then quick ones, so that some are behind it on its thread. */
async function behind(first, limits, firstSignal = signal) {
  const pool = await loadedPool(limits);
  const numbers = Array.from({ length: 3 * POOL_SIZE }, (_, index) => index);
  const runAll = () => numbers.map((number) => pool.run(number, new AbortController().signal, () => {}));
  const before = runAll();
  const result = pool.run(first, firstSignal, () => {});
  const results = await Promise.all([...before, ...runAll()]);
  expect(results).toEqual([...numbers, ...numbers].map((reply) => ({ kind: "done", reply })));
  return { result };
}

test("jobs that share a thread with a runaway end while it still runs", async () => {
  const abort = new AbortController();
  const { result } = await behind("spin", { scriptMs: 600_000 }, abort.signal);
  abort.abort();
  expect(await result).toEqual({ kind: "aborted" });
});

test.each([
  ["spin", "timeout"],
  ["exit", "crashed"],
])("of the jobs that share a thread, only the one that does %j ends as %s", async (job, kind) => {
  expect((await (await behind(job, { scriptMs: 500 })).result).kind).toBe(kind);
});

test("a job whose reply is overtaken by the next job's crash does not fail", async () => {
  // Which of the two Node delivers first varies from pool to pool.
  for (let round = 0; round < 3; round++) {
    const pool = await loadedPool();
    await nextTurn();
    const runOnEach = (job) => Array.from({ length: POOL_SIZE }, () => pool.run(job, signal, () => {}));
    const results = Promise.all([...runOnEach("quick"), ...runOnEach("exit")]);
    await Promise.resolve();
    // The server is busy until the threads have both replied and died.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    const kinds = (await results).map(({ kind }) => kind);
    expect(kinds).toEqual(["done", "crashed"].flatMap((kind) => Array(POOL_SIZE).fill(kind)));
  }
});

test("a thread that dies fails its job and is replaced", async () => {
  const source = 'export default ({ job }) => job === "exit" ? process.exit() : job.toUpperCase();';
  const pool = poolOf(source);
  expect((await pool.run("exit", signal)).kind).toBe("crashed");
  expect(await pool.run(1, signal)).toEqual({
    kind: "crashed",
    message: expect.stringContaining("TypeError"),
  });
  expect(await pool.run("a", signal)).toEqual({ kind: "done", reply: "A" });
});

test("jobs fail, and do not wait for ever, if no thread can start", async () => {
  const pool = poolOf("throw new Error('broken')");
  for (let round = 0; round < 2; round++) {
    const results = await Promise.all([1, 2, 3].map((job) => pool.run(job, signal)));
    expect(results.map(({ kind }) => kind)).toEqual(["crashed", "crashed", "crashed"]);
  }
});

test("a job that waits behind aborted ones gets a thread, while another still runs", async () => {
  const run = scripts();
  await Promise.all(Array.from({ length: 50 }, () => run("1").outcome));
  const [first, ...others] = Array.from({ length: POOL_SIZE }, () => run("for (;;);"));
  const waiting = run("2");
  await new Promise(setImmediate);
  first.abort.abort();
  expect((await waiting.outcome).output).toBe(2);
  for (const task of others) task.abort.abort();
});

test("a busy thread keeps the process alive, and an idle one does not", async () => {
  const program = `import { scriptExecutor } from ${built("tasks/script/script.js")};
    const executor = scriptExecutor({ limits: ${JSON.stringify(DEFAULT_LIMITS)} });
    for (const code of ["1", "2"]) console.log((await executor.run({ code, globals: {} }, new AbortController().signal, {})).output);`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], { env: {} });
  expect(stdout).toBe("1\n2\n");
});

test("a script that was claimed ahead of slow ones is given back, and no more are claimed ahead", async () => {
  const runner = new ScriptRunner({ ...DEFAULT_LIMITS, scriptMs: 60_000 });
  const abort = new AbortController();
  const endless = { code: "for (;;);", globals: {} };
  expect(runner.slots).toBeGreaterThan(POOL_SIZE);
  const runs = Array.from({ length: POOL_SIZE + 1 }, () =>
    runner.run(endless, abort.signal, { giveBack: () => abort.abort() }),
  );
  expect([await runs.at(-1), runner.slots]).toEqual([{ kind: "aborted" }, POOL_SIZE]);
  await Promise.all(runs);
  await runner.close();
});
