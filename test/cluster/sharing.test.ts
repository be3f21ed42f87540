import { beforeAll, expect, test } from "vitest";
import { simple } from "../conductor/api.ts";
import { busiestWindow, times } from "../faults/served.ts";
import { deferToSuiteEnd, describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { startMember } from "./member.ts";

const HOUR_MS = 60 * 60 * 1000;
const skewedBy = (ms) => ({
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(
    `const { now } = Date; Date.now = () => now() + ${ms};
     Object.defineProperty(performance, "timeOrigin", { value: performance.timeOrigin + ${ms} });`,
  )}`,
});

// Every test here runs with one server's clock two days ahead and the other's an hour behind.
describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  const defer = deferToSuiteEnd();
  let [url, a, b] = [];
  const either = (index) => (index % 2 ? a : b).api;
  beforeAll(async () => {
    url = await newDatabase(name, defer);
    [a, b] = await Promise.all([48 * HOUR_MS, -HOUR_MS].map((ms) => startMember(url, { defer, env: skewedBy(ms) })));
  });

  test("definitions registered on one are seen on the other at once", async () => {
    await a.api.defineTasks({ name: "seen", retryCount: 7 });
    expect((await b.api.call("GET", "/metadata/taskdefs/seen")).retryCount).toBe(7);
    for (const [index, task] of ["first", "second", "third"].entries()) {
      await either(index).define([task]);
      expect(await a.api.outline(await either(index + 1).start())).toBe(`RUNNING ${task}:SCHEDULED`);
    }
    await b.api.call("DELETE", "/metadata/workflow/w/1");
    expect((await a.api.send("POST", "/workflow", { name: "w" })).status).toBe(404);
    await a.apply("f", "tasks: { one: { script: return 1 } }");
    expect((await a.end(await b.start("f"))).status).toBe("succeeded");
  });

  test("any takes any request, and neither answers from an old copy", async () => {
    const id = await a.api.run(["p", "q"]);
    const first = await b.api.poll("p");
    expect([await a.api.outline(id), await a.api.poll("p")]).toEqual(["RUNNING p:IN_PROGRESS", undefined]);
    await a.api.update(first, "COMPLETED");
    await b.api.update(first, "FAILED");
    await b.api.call("PUT", `/workflow/${id}/pause`);
    expect(await a.api.outline(id)).toBe("PAUSED p:COMPLETED q:SCHEDULED");
    await a.api.call("PUT", `/workflow/${id}/resume`);
    await b.api.work("q");
    expect(await a.api.outline(id)).toBe("COMPLETED p:COMPLETED q:COMPLETED");
    await a.api.call("POST", `/workflow/${id}/restart`);
    expect(await b.api.outline(id)).toBe("RUNNING p:SCHEDULED");
  });

  test("a queue that one pauses is paused on the other, until either resumes it", async () => {
    await a.request("POST", "/v1/queues/pause", { name: "held" });
    await a.api.run(["held"]);
    expect(await b.get("/v1/queues")).toContainEqual(expect.objectContaining({ name: "held", depth: 1, paused: true }));
    expect(await b.api.poll("held")).toBeUndefined();
    await a.request("POST", "/v1/queues/resume", { name: "held" });
    expect(await b.api.poll("held", { timeout: 5000 })).toMatchObject({ taskType: "held" });
  });

  test("a poll on one wakes for work made on the other", async () => {
    await a.api.define(["awaited"]);
    for (const [polled, started] of [
      [a, b],
      [b, a],
    ]) {
      const workerid = `worker${polled.pid}`;
      const poll = polled.api.poll("awaited", { timeout: 5000, workerid });
      // The other hears of the poll with a heartbeat, by when it has long found the queue empty.
      const pollers = () => started.api.call("GET", "/tasks/queue/polldata?taskType=awaited");
      await expect.poll(pollers, { timeout: 30_000 }).toMatchObject([{ workerId: workerid }]);
      const id = await started.api.start();
      expect((await poll)?.workflowInstanceId).toBe(id);
    }
  });

  test("a wait on one ends when the run ends on the other", async () => {
    const id = await a.api.run(["last"]);
    const task = await a.api.poll("last");
    const waited = b.request("GET", `/v1/runs/${id}?waitMs=60000`);
    await b.api.outline(id);
    await a.api.update(task, "COMPLETED");
    expect((await waited).body.status).toBe("succeeded");
  });

  test("a timer fires once, and by the database's clock", async () => {
    await a.api.define([simple("nap", { type: "WAIT", inputParameters: { duration: "2s" } })]);
    const beforeMs = Date.now();
    const ids = await times(20, (index) => either(index).start());
    await Promise.all(ids.map(b.end));
    expect(Date.now() - beforeMs).toBeGreaterThan(1900);
    for (const id of ids) {
      const { status, tasks } = await a.api.workflow(id);
      expect([status, tasks.length, Math.abs(tasks[0].endTime - beforeMs) < 60_000]).toEqual(["COMPLETED", 1, true]);
    }
    const wakes = `SELECT run_id FROM journal WHERE entries LIKE '%"wake"%' AND run_id IN ('${ids.join("','")}')`;
    expect((await queryAt(url, wakes)).map(({ run_id }) => run_id).sort()).toEqual(ids.sort());
  });

  test("neither takes the other for dead, nor times its tasks out", async () => {
    await a.api.defineTasks({ name: "patient", responseTimeoutSeconds: 600, timeoutSeconds: 600 });
    const id = await b.api.run(["patient"]);
    await b.api.poll("patient");
    const sinceMs = Date.now() + 1000;
    const beating = () =>
      queryAt(url, `SELECT id FROM servers WHERE seen_at BETWEEN ${sinceMs} AND ${sinceMs + 60_000}`);
    await expect.poll(beating, { timeout: 30_000, interval: 200 }).toHaveLength(2);
    expect(await a.api.outline(id)).toBe("RUNNING patient:IN_PROGRESS");
  });

  test("a concurrency limit holds across both", async () => {
    await a.api.defineTasks({ name: "narrow", concurrentExecLimit: 2 });
    await a.api.define(["narrow"]);
    await times(12, (index) => either(index).start());
    for (let round = 0; round < 6; round++) {
      const tasks = [];
      const pollBoth = async (timeout) =>
        tasks.push(...(await times(4, (index) => either(index).pollBatch("narrow", { count: 5, timeout }))).flat());
      while (tasks.length < 2) await pollBoth(100);
      await pollBoth(0);
      expect(tasks).toHaveLength(2);
      await Promise.all(tasks.map((task, index) => either(index).update(task, "COMPLETED")));
    }
  });

  test("a rate limit holds across both", async () => {
    await a.api.defineTasks({ name: "paced", rateLimitPerFrequency: 3, rateLimitFrequencyInSeconds: 1 });
    await a.api.define(["paced"]);
    await times(9, (index) => either(index).start());
    const tasks = [];
    await times(8, async (index) => {
      while (tasks.length < 9) tasks.push(...(await either(index).pollBatch("paced", { timeout: 200 })));
    });
    const startTimes = tasks.map(({ startTime }) => startTime);
    expect([tasks.length, busiestWindow(startTimes, 1000)]).toEqual([9, 3]);
  });

  test("an idempotency key starts one run, however many ask both at once", async () => {
    await a.api.define(["once"]);
    const ids = await times(60, (index) => either(index).start({ idempotencyKey: `key${index % 5}` }));
    expect(ids).toEqual(ids.map((_, index) => ids[index % 5]));
    expect(await b.api.pollBatch("once", { count: 60 })).toHaveLength(5);
  });

  test("F2, F4: a hundred clients on both get each task once, and no error", async () => {
    await a.api.define(["x", "y"]);
    const delivered = [];
    const ids = await times(100, async (index) => {
      const id = await either(index).start();
      for (let turn = index; delivered.length < 200; turn++) {
        const task = await either(index).poll(turn % 3 ? "y" : "x", { timeout: 100 });
        if (!task) continue;
        delivered.push(task.taskId);
        await times(2, (server) => either(server).update(task, "COMPLETED"));
      }
      return id;
    });
    expect([delivered.length, new Set(delivered).size]).toEqual([200, 200]);
    expect(await Promise.all(ids.map(a.api.outline))).toEqual(Array(100).fill("COMPLETED x:COMPLETED y:COMPLETED"));
  });

  test("neither has logged an error", () => {
    expect([a, b].map(({ process }) => process.output.stderr).join("")).not.toContain('"level":50');
  });
});
