import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ByteBudget } from "../../src/runtime/byte-budget.ts";
import { Spool } from "../../src/tasks/spool.ts";
import { tempFolder } from "../support/folder.ts";
import { heldExecutor, openRig } from "./rig.ts";

const MB = 1_000_000;

test("a large output is read only once the one before it is stored, and a small one at once", async () => {
  const job = heldExecutor();
  const rig = await openRig({ executors: { job } });
  await rig.start("many:3");
  await rig.clock.rest();
  const read = [];
  for (const [n, bytes] of [10 * MB, 10 * MB, 100].entries()) void job.calls[n].reserve(bytes).then(() => read.push(n));
  await rig.clock.rest();
  expect(read.sort()).toEqual([0, 2]);
  job.calls[0].finish({ status: "succeeded" });
  await rig.clock.rest();
  expect(read).toEqual([0, 2, 1]);
});

test("a budget lets the smaller go first, and forgets one that gives up", async () => {
  const [budget, abort, order] = [new ByteBudget(MB), new AbortController(), []];
  const release = await budget.take(MB);
  const pass = (bytes) => budget.take(bytes).then((done) => [order.push(bytes), done()]);
  const passing = [pass(9 * MB), pass(8 * MB), pass(MB)];
  const leaving = budget.take(2 * MB, abort.signal);
  abort.abort(new Error("forced"));
  await expect(leaving).rejects.toThrow("forced");
  release();
  await Promise.all(passing);
  expect([order, budget.isCrowded]).toEqual([[MB, 8 * MB, 9 * MB], false]);
});

test.each([
  ["from a file", 0, "."],
  ["from memory and a file", 150_000, "."],
  ["from memory", MB, "."],
  ["though no file can be written", 0, "absent"],
])("an output comes back whole %s, and lies under no name", async (_, sharedBytes, within) => {
  const folder = tempFolder();
  vi.stubEnv("TMPDIR", join(folder, within));
  onTestFinished(() => void vi.unstubAllEnvs());
  const spool = new Spool(sharedBytes);
  const chunks = Array.from({ length: 7 }, (_, n) => Buffer.alloc(40_000, n));
  for (const chunk of chunks) await spool.add(chunk);
  expect([(await spool.read()).equals(Buffer.concat(chunks)), readdirSync(folder)]).toEqual([true, []]);
  await spool.close();
});
