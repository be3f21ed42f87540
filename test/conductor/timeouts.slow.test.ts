import { describe, expect, test } from "vitest";
import { openConductor, simple } from "./api.ts";

/** Starts `[a, b]`, where `a` has this definition and these fields. */
async function started(def, fields = {}, workflow = {}) {
  const api = await openConductor();
  await api.defineTasks({ name: "a", retryCount: 1, retryDelaySeconds: 0, ...def });
  const id = await api.run([simple("a", fields), "b"], workflow);
  /** The workflow stays as it is until exactly then. */
  async function expectAfter(ms, outline) {
    const before = await api.outline(id);
    await api.clock.pass(ms - 1);
    expect(await api.outline(id)).toBe(before);
    await api.clock.pass(1);
    expect(await api.outline(id)).toBe(outline);
  }
  return { api, id, expectAfter };
}

describe("retries", () => {
  test.each([
    ["the definition's", { retryCount: 2 }, {}, 3],
    ["the task's own", { retryCount: 2 }, { retryCount: 0 }, 1],
    ["three by default", { retryCount: undefined }, {}, 4],
  ])("R1, R4: the allowance is %s, and then the workflow fails", async (_, def, fields, tries) => {
    const { api, id } = await started(def, fields);
    for (let done = 0; done < tries; done++) await api.work("a", "FAILED", { reasonForIncompletion: "no disk" });
    expect(await api.outline(id)).toBe(`FAILED${" a:FAILED".repeat(tries)}`);
    const { tasks, reasonForIncompletion, failedReferenceTaskNames } = await api.workflow(id);
    expect(reasonForIncompletion).toBe(`Task ${tasks.at(-1).taskId} failed with status: FAILED and reason: 'no disk'`);
    expect(failedReferenceTaskNames).toEqual(["a"]);
  });

  test.each([
    [{ retryLogic: "FIXED", backoffScaleFactor: 3 }, [5, 5, 5]],
    [{ retryLogic: "LINEAR_BACKOFF", backoffScaleFactor: 3 }, [15, 30, 45]],
    [{ retryLogic: "EXPONENTIAL_BACKOFF", backoffScaleFactor: 3 }, [5, 10, 20]],
    [{ retryLogic: "EXPONENTIAL_BACKOFF", maxRetryDelaySeconds: 12 }, [5, 10, 12]],
  ])("R2: %j waits %j seconds", async (def, delays) => {
    const { api } = await started({ retryCount: 3, retryDelaySeconds: 5, ...def });
    let task = await api.poll("a");
    for (const seconds of delays) {
      await api.update(task, "FAILED");
      await api.clock.pass(seconds * 1000 - 1);
      expect(await api.poll("a")).toBeUndefined();
      await api.clock.pass(1);
      task = await api.poll("a");
      expect(task).toMatchObject({ startDelayInSeconds: seconds });
    }
  });

  test("R2: jitter spreads retries out after the delay", async () => {
    const { api } = await started({ retryDelaySeconds: 5, backoffJitterMs: 2000 });
    for (let runs = 1; runs < 40; runs++) await api.start();
    for (const task of await api.pollBatch("a", { count: 40 })) await api.update(task, "FAILED");
    const counts = [];
    for (const ms of [4999, 1001, 1000]) {
      await api.clock.pass(ms);
      counts.push((await api.pollBatch("a", { count: 40 })).length);
    }
    expect([counts[0], counts[1] + counts[2]]).toEqual([0, 40]);
    expect(Math.min(counts[1], counts[2])).toBeGreaterThan(0);
  });

  test("R3: a retry is a new row, whose parameters are resolved afresh", async () => {
    const inputParameters = { own: "${CPEWF_TASK_ID}", before: "${a.output.page}", fixed: 1 };
    const { api, id } = await started({ retryDelaySeconds: 7 }, { inputParameters });
    const failed = await api.work("a", "FAILED", { reasonForIncompletion: "why", outputData: { page: 4 } });
    const [old, retry] = (await api.workflow(id)).tasks;
    expect(old).toMatchObject({ status: "FAILED", retried: true, inputData: { own: failed.taskId, before: null } });
    expect(retry).toMatchObject({
      status: "SCHEDULED",
      seq: 2,
      referenceTaskName: "a",
      retryCount: 1,
      retriedTaskId: failed.taskId,
      retried: false,
      pollCount: 0,
      startDelayInSeconds: 7,
      callbackAfterSeconds: 7,
      reasonForIncompletion: "why",
      inputData: { own: retry.taskId, before: 4, fixed: 1 },
    });
    expect(retry.outputData).toEqual({});
    expect(retry.taskId).not.toBe(failed.taskId);
  });

  test.each([
    [["FAILED", "FAILED"], "RUNNING a:FAILED a:COMPLETED_WITH_ERRORS b:SCHEDULED"],
    [["FAILED_WITH_TERMINAL_ERROR"], "RUNNING a:COMPLETED_WITH_ERRORS b:SCHEDULED"],
    [["CANCELED"], "RUNNING a:COMPLETED_WITH_ERRORS b:SCHEDULED"],
  ])("R5: an optional task goes on after %j", async (results, outline) => {
    const { api, id } = await started({}, { optional: true });
    for (const status of results) await api.work("a", status);
    expect(await api.outline(id)).toBe(outline);
  });

  test("R5: a workflow whose last task is optional completes though that fails", async () => {
    const api = await openConductor();
    const id = await api.run([simple("a", { optional: true, retryCount: 0 })]);
    await api.work("a", "FAILED");
    expect((await api.workflow(id)).status).toBe("COMPLETED");
  });

  test.each([false, true])("R8: no retry follows a spent total timeout (optional: %s)", async (optional) => {
    const def = { retryCount: 9, totalTimeoutSeconds: 10, timeoutPolicy: "ALERT_ONLY" };
    const { api, id } = await started(def, { optional });
    await api.clock.pass(9999);
    await api.work("a", "FAILED");
    await api.clock.pass(1);
    await api.work("a", "FAILED");
    expect(await api.outline(id)).toBe("FAILED a:FAILED a:FAILED");
  });
});

