import { describe, expect, test } from "vitest";
import { heldExecutor, OUTAGE, openRig } from "./rig.ts";

async function executing(settings = {}, limits = {}) {
  const job = heldExecutor(settings);
  const rig = await openRig({ executors: { job }, limits });
  const id = await rig.start("execute:job");
  await rig.clock.rest();
  return { rig, job, id, call: job.calls[0] };
}

describe("executors", () => {
  test("no more run at once than there are slots", async () => {
    const { rig, job, call } = await executing({ slots: 2 });
    await Promise.all([rig.start("execute:job"), rig.start("execute:job"), rig.start("execute:job")]);
    await rig.clock.rest();
    expect(job.calls).toHaveLength(2);
    call.finish({ status: "succeeded" });
    await rig.clock.rest();
    expect(job.calls).toHaveLength(3);
  });

  test("one that only computes is given its next attempt by the commit that stores its result", async () => {
    const { rig, job, id, call } = await executing({ slots: 1, onlyComputes: true });
    const next = await rig.start("execute:job");
    await rig.clock.rest();
    rig.commits.length = 0;
    call.finish({ status: "succeeded" });
    await rig.clock.rest();
    expect(job.calls.map(({ runId }) => runId)).toEqual([id, next]);
    expect(rig.commits.map((runs) => runs.length)).toEqual([2]);
  });

  test("F3: a slow one is not started again", async () => {
    const { rig, job, id, call } = await executing();
    await rig.clock.pass(86_400_000);
    call.finish({ status: "succeeded" });
    expect([await rig.outline(id), job.calls.length]).toEqual(["succeeded: succeeded", 1]);
  });

  test("one that rejects fails its attempt", async () => {
    const { rig, id } = await executing({ run: () => Promise.reject(new Error("broken")) });
    expect(await rig.read(id)).toMatchObject({ status: "failed", error: "broken" });
  });

  test("a run is canceled only once its executor has stopped, and force is passed on", async () => {
    const { rig, id, call } = await executing({ ignoresAbort: true });
    await rig.send(id, { type: "cancel" });
    expect([await rig.outline(id), call.signal.aborted, call.force.aborted]).toEqual([
      "canceling: canceling",
      true,
      false,
    ]);
    await rig.send(id, { type: "cancel", force: true });
    expect(call.force.aborted).toBe(true);
    call.finish({ status: "canceled" });
    expect(await rig.outline(id)).toBe("canceled: canceled");
  });

  test("an outcome waits out an outage", async () => {
    const { rig, job, id, call } = await executing();
    rig.failCommits(OUTAGE);
    call.finish({ status: "succeeded" });
    expect([await rig.outline(id), rig.errors.splice(0)]).toEqual(["running: running", [OUTAGE]]);
    rig.beforeCommit = undefined;
    await rig.clock.pass(1000);
    expect([await rig.outline(id), job.calls.length]).toEqual(["succeeded: succeeded", 1]);
  });

  test("a result that the store refuses fails its attempt, which is not run again", async () => {
    const { rig, job, id, call } = await executing();
    rig.failCommits(new Error("no such character"), (changes) => JSON.stringify(changes).includes("€"));
    call.finish({ status: "succeeded", output: "5 €" });
    expect([await rig.outline(id), job.calls.length]).toEqual(["failed: failed", 1]);
    expect((await rig.read(id)).error).toBe("The task succeeded, but the store refused its result: no such character");
  });

  test("a claim that is being committed as the server stops is given back unbegun", async () => {
    const job = heldExecutor();
    const rig = await openRig({ executors: { job } });
    rig.beforeCommit = () => rig.runtime.stop(20_000);
    const id = await rig.start("execute:job");
    expect([await rig.outline(id), job.calls.length]).toEqual(["running: queued", 0]);
  });

  describe.each(["crash", "close"])("after a %s", (ending) => {
    test.each([
      [true, "running: running", 2],
      [false, "failed: failed", 1],
    ])("an attempt (repeatable: %s) is %j", async (repeatable, outline, calls) => {
      const { rig, job, id } = await executing({ repeatable });
      await rig.runtime[ending]();
      await rig.restart();
      expect([await rig.outline(id), job.calls.length]).toEqual([outline, calls]);
    });
  });

  test("F25: what a crash left is ended before the attempt fails, and one that never began runs", async () => {
    const recovered = [];
    const { rig, id, call } = await executing({ recover: async (handle) => recovered.push(handle) });
    await call.keep({ group: 7 });
    const neverBegan = await rig.start("execute:job");
    await rig.restart();
    expect(recovered).toEqual([{ group: 7 }]);
    expect((await rig.read(id)).attempts).toMatchObject([{ cause: "lost", error: expect.stringContaining("unknown") }]);
    expect((await rig.read(neverBegan)).attempts).toMatchObject([{ status: "running", claims: 2 }]);
  });
});

describe("an attempt's log", () => {
  async function logOf(writes, logBytes) {
    const { rig, id, call } = await executing({}, { logBytes });
    for (const [stream, text] of writes) await call.log(stream, text);
    call.finish({ status: "succeeded" });
    await rig.runtime.until(id, (run) => run.head.status === "succeeded");
    const entries = await rig.store.readLogs({ run: id, after: 0 });
    return entries.map(({ stream, text }) => (stream === "stderr" ? text.toUpperCase() : text)).join("");
  }

  test("is whole and in order up to the limit, by the time the attempt ends", async () => {
    const writes = ["stdout", "stderr", "stdout", "stdout"].map((stream) => [stream, "abcde"]);
    expect(await logOf(writes, 20)).toBe("abcdeABCDEabcdeabcde");
  });

  test.each([1, 7, 26])("keeps its head and tail past the limit, written %i letters at a time", async (size) => {
    const writes = "abcdefghijklmnopqrstuvwxyz".match(new RegExp(`.{1,${size}}`, "g")).map((text) => ["stdout", text]);
    expect(await logOf(writes, 10)).toMatch(/^abcde\n\[.*log-bytes=10: 16 bytes are left out.*\]\nvwxyz$/);
  });

  test("is never cut inside a character", async () => {
    expect(await logOf([["stdout", "😀".repeat(10)]], 14)).toMatch(/^😀\n\[.* 32 bytes .*\]\n😀$/u);
  });

  test("makes a writer wait while the store is behind", async () => {
    const { rig, call } = await executing();
    let commit: () => void;
    const committed = new Promise<void>((resolve) => (commit = resolve));
    rig.beforeCommit = () => committed;
    let written = 0;
    const writing = (async () => {
      for (; written < 100; written++) await call.log("stdout", "x".repeat(100_000));
    })();
    await rig.clock.rest();
    expect(written).toBeLessThan(20);
    commit();
    await writing;
  });
});
