import { describe, expect, test } from "vitest";
import { heldExecutor, OUTAGE, openRig } from "./rig.ts";

const startMany = (rig, count, flow) => Promise.all(Array.from({ length: count }, () => rig.start(flow)));
const statusesOf = async (promises) => (await Promise.allSettled(promises)).map(({ status }) => status);

describe("group commit", () => {
  test("events that arrive together share one transaction", async () => {
    const rig = await openRig();
    const ids = await startMany(rig, 50, "worker:a worker:b");
    const claimed = rig.poll("b", { count: 50 });
    await Promise.all(ids.map((id) => rig.complete(id, 1)));
    expect((await claimed).sort()).toEqual(ids.sort());
    expect(rig.commits.map((runs) => runs.length)).toEqual([50, 50]);
  });

  test("events of one run in one transaction apply in order, and a repeat does nothing", async () => {
    const rig = await openRig();
    const id = await rig.start("worker:a worker:b");
    const changed = await Promise.all([rig.complete(id, 1, 1), rig.complete(id, 1, 2), rig.complete(id, 2, 3)]);
    expect([changed, rig.commits.length]).toEqual([[true, false, true], 2]);
    await rig.restart();
    expect(await rig.read(id)).toMatchObject({ status: "succeeded", attempts: [{ output: 1 }, { output: 3 }] });
  });

  test("nobody is answered, and nothing starts, before the commit", async () => {
    const job = heldExecutor();
    const rig = await openRig({ executors: { job } });
    const id = await rig.start("worker:a execute:job");
    let commit: () => void;
    rig.beforeCommit = () => new Promise<void>((resolve) => (commit = resolve));
    const seen = [];
    rig.runtime.observers.push({ committed: () => seen.push("listener") });
    void rig.complete(id, 1).then(() => seen.push("writer"));
    await rig.clock.rest();
    expect([seen, job.calls]).toEqual([[], []]);
    commit();
    await rig.clock.rest();
    expect([seen.sort(), job.calls.length]).toEqual([["listener", "writer"], 1]);
  });

  test("work that throws fails alone", async () => {
    const rig = await openRig();
    const id = await rig.start("worker:a");
    const bad = rig.runtime.send(id, () => JSON.parse("{"));
    expect(await statusesOf([bad, rig.complete(id, 1)])).toEqual(["rejected", "fulfilled"]);
    expect(await rig.outline(id)).toBe("succeeded: succeeded");
  });

  test.each([0, 3, 6])("event %i of seven, which the database refuses, fails alone", async (bad) => {
    const rig = await openRig();
    const ids = await startMany(rig, 7, "worker:a worker:b");
    rig.failCommits(new Error("Row too large"), (runs) => runs.some(({ head }) => head.after.id === ids[bad]));
    const polling = rig.poll("b", { count: 7 });
    const statuses = await statusesOf([...ids.map((id) => rig.complete(id, 1)), polling]);
    expect(statuses).toEqual([...ids.map((_, index) => (index === bad ? "rejected" : "fulfilled")), "fulfilled"]);
    const claimed = [...(await polling), ...(await rig.poll("b", { count: 7 }))];
    expect(claimed.sort()).toEqual(ids.toSpliced(bad, 1).sort());
    expect(await rig.outline(ids[bad])).toBe("running: queued");
  });

  test("a failed commit leaves no trace, and all goes on once the store is back", async () => {
    const job = heldExecutor();
    const rig = await openRig({ executors: { job } });
    const ids = [await rig.start("worker:a execute:job"), await rig.start("worker:a call:worker:child")];
    const [waiting, executing] = [await rig.start("worker:b"), await rig.start("execute:job")];
    const readAll = () => Promise.all([...ids, waiting, executing].map(rig.read));
    const before = await readAll();

    rig.failCommits(OUTAGE);
    const writes = [...ids.map((id) => rig.complete(id, 1)), rig.send(executing, { type: "cancel" })];
    expect(await statusesOf([...writes, rig.poll("b")])).toEqual(Array(4).fill("rejected"));
    await expect(rig.start("worker:b")).rejects.toBe(OUTAGE);
    expect(await readAll()).toEqual(before);
    expect(await rig.store.listRuns({ limit: 9 })).toHaveLength(4);
    expect(job.calls.map(({ signal }) => signal.aborted)).toEqual([false]);
    expect(rig.errors.splice(0)).toEqual([OUTAGE]);

    rig.beforeCommit = undefined;
    for (const id of ids) await rig.complete(id, 1);
    await rig.clock.pass(1000);
    expect(job.calls.map(({ runId }) => runId)).toEqual([executing, ids[0]]);
    expect([await rig.poll("b"), (await rig.poll("child")).length]).toEqual([[waiting], 1]);
  });

  test("reads, ignored events and empty polls write nothing", async () => {
    const rig = await openRig();
    const id = await rig.start("worker:a");
    await Promise.all([rig.read(id), rig.complete(id, 9), rig.poll("empty")]);
    expect(await rig.read("unknown")).toBeUndefined();
    expect(rig.commits).toHaveLength(1);
  });
});

describe("the cache", () => {
  test("a run that is read from the store before every event ends up the same", async () => {
    async function play(isCached) {
      const rig = await openRig();
      const id = await rig.start("worker:a delay:50 worker:b worker:c", { x: 1 });
      const events = [
        () => rig.poll("a", { worker: "w" }),
        () => rig.send(id, { type: "release", attempt: 1, delayMs: 10, output: { page: 1 } }),
        () => rig.clock.pass(10),
        () => rig.send(id, { type: "pause" }),
        () => rig.complete(id, 1, { done: true }),
        () => rig.send(id, { type: "resume" }),
        () => rig.clock.pass(50),
        () => rig.complete(id, 3),
        () => rig.poll("c"),
      ];
      const states = [];
      for (const event of events) {
        await event();
        if (!isCached) await rig.restart();
        states.push({ ...(await rig.read(id)), id: undefined });
      }
      expect(await rig.outline(id)).toBe("running: succeeded succeeded succeeded running");
      return states;
    }
    expect(await play(false)).toEqual(await play(true));
  });

  test("a cached run takes in what another server has written", async () => {
    const rig = await openRig();
    const id = await rig.start("worker:a worker:b worker:c");
    const event = { type: "report", attempt: 1, outcome: { status: "succeeded", output: "theirs" } };
    await (await rig.boot()).send(id, { event });
    expect(await rig.complete(id, 1, "ours")).toBe(false);
    await rig.complete(id, 2);
    expect((await rig.read(id)).attempts).toMatchObject([{ output: "theirs" }, {}, { task: "worker:c" }]);
  });
});

test("the journal has each event that changed the run, who caused it and the edges taken", async () => {
  const rig = await openRig();
  const at = rig.clock.now();
  const id = await rig.start("worker:a worker:b");
  await rig.poll("a", { worker: "w1" });
  await rig.clock.pass(5);
  await rig.send(id, { type: "heartbeat", attempt: 1 });
  await rig.complete(id, 1, { not: "repeated" });
  await rig.complete(id, 1);
  await rig.send(id, { type: "cancel" }, "admin");
  expect(await rig.store.readJournal(id)).toEqual([
    { type: "start", at, by: "starter", intervention: { action: "started" }, crossings: [[0, 0]] },
    { type: "claim", at, attempt: 1, by: "w1" },
    { type: "report", at: at + 5, attempt: 1, crossings: [[1, 0]] },
    { type: "cancel", at: at + 5, by: "admin" },
  ]);
});