describe("timeouts", () => {
  const RETRIED = "RUNNING a:TIMED_OUT a:SCHEDULED";

  test("F6: a silent worker's task times out with no nudge, and its late result moves nothing", async () => {
    const { api, id, expectAfter } = await started({
      timeoutSeconds: 2,
      responseTimeoutSeconds: 2,
      timeoutPolicy: "RETRY",
    });
    const first = await api.poll("a");
    const waiting = api.poll("a", { timeout: 5000 });
    await expectAfter(2000, "RUNNING a:TIMED_OUT a:IN_PROGRESS");
    expect(await waiting).toMatchObject({ seq: 2, retriedTaskId: first.taskId });
    for (const status of ["IN_PROGRESS", "COMPLETED"]) await api.update(first, status);
    await expectAfter(2000, "TIMED_OUT a:TIMED_OUT a:TIMED_OUT");
    expect((await api.workflow(id)).failedReferenceTaskNames).toEqual([]);
  });

  test.each(["RETRY", "TIME_OUT_WF", "ALERT_ONLY"])("the response timeout retries under %s", async (timeoutPolicy) => {
    const { api, expectAfter } = await started({ responseTimeoutSeconds: 5, timeoutPolicy });
    await api.clock.pass(60_000);
    const task = await api.poll("a");
    await expectAfter(5000, RETRIED);
    expect((await api.task(task)).reasonForIncompletion).toContain("responseTimeout");
  });

  test("a lease extension restarts the response timeout and no other", async () => {
    const { api, expectAfter } = await started({ responseTimeoutSeconds: 5, timeoutSeconds: 12 });
    const task = await api.poll("a");
    for (const ms of [4000, 4000]) {
      await api.clock.pass(ms);
      await api.update(task, "IN_PROGRESS", { extendLease: true });
    }
    await expectAfter(4000, "TIMED_OUT a:TIMED_OUT");
  });

  test("the response timeout rests while a task is put back, and the timeout goes on", async () => {
    const { api, expectAfter } = await started({
      responseTimeoutSeconds: 5,
      timeoutSeconds: 20,
      timeoutPolicy: "RETRY",
    });
    await api.work("a", "IN_PROGRESS", { callbackAfterSeconds: 60 });
    await expectAfter(20_000, RETRIED);
    await api.clock.pass(60_000);
    expect(await api.pollBatch("a", { count: 9 })).toMatchObject([{ retryCount: 1 }]);
  });

  describe.each([
    ["timeoutSeconds", { timeoutSeconds: 5, responseTimeoutSeconds: 5 }],
    ["pollTimeoutSeconds", { pollTimeoutSeconds: 5 }],
  ])("R7: %s", (_, def) => {
    test.each([
      ["RETRY", false, RETRIED],
      ["TIME_OUT_WF", false, "TIMED_OUT a:TIMED_OUT"],
      ["TIME_OUT_WF", true, "TIMED_OUT a:TIMED_OUT"],
      ["ALERT_ONLY", false, "RUNNING a:SCHEDULED"],
    ])("under %s (optional: %s) gives %s", async (timeoutPolicy, optional, outline) => {
      const { api, expectAfter } = await started({ ...def, timeoutPolicy }, { optional });
      if (def.timeoutSeconds) {
        await api.clock.pass(60_000);
        await api.work("a", "IN_PROGRESS");
      }
      await expectAfter(5000, outline);
    });
  });

  test("a poll ends the poll timeout", async () => {
    const { api, expectAfter } = await started({ pollTimeoutSeconds: 5 });
    await api.poll("a");
    await expectAfter(3_600_000, RETRIED);
  });

  test("an optional task that times out under RETRY lets the workflow go on", async () => {
    const { expectAfter } = await started(
      { retryCount: 0, pollTimeoutSeconds: 5, timeoutPolicy: "RETRY" },
      { optional: true },
    );
    await expectAfter(5000, "RUNNING a:COMPLETED_WITH_ERRORS b:SCHEDULED");
  });

  test.each(["RETRY", "TIME_OUT_WF"])(
    "R8: the total timeout spans the tries, and ends the workflow under %s",
    async (timeoutPolicy) => {
      const { api, expectAfter } = await started(
        { retryCount: 9, totalTimeoutSeconds: 10, timeoutPolicy },
        { optional: true },
      );
      await api.clock.pass(4000);
      await api.work("a", "FAILED");
      await expectAfter(6000, "TIMED_OUT a:FAILED a:TIMED_OUT");
    },
  );

  test.each([
    ["TIME_OUT_WF", "TIMED_OUT a:COMPLETED b:CANCELED"],
    ["ALERT_ONLY", "RUNNING a:COMPLETED b:SCHEDULED"],
    [undefined, "RUNNING a:COMPLETED b:SCHEDULED"],
  ])("the workflow's timeout under %s gives %s", async (timeoutPolicy, outline) => {
    const { api, expectAfter } = await started({}, {}, { timeoutSeconds: 30, timeoutPolicy });
    await api.clock.pass(10_000);
    await api.work("a");
    await expectAfter(20_000, outline);
  });

  test("no deadline outlives its workflow", async () => {
    const { api, id } = await started({}, {}, { timeoutSeconds: 30, timeoutPolicy: "TIME_OUT_WF" });
    await api.work("a");
    await api.work("b");
    expect(await api.server.needs.store.nextTimers(9)).toEqual([]);
    await api.clock.pass(7_200_000);
    expect(await api.outline(id)).toBe("COMPLETED a:COMPLETED b:COMPLETED");
  });
});
