import { expect, onTestFinished, test, vi } from "vitest";
import { footprint } from "../../src/expressions/limits.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { openRig, setBudgets } from "./rig.ts";

const KIB = 1024;
const text = (kib) => ({ text: "x".repeat(kib * KIB) });
const idsOf = (commit) => commit.map(({ head }) => head.after.id);

/** Runs of 64 KiB are large here. */
function open(budgets = {}, options = {}) {
  setBudgets({ batch: 256 * KIB, runCache: 1024 * KIB, run: 1024 * KIB, ...budgets });
  return openRig(options);
}

/** A long payload is parsed in slices of real time, which the rig's clock does not know of. */
async function restart(rig, downMs = 0) {
  await rig.restart(downMs);
  await rig.runtime.committer.finish();
  await rig.clock.rest();
}

function spyOnBatchReads() {
  const spy = vi.spyOn(Transaction.prototype, "readRunsSince");
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([copies]) => [...copies.keys()]);
}

test("a value's footprint counts its objects, and two bytes for wide characters", () => {
  expect(footprint(Array.from({ length: 1000 }, () => ({})))).toBeGreaterThan(60_000);
  expect(footprint("é".repeat(1000))).toBeLessThan(1100);
  expect(footprint("漢".repeat(1000))).toBeGreaterThan(2000);
});

test.each(["with", "without"])(
  "large runs %s a stored size are loaded outside batches, after small work",
  async (how) => {
    const database = openSqlite(":memory:");
    const rig = await open({}, { database });
    const large = await Promise.all(Array.from({ length: 8 }, () => rig.start("delay:100", text(300))));
    const small = await rig.start("delay:101");
    if (how === "without") await database.read((sql) => sql.execute("UPDATE runs SET bytes = NULL"));
    const reads = spyOnBatchReads();
    rig.commits.length = 0;
    await restart(rig, 200);
    expect(reads()).toEqual([[small]]);
    expect(rig.commits.flatMap(idsOf).sort()).toEqual([...large, small].sort());
    expect([idsOf(rig.commits[0]), rig.commits.length > 4]).toEqual([[small], true]);
    expect(await rig.read(large[7])).toMatchObject({ status: "succeeded", input: text(300) });
  },
);

test("a batch reads and writes up to its budget, and the rest follows", async () => {
  const rig = await open();
  const ids = await Promise.all(Array.from({ length: 20 }, () => rig.start("delay:100", text(50))));
  expect(Math.max(...rig.commits.map(({ length }) => length))).toBe(6);
  const reads = spyOnBatchReads();
  await restart(rig, 100);
  expect(reads().map(({ length }) => length)).toEqual([4, 4, 4, 4, 4]);
  expect(await rig.store.listRuns({ ids, status: "succeeded", limit: 99 })).toHaveLength(20);
});

test("the events of a run that is being loaded keep their order", async () => {
  const rig = await open();
  const id = await rig.start("worker:a worker:b worker:c", text(100));
  await restart(rig);
  const sent = [rig.complete(id, 1, text(300)), rig.complete(id, 2, text(300)), rig.complete(id, 3)];
  expect(await Promise.all(sent)).toEqual([true, true, true]);
  await restart(rig);
  expect((await rig.read(id)).attempts.map(({ output }) => output)).toEqual([text(300), text(300), {}]);
});

test("a poll takes small work past large runs, and waits for one if there is no other", async () => {
  const rig = await open();
  const ids = [];
  for (const input of [text(100), text(100), {}]) {
    ids.push(await rig.start("worker:a", input));
    await rig.clock.pass(1);
  }
  await restart(rig);
  const claimed = [await rig.poll("a"), await rig.poll("a"), await rig.poll("a"), await rig.poll("a")];
  expect([claimed.flat().sort(), claimed[3]]).toEqual([ids, []]);
});

test("a request about many large runs is done in slices", async () => {
  const rig = await open();
  const ids = await Promise.all([text(500), {}, text(500), text(500)].map((input) => rig.start("worker:a", input)));
  await restart(rig);
  const slices = await rig.runtime.sendAll(ids, undefined, (held) => [...held.places()]);
  expect(slices).toEqual([[1], [0], [2], [3]]);
});

