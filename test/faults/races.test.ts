import { expect, test } from "vitest";
import { simple } from "../conductor/api.ts";
import { describeStores } from "../support/databases.ts";
import { busiestWindow, servedOn, times } from "./served.ts";

describeStores((store) => {
  const { api } = servedOn(store);

  test("F1: results that come at once, and twice, never undo progress", async () => {
    await api.define(["a", "b"]);
    const left = { a: 200, b: 200 };
    const working = times(16, async (index) => {
      const type = index % 2 ? "a" : "b";
      while (left[type] > 0) {
        const task = await api.poll(type, { timeout: 100 });
        if (!task) continue;
        left[type]--;
        await Promise.all([api.update(task, "COMPLETED"), api.update(task, "COMPLETED")]);
        await api.update(task, "IN_PROGRESS");
      }
    });
    const ids = await times(200, () => api.start());
    await working;
    expect(await Promise.all(ids.map(api.outline))).toEqual(Array(200).fill("COMPLETED a:COMPLETED b:COMPLETED"));
    expect([await api.poll("a"), await api.poll("b")]).toEqual([undefined, undefined]);
  });

  test("F2: fifty pollers get each of 300 tasks once", async () => {
    await api.define(["a"]);
    const ids = await times(150, () => api.start());
    const delivered = [];
    const working = times(50, async (index) => {
      const single = async () => [(await api.call("GET", "/tasks/poll/a")) ?? []].flat();
      while (delivered.length < 300) {
        const tasks = await (index % 2 ? single() : api.pollBatch("a", { count: 3, timeout: 100 }));
        for (let task of tasks) {
          for (; task; task = await api.updateV2(task, "COMPLETED")) delivered.push(task.taskId);
        }
      }
    });
    ids.push(...(await times(150, () => api.start())));
    await working;
    expect([delivered.length, new Set(delivered).size]).toEqual([300, 300]);
    for (const workflow of await Promise.all(ids.map(api.workflow))) {
      expect(workflow).toMatchObject({ status: "COMPLETED", tasks: [{ pollCount: 1 }] });
    }
  });

  test("F4: a hundred clients that start, poll and update at once see no error", async () => {
    await api.define(["a", "b"]);
    let left = 400;
    const ids = await times(100, async (index) => {
      const started = [await api.start(), await api.start()];
      for (let turn = index; left > 0; turn++) {
        const task = await api.poll(turn % 2 ? "a" : "b", { timeout: 100 });
        if (task) await api.update(task, "COMPLETED").then(() => left--);
      }
      return started;
    });
    expect(await Promise.all(ids.flat().map(api.outline))).toEqual(
      Array(200).fill("COMPLETED a:COMPLETED b:COMPLETED"),
    );
  });

  test("F10: branches that fail at the same instant keep their retries", async () => {
    await api.defineTasks(...["left", "right"].map((name) => ({ name, retryCount: 4, retryDelaySeconds: 0 })));
    await api.define([
      simple("fork", { type: "FORK_JOIN", forkTasks: [[simple("left")], [simple("right")]] }),
      simple("join", { type: "JOIN", joinOn: ["left", "right"] }),
    ]);
    const ids = await times(100, () => api.start());
    for (const status of ["FAILED", "COMPLETED"]) {
      const tasks = await Promise.all(["left", "right"].map((type) => api.pollBatch(type, { count: 100 })));
      await Promise.all(tasks.flat().map((task) => api.update(task, status)));
    }
    for (const workflow of await Promise.all(ids.map(api.workflow)))
      expect([workflow.status, workflow.tasks.length]).toEqual(["COMPLETED", 6]);
  });

  test("F12: a limit of one is never passed, and its backlog drains however tasks end", async () => {
    await api.defineTasks({ name: "narrow", concurrentExecLimit: 1, retryCount: 0 });
    await api.define(["narrow"]);
    const ids = await times(90, () => api.start());
    const endings = [
      (task) => api.update(task, "COMPLETED"),
      (task) => api.update(task, "FAILED"),
      (task) => api.call("DELETE", `/workflow/${task.workflowInstanceId}`),
    ];
    let [taken, held, mostHeld] = [0, 0, 0];
    await times(10, async () => {
      while (taken < ids.length) {
        const task = await api.poll("narrow", { timeout: 200 });
        if (!task) continue;
        const end = endings[taken++ % endings.length];
        mostHeld = Math.max(mostHeld, ++held);
        await api.task(task);
        held--;
        await end(task);
      }
    });
    const statuses = (await Promise.all(ids.map(api.workflow))).map(({ status }) => status).sort();
    expect(statuses).toEqual(["COMPLETED", "FAILED", "TERMINATED"].flatMap((status) => Array(30).fill(status)));
    expect(mostHeld).toBe(1);
  });

  test("F13: a rate limit holds, and all get their turn", async () => {
    await api.defineTasks({ name: "paced", rateLimitPerFrequency: 3, rateLimitFrequencyInSeconds: 1 });
    await api.define(["paced"]);
    await times(9, () => api.start());
    const startTimes = [];
    await times(10, async () => {
      while (startTimes.length < 9) {
        for (let task = await api.poll("paced", { timeout: 200 }); task; task = await api.updateV2(task, "COMPLETED"))
          startTimes.push(task.startTime);
      }
    });
    expect([startTimes.length, busiestWindow(startTimes, 1000)]).toEqual([9, 3]);
  });
});
