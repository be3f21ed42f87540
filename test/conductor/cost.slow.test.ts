import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Run } from "../../src/engine/state.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { tempFolder } from "../support/folder.ts";
import { openDriver } from "./driver.ts";
import { dynamicFork, loop, node } from "./nodes.ts";

/** Counts what some work takes: attempts looked at in memory, and attempts read from and written to the store. */
async function costOf(work) {
  const cost = { looked: 0, read: 0, written: 0 };
  const rowsIn = (runs) => runs.reduce((sum, { attempts }) => sum + attempts.length, 0);
  onTestFinished(() => void vi.restoreAllMocks());
  const reads = vi.spyOn(Transaction.prototype, "readRunsSince");
  const writes = vi.spyOn(Transaction.prototype, "writeRuns");
  const [one, all] = [vi.spyOn(Run.prototype, "attempt"), vi.spyOn(Run.prototype, "allAttempts")];
  await work();
  cost.read = rowsIn(reads.mock.settledResults.flatMap(({ value }) => value));
  cost.written = rowsIn(writes.mock.calls.flatMap(([changes]) => changes));
  cost.looked = one.mock.calls.length + all.mock.results.reduce((sum, { value }) => sum + value.length, 0);
  vi.restoreAllMocks();
  return cost;
}

test("F14: a result costs the same in a fork of 4,000 sub-workflows as in one of 40", async () => {
  const db = join(tempFolder(), "baton.db");
  let api = await openDriver({ db });
  await api.define(["c"], { name: "child" });
  await api.define([node("NOOP", "n")], { name: "small" });
  await api.define(dynamicFork("f", { forkTaskWorkflow: "child", forkTaskInputs: "${workflow.input.parts}" }));
  async function complete(count) {
    for (let left = count; left > 0; left -= 200) {
      const tasks = await api.pollBatch("c", { count: Math.min(left, 200) });
      await Promise.all(tasks.map((task) => api.update(task, "COMPLETED", { outputData: { n: 1 } })));
    }
  }

  const costs = [];
  for (const width of [40, 4000]) {
    const id = await api.start({ input: { parts: Array(width).fill(0) } });
    await complete(width / 2);
    await api.server.close();
    api = await openDriver({ db, clock: api.clock });
    const { read } = await costOf(async () =>
      expect(await api.status(await api.start({ name: "small" }))).toBe("COMPLETED"),
    );
    expect(read).toBe(1);
    await complete(1);
    costs.push(await costOf(() => complete(10)));
    await complete(width / 2 - 12);
    expect((await api.call("GET", `/workflow/${id}?includeTasks=false`)).status).toBe("RUNNING");
    await complete(1);
    const { status, output } = await api.call("GET", `/workflow/${id}?includeTasks=false`);
    expect([status, Object.keys(output).length]).toEqual(["COMPLETED", width]);
  }
  const [narrow, wide] = costs;
  expect(narrow.written).toBeGreaterThan(0);
  for (const kind of Object.keys(narrow)) expect(wide[kind], kind).toBeLessThanOrEqual(narrow[kind] * 1.5);
});

test("each child of a fork too wide to stay compiled gets its own input", async () => {
  const api = await openDriver();
  const forkTaskInputs = Array.from({ length: 10_002 }, (_, n) => ({ n }));
  await api.define(dynamicFork("f", { forkTaskName: "c", forkTaskInputs }));
  await api.start();
  expect(await api.call("GET", "/tasks/queue/sizes?taskType=c")).toEqual({ c: 10_002 });
  const tasks = await api.pollBatch("c", { count: 3 });
  expect(tasks.map((task) => [task.referenceTaskName, task.workflowTask.inputParameters.n])).toEqual(
    [0, 1, 2].map((n) => [`_c_${n}`, n]),
  );
});

test.each([{}, { keepLastN: 1 }])(
  "a result costs the same in round 100 as in round 3, with %j",
  async (inputParameters) => {
    const api = await openDriver();
    await api.run([loop("l", 1000, ["a"], { inputParameters })]);
    await api.finish("a", "a");
    const early = await costOf(() => api.finish("a"));
    await api.finish(...Array(96).fill("a"));
    expect(await costOf(() => api.finish("a"))).toEqual(early);
    expect(early.written).toBeGreaterThan(0);
  },
);
