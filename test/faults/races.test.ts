import { expect, test } from "vitest";
import { conductorApi } from "../conductor/api.ts";
import { startServer } from "../support/server.ts";

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

test("F1: results that come at once, and twice, never undo progress", async () => {
  const api = conductorApi((await startServer()).request);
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
  const api = conductorApi((await startServer()).request);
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
