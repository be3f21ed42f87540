import { expect, test } from "vitest";
import { simple } from "../conductor/api.ts";
import { describeStores } from "../support/databases.ts";
import { servedOn, times } from "./served.ts";

describeStores((store) => {
  const served = servedOn(store);
  const { api } = served;
  const end = (id) => served.server.request("GET", `/v1/runs/${id}?waitMs=50000`);

  test("F6, F7: a timeout and a wait outlive SIGKILL, and end with no nudge and not early", async () => {
    await api.defineTasks({ name: "silent", responseTimeoutSeconds: 2, retryCount: 1, retryDelaySeconds: 0 });
    const wait = simple("nap", { type: "WAIT", inputParameters: { duration: "2s" } });
    const [timed, waiting] = [await api.run(["silent"]), await api.run([wait])];
    const first = await api.poll("silent");
    await served.server.restart();

    await end(waiting);
    await expect.poll(() => api.outline(timed), { timeout: 30_000 }).toBe("RUNNING silent:TIMED_OUT silent:SCHEDULED");
    await api.update(first, "IN_PROGRESS");
    expect((await api.work("silent")).taskId).not.toBe(first.taskId);
    expect(await api.outline(timed)).toBe("COMPLETED silent:TIMED_OUT silent:COMPLETED");
    expect(await api.outline(waiting)).toBe("COMPLETED nap:COMPLETED");
    for (const id of [timed, waiting]) {
      const [{ startTime, endTime }] = (await api.workflow(id)).tasks;
      expect(endTime - startTime).toBeGreaterThanOrEqual(2000);
    }
  });

  test("F14: a fork of child workflows, killed halfway, joins only after the last", async () => {
    const WIDTH = 100;
    await api.define(["leaf"], { name: "child" });
    const call = (index) => simple(`call${index}`, { type: "SUB_WORKFLOW", subWorkflowParam: { name: "child" } });
    const calls = await times(WIDTH, call);
    const id = await api.run([
      simple("fork", { type: "FORK_JOIN", forkTasks: calls.map((task) => [task]) }),
      simple("join", { type: "JOIN", joinOn: calls.map(({ name }) => name) }),
    ]);
    async function complete(count) {
      for (let left = count; left > 0; ) {
        const tasks = await api.pollBatch("leaf", { count: left, timeout: 1000 });
        await Promise.all(tasks.map((task) => api.update(task, "COMPLETED")));
        left -= tasks.length;
      }
    }
    await complete(WIDTH / 2);
    await served.server.restart();
    await complete(WIDTH / 2 - 1);
    expect(await api.outline(id)).toMatch(/^RUNNING .*join:IN_PROGRESS/);
    await complete(1);
    await end(id);
    const { status, tasks } = await api.workflow(id);
    expect([status, tasks.length, await api.poll("leaf")]).toEqual(["COMPLETED", WIDTH + 2, undefined]);
  });

  test("F15, F16: numbers and text come back from the store as they were sent", async () => {
    const value = String.raw`{"id":9007199254740993,"text":"a – 漢字 🎉 ' ? \\ \u0000 \ud800"}`;
    await api.define([simple("echo", { inputParameters: { value: "${workflow.input.value}" } })]);
    const id = await api.call("POST", "/workflow", `{"name":"w","input":{"value":${value}}}`);
    await served.server.restart();
    const polled = await api.send("GET", "/tasks/poll/echo");
    expect(polled.text).toContain(`"inputData":{"value":${value}}`);
    const result = `"taskId":"${polled.body.taskId}","status":"COMPLETED","outputData":${value}`;
    await api.call("POST", "/tasks", `{"workflowInstanceId":"${id}",${result}}`);
    expect((await api.send("GET", `/workflow/${id}?includeTasks=false`)).text).toContain(`"output":${value}`);
  });
});