test("a large definition is compiled outside the batch, once", async () => {
  const rig = await open();
  const flow = `delay:100 ${"worker:a ".repeat(5000)}worker:z`;
  const [first, second, small] = await Promise.all([flow, flow, "delay:100"].map((name) => rig.start(name)));
  const inBatch = vi.spyOn(Transaction.prototype, "readDefinition");
  onTestFinished(() => inBatch.mockRestore());
  rig.commits.length = 0;
  await restart(rig, 100);
  expect(rig.commits.map((commit) => idsOf(commit).sort())).toEqual([[small], [first, second].sort()]);
  expect(inBatch).toHaveBeenCalledTimes(1);
});

test.each([
  ["objects", { outcome: { status: "succeeded", output: Array.from({ length: 20_000 }, () => ({})) } }],
  ["errors", { type: "release", delayMs: 0, error: text(1100).text }],
])("a run whose %s the heap has no room for fails", async (_, event) => {
  const rig = await open();
  const id = await rig.start("worker:a worker:b");
  await rig.send(id, { type: "report", attempt: 1, ...event });
  await rig.complete(id, 1);
  expect(await rig.read(id)).toMatchObject({ status: "failed", error: expect.stringContaining("1 MiB of memory") });
});

/** A run that a server with a larger heap has stored, with a timer that is due. */
async function tooLarge(kib) {
  const rig = await open({ run: 8192 * KIB });
  const [huge, small] = [await rig.start("worker:a delay:100", text(kib)), await rig.start("delay:100")];
  await rig.complete(huge, 1, text(kib));
  setBudgets({ run: 1024 * KIB });
  await restart(rig, 100);
  expect(await rig.outline(small)).toBe("succeeded: succeeded");
  await expect(rig.read(huge)).rejects.toThrow("--max-old-space-size");
  expect(rig.errors.splice(0)).toMatchObject([{ message: expect.stringContaining("1 MiB of memory") }]);
  return { rig, huge };
}

test.each([700, 900])("a stored run with two payloads of %i KiB waits for a heap that can hold it", async (kib) => {
  const { rig, huge } = await tooLarge(kib);
  const reads = vi.spyOn(rig.store, "readRunPages");
  await expect(rig.send(huge, { type: "cancel" })).rejects.toThrow("--max-old-space-size");
  expect(reads.mock.calls.map(([, , what]) => what)).toEqual(["no payloads"]);
  setBudgets({ run: 8192 * KIB });
  await restart(rig, 1000);
  expect(await rig.outline(huge)).toBe("succeeded: succeeded succeeded");
});

test("it can be canceled by force, and keeps its data", async () => {
  const { rig, huge } = await tooLarge(900);
  await rig.runtime.send(huge, { event: { type: "cancel", force: true } }, undefined, { toAbandon: true });
  setBudgets({ run: 8192 * KIB });
  await restart(rig);
  expect(await rig.read(huge)).toMatchObject({
    status: "canceled",
    input: text(900),
    attempts: [{ output: text(900) }, { status: "canceled" }],
  });
});

test("a run outgrows this server's heap without failing if another server can hold it", async () => {
  const rig = await open();
  rig.runtime.cluster.runMemoryOfPeers = 8192 * KIB;
  const id = await rig.start("worker:a worker:b", text(900));
  await rig.complete(id, 1, text(900));
  await expect(rig.complete(id, 2)).rejects.toThrow("--max-old-space-size");
  expect(await rig.store.runProgress(id)).toMatchObject({ status: "running" });
});

test("whoever waits for a run's end hears of another server's commit without loading the run", async () => {
  const rig = await open();
  const id = await rig.start("worker:a", text(300));
  const other = await rig.boot();
  const ended = other.untilProgress(id, ({ status }) => status === "succeeded");
  await rig.clock.rest();
  await rig.complete(id, 1);
  const reads = vi.spyOn(rig.store, "readRunPages");
  await Promise.all([other.cluster.parts.duties.look(), ended]);
  expect(reads).not.toHaveBeenCalled();
  other.crash();
});

test("a batch reads large messages up to its budget", async () => {
  const rig = await open({ run: 8192 * KIB });
  const id = await rig.start("worker:a worker:b worker:c");
  const report = (attempt) => ({ type: "report", attempt, outcome: { status: "succeeded", output: text(300) } });
  for (const n of [1, 2, 3])
    await rig.store.transaction((transaction) => transaction.putMessage({ id: `m${n}`, to: id, body: report(n) }));
  rig.commits.length = 0;
  await restart(rig);
  expect([await rig.outline(id), rig.commits.length]).toEqual(["succeeded: succeeded succeeded succeeded", 3]);
});
