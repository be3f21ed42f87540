import { expect, onTestFinished, test, vi } from "vitest";
import { newHead } from "../../src/engine/run.ts";
import { Run } from "../../src/engine/state.ts";
import { LiveRun } from "../../src/runtime/commit/live-run.ts";
import { RunCache } from "../../src/runtime/commit/run-cache.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { attempt } from "../store/records.ts";
import { openRig, setBudgets } from "./rig.ts";

test("an ended run is read from the store once", async () => {
  const rig = await openRig();
  const id = await rig.start("worker:a");
  await rig.complete(id, 1);
  const reads = vi.spyOn(Transaction.prototype, "readRunsSince");
  onTestFinished(() => reads.mockRestore());
  for (let count = 0; count < 3; count++) expect((await rig.read(id)).status).toBe("succeeded");
  expect(reads).toHaveBeenCalledTimes(1);
});

test("large runs share one budget, and leave the small ones in it", () => {
  setBudgets({ run: 256 * 2 ** 20 });
  const cache = new RunCache();
  const input = { parts: Array(100).fill("x".repeat(1_000_000)) };
  const ids = ["small", "a", "b", "c"];
  for (const id of ids) cache.add({ graph: {}, run: new Run(newHead(id, { input: id === "small" ? {} : input }, 0)) });
  expect(ids.filter((id) => cache.peek(id))).toEqual(["small", "b", "c"]);
});

test("a forgotten attempt gives its room back", () => {
  const run = new Run(newHead("id", { input: {} }, 0));
  const [empty, large] = [run.bytes, attempt(1, { output: "x".repeat(1000) })];
  run.apply({ attempts: [large] });
  expect(run.bytes).toBeGreaterThan(empty + 1000);
  run.apply({ attempts: [], forgotten: [large] });
  expect(run.bytes).toBe(empty);
});

test("timers whose steps are slow do not share a batch", async () => {
  const rig = await openRig();
  const ids = await Promise.all([1, 2, 3].map(() => rig.start("delay:10")));
  const { send } = LiveRun.prototype;
  const slow = vi.spyOn(LiveRun.prototype, "send").mockImplementation(function (...given) {
    rig.clock.advance(100);
    return send.apply(this, given);
  });
  onTestFinished(() => slow.mockRestore());
  rig.commits.length = 0;
  await rig.clock.pass(10);
  expect(rig.commits.map((runs) => runs.length)).toEqual([1, 1, 1]);
  for (const id of ids) expect(await rig.outline(id)).toBe("succeeded: succeeded");
});

test("a poll stops claiming once it has 16 MiB, and the next gets the rest", async () => {
  const rig = await openRig();
  const output = "x".repeat(9_000_000);
  for (let count = 0; count < 3; count++)
    await rig.send(await rig.start("worker:a"), { type: "release", attempt: 1, delayMs: 0, output });
  expect([(await rig.poll("a", { count: 9 })).length, (await rig.poll("a", { count: 9 })).length]).toEqual([2, 1]);
});

test("a page of runs ends once it has 16 MiB", async () => {
  const rig = await openRig();
  for (let count = 0; count < 3; count++) await rig.start("worker:a", { text: "x".repeat(9_000_000) });
  const page = await rig.store.listRuns({ limit: 9 });
  expect([page.length, (await rig.store.listRuns({ limit: 9, before: page[1].id })).length]).toEqual([2, 1]);
});

test("the cache keeps the latest 8,192 small runs, and ended ones push out none of them", () => {
  setBudgets({ runCache: 128 * 2 ** 20 });
  const cache = new RunCache();
  const launch = { dialect: "flow", definition: "", flow: "a", flowVersion: 1, trigger: "", input: {} };
  const add = (id, status) => cache.add({ graph: {}, run: new Run({ ...newHead(id, launch, 0), status }), version: 1 });
  for (let n = 0; n <= 8192; n++) add(`going ${n}`, "running");
  for (let n = 0; n < 10_000; n++) add(`ended ${n}`, "succeeded");
  const isKept = (id) => cache.peek(id) !== undefined;
  expect(["going 0", "going 1", "ended 0", "ended 9999"].map(isKept)).toEqual([false, true, false, true]);
});
