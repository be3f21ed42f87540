import { describe, expect, test } from "vitest";
import { openConductor, simple } from "./api.ts";

const workflowIds = (tasks) => tasks.map((task) => task.workflowInstanceId);

describe("polls", () => {
  test("P2: a poll claims the task for that worker", async () => {
    const api = await openConductor();
    await api.define([simple("a", { taskReferenceName: "ref", inputParameters: { x: "${workflow.input.x}" } })]);
    const id = await api.start({ input: { x: [1] }, correlationId: "order-7" });
    await api.clock.pass(250);
    const task = await api.call("GET", "/tasks/poll/a?workerid=me");
    expect(task).toMatchObject({
      taskType: "a",
      referenceTaskName: "ref",
      workflowInstanceId: id,
      workflowType: "w",
      correlationId: "order-7",
      status: "IN_PROGRESS",
      inputData: { x: [1] },
      workerId: "me",
      pollCount: 1,
      scheduledTime: api.clock.now() - 250,
      startTime: api.clock.now(),
      responseTimeoutSeconds: 3600,
    });
    expect(await api.task(task)).toEqual(task);
    expect(await api.poll("a")).toBeUndefined();
  });

  test.each([
    ["/tasks/poll/a", 100, { status: 204, text: "" }],
    ["/tasks/poll/batch/a", 100, { status: 200, text: "[]" }],
    ["/tasks/poll/batch/a?timeout=5000", 5000, { status: 200, text: "[]" }],
  ])("P1: %s gives up after %i ms", async (path, waitMs, expected) => {
    const api = await openConductor();
    const replies = [];
    const polling = api.send("GET", path).then((reply) => replies.push(reply));
    await api.clock.nextSleep();
    await api.clock.pass(waitMs - 1);
    await api.call("GET", "/metadata/taskdefs");
    expect(replies).toEqual([]);
    await api.clock.pass(1);
    await polling;
    expect(replies).toMatchObject([expected]);
  });

  test("a waiting batch poll is answered by the first task, with no time passing", async () => {
    const api = await openConductor();
    const waiting = api.pollBatch("a", { count: 5, timeout: 5000 });
    await api.clock.nextSleep();
    const id = await api.run(["a"]);
    expect(workflowIds(await waiting)).toEqual([id]);
  });

  test("P7: batches take higher priority first, then older, and no more than their count", async () => {
    const api = await openConductor();
    await api.define(["a"]);
    const ids = [];
    for (const priority of [0, 9, 99, 0, 9]) {
      ids.push(await api.start({ priority }));
      await api.clock.pass(1);
    }
    expect(await api.pollBatch("a", { count: 0 })).toEqual([]);
    expect(workflowIds(await api.pollBatch("a"))).toEqual([ids[2]]);
    expect(workflowIds(await api.pollBatch("a", { count: 3 }))).toEqual([ids[1], ids[4], ids[0]]);
    expect(workflowIds(await api.pollBatch("a", { count: 2_000_000_000 }))).toEqual([ids[3]]);
  });

  test("P8: a start delay shows the row at once and delivers it later", async () => {
    const api = await openConductor();
    const id = await api.run([simple("a", { startDelay: 20 })]);
    const row = { status: "SCHEDULED", callbackAfterSeconds: 20, startDelayInSeconds: 20 };
    expect((await api.workflow(id)).tasks).toMatchObject([row]);
    await api.clock.pass(19_999);
    expect(await api.poll("a")).toBeUndefined();
    await api.clock.pass(1);
    expect(await api.poll("a")).toMatchObject({ workflowInstanceId: id });
  });

  test.each(["a b", "a+b", "a/b", "a:b", "100%", "漢😀", "batch", "__proto__", "http", "script", "n".repeat(300)])(
    "a task named %j has a queue of its own",
    async (name) => {
      const api = await openConductor();
      const id = await api.run([{ name, taskReferenceName: "t" }]);
      expect(await api.poll(`${name.toUpperCase()} `)).toBeUndefined();
      const task = await api.call("GET", `/tasks/poll/${encodeURIComponent(name)}`);
      expect(task).toMatchObject({ taskType: name, workflowInstanceId: id });
    },
  );
});

describe("P4: domains", () => {
  async function domainOf(api, taskToDomain) {
    await api.define(["a"]);
    return (await api.workflow(await api.start({ taskToDomain }))).tasks[0].domain;
  }

  test("a poll reads one domain's queue only, and an empty domain is none", async () => {
    const api = await openConductor();
    await domainOf(api, { a: "blue" });
    const plain = await api.start();
    expect(await api.poll("a", { domain: "red" })).toBeUndefined();
    expect(workflowIds(await api.pollBatch("a", { domain: "", count: 9 }))).toEqual([plain]);
    expect(await api.poll("a", { domain: "blue" })).toMatchObject({ taskType: "a", domain: "blue" });
  });

  test.each([
    [{ "*": "any" }, "any"],
    [{ a: "own", "*": "any" }, "own"],
    [{ b: "other" }, undefined],
    [{ a: "first, last" }, "last"],
    [{ a: "first,no_domain" }, undefined],
  ])("with nobody polling, %j gives %s", async (taskToDomain, domain) => {
    expect(await domainOf(await openConductor(), taskToDomain)).toBe(domain);
  });

  test("the first domain that was polled in the last ten seconds wins, and a retry chooses again", async () => {
    const api = await openConductor();
    await api.poll("a", { domain: "second" });
    await api.poll("b", { domain: "first" });
    await api.clock.pass(9999);
    expect(await domainOf(api, { a: "first,second,last" })).toBe("second");
    const task = await api.poll("a", { domain: "second" });
    await api.clock.pass(10_000);
    await api.update(task, "FAILED");
    expect((await api.workflow(task.workflowInstanceId)).tasks[1].domain).toBe("last");
  });
});
