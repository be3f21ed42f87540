import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openConductor, simple } from "./api.ts";

const idsOf = (workflows) => workflows.map(({ workflowId }) => workflowId);

describe("a workflow", () => {
  test("gives its status, with output and variables only on request", async () => {
    const api = await openConductor();
    await api.define([simple("set", { type: "SET_VARIABLE", inputParameters: { v: 1 } }), "a"]);
    const workflowId = await api.start({ correlationId: "c" });
    await api.work("a", "COMPLETED", { outputData: { x: 2 } });
    const status = { workflowId, correlationId: "c", status: "COMPLETED" };
    expect(await api.call("GET", `/workflow/${workflowId}/status`)).toEqual(status);
    const full = await api.call("GET", `/workflow/${workflowId}/status?includeOutput=true&includeVariables=True`);
    expect(full).toEqual({ ...status, output: { x: 2 }, variables: { v: 1 } });
    expect((await api.send("GET", "/workflow/unknown/status")).status).toBe(404);
  });

  test("gives its tasks fifteen at a time, or those of some statuses", async () => {
    const api = await openConductor();
    const id = await api.run([...Array.from({ length: 16 }, (_, i) => simple(`n${i}`, { type: "NOOP" })), "a"]);
    const { tasks } = await api.workflow(id);
    const page = (query) => api.call("GET", `/workflow/${id}/tasks?${query}`);
    expect(await page("")).toEqual({ totalHits: 17, results: tasks.slice(0, 15) });
    expect(await page("start=14&count=2")).toEqual({ totalHits: 17, results: tasks.slice(14, 16) });
    expect(await page("status=scheduled,FAILED")).toEqual({ totalHits: 1, results: tasks.slice(16) });
  });

  test("is listed as running while paused too, and as correlated only while it runs unless asked", async () => {
    const api = await openConductor();
    await api.define(["a"]);
    const [ids, startTime] = [[], api.clock.now()];
    for (let i = 0; i < 3; i++) {
      ids.unshift(await api.start({ correlationId: "c/1" }));
      await api.clock.pass(10);
    }
    const [running, paused, ended] = ids;
    await api.work("a");
    await api.call("PUT", `/workflow/${paused}/pause`);
    expect(await api.call("GET", "/workflow/running/w")).toEqual([running, paused]);
    expect(await api.call("GET", "/workflow/running/w?version=2")).toEqual([]);
    const between = `/workflow/running/w?startTime=${startTime}&endTime=${startTime + 10}`;
    expect(await api.call("GET", between)).toEqual([paused, ended]);

    expect(await api.call("GET", "/workflow/w/correlated/c%2F1")).toMatchObject([{ workflowId: running, tasks: [] }]);
    expect(idsOf(await api.call("GET", "/workflow/w/correlated/c%2F1?includeClosed=true"))).toEqual(ids);
    const many = await api.call("POST", "/workflow/w/correlated?includeTasks=true", ["c/1", "c*", "c/1"]);
    expect(many).toEqual({ "c/1": [await api.workflow(running)], "c*": [] });
  });
});

describe("queues", () => {
  test("count what waits for a worker, delayed or not", async () => {
    const api = await openConductor();
    await api.run(["a"]);
    await api.start();
    await api.start();
    await api.start({ taskToDomain: { a: "eu" } });
    await api.poll("a");
    await api.work("a", "IN_PROGRESS", { callbackAfterSeconds: 60 });

    const get = (path) => api.call("GET", `/tasks/queue/${path}`);
    expect(await get("all")).toEqual({ a: 2, "eu:a": 1 });
    expect((await get("all/verbose")).a).toEqual({ a: { size: 2, uacked: 0 } });
    expect(await get("sizes?taskType=a&taskType=b")).toEqual({ a: 2, b: 0 });
    expect([await get("size?taskType=a&domain=eu"), await get("size?taskType=b")]).toEqual([1, 0]);
    expect((await api.send("GET", "/tasks/queue/sizes")).status).toBe(400);
  });

  test("tell who polled them last", async () => {
    const api = await openConductor();
    await api.poll("a", { workerid: "one" });
    await api.poll("a", { workerid: "two" });
    await api.poll("b", { domain: "eu" });
    const lastPollTime = api.clock.now();
    const polls = await api.call("GET", "/tasks/queue/polldata?taskType=a");
    expect(polls).toEqual([{ queueName: "a", workerId: "two", lastPollTime }]);
    expect(await api.call("GET", "/tasks/queue/polldata/all")).toHaveLength(2);
  });

  test("take back the tasks that workers hold, on request", async () => {
    const api = await openConductor();
    await api.run(["a"]);
    await api.start();
    await api.start();
    await api.work("a");
    const held = await api.poll("a");
    expect(await api.call("GET", "/admin/task/a")).toHaveLength(2);
    expect(await api.call("GET", "/admin/task/a?start=1")).toHaveLength(1);
    expect(await api.call("POST", "/tasks/queue/requeue/a")).toBe("2");
    const again = await api.pollBatch("a", { count: 5 });
    expect(again).toHaveLength(2);
    expect(again).toContainEqual(expect.objectContaining({ taskId: held.taskId, pollCount: 2, retryCount: 0 }));
  });
});

describe("bulk calls", () => {
  test("act on each workflow, and one's failure does not stop the rest", async () => {
    const api = await openConductor();
    await api.define(["a"]);
    const ids = await Promise.all(Array.from({ length: 20 }, () => api.start()));
    async function bulk(method, path, status) {
      expect(await api.call(method, `/workflow/bulk/${path}`, ["__proto__", ...ids])).toEqual({
        bulkSuccessfulResults: ids,
        bulkErrorResults: { ["__proto__"]: "No such workflow found by id: __proto__" },
      });
      const { totalHits } = await api.call("GET", `/workflow/search?size=0&query=status=${status ?? "*"}`);
      expect(totalHits).toBe(status ? 20 : 0);
    }
    await bulk("PUT", "pause", "PAUSED");
    await bulk("PUT", "resume", "RUNNING");
    await bulk("POST", "terminate", "TERMINATED");
    await bulk("POST", "retry", "RUNNING");
    await bulk("POST", "terminate", "TERMINATED");
    await bulk("POST", "restart", "RUNNING");
    await bulk("POST", "terminate?reason=done", "TERMINATED");
    const read = await api.call("POST", "/workflow/bulk/search", [ids[0], "x"]);
    expect(read).toMatchObject({
      bulkSuccessfulResults: [{ ...(await api.workflow(ids[0])), reasonForIncompletion: "done" }],
      bulkErrorResults: { x: "No such workflow found by id: x" },
    });
    await bulk("DELETE", "remove");
  });

  test("report terminating and removing apart, so a completed workflow is still removed", async () => {
    const api = await openConductor();
    const completed = await api.run(["a"]);
    await api.work("a");
    const running = await api.start();
    expect(await api.call("DELETE", "/workflow/bulk/terminate-remove", [completed, running])).toEqual({
      bulkSuccessfulResults: [completed, running, running],
      bulkErrorResults: { [completed]: "Cannot terminate a COMPLETED workflow." },
    });
    expect((await api.call("GET", "/workflow/search")).totalHits).toBe(0);
  });

  test("take from 1 to 1,000 ids", async () => {
    const api = await openConductor();
    for (const body of [[], Array(1001).fill("x"), {}, [{}]])
      expect((await api.send("PUT", "/workflow/bulk/pause", body)).status).toBe(400);
  });
});

describe("the server", () => {
  test("tells its version and the variables meant for workflows, and no more of its environment", async () => {
    vi.stubEnv("CONDUCTOR_ENV_ZONE", "eu");
    vi.stubEnv("CONDUCTOR_SECRET_KEY", "hidden");
    onTestFinished(vi.unstubAllEnvs);
    const api = await openConductor();
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(await api.call("GET", "/version")).toBe(version);
    expect(await api.call("GET", "/admin/config")).toEqual({ version });
    expect(await api.call("GET", "/environment")).toEqual([{ name: "ZONE", value: "eu" }]);
    expect(await api.call("GET", "/environment/ZONE")).toBe("eu");
    for (const name of ["PATH", "constructor"])
      expect((await api.send("GET", `/environment/${name}`)).status).toBe(404);
    expect(await api.call("GET", "/secrets")).toEqual(["KEY"]);
  });

  test("has no event queues, no payload store and nothing to repair", async () => {
    const api = await openConductor();
    const id = await api.run(["a"]);
    for (const path of ["/queue/", "/queue/size", "/admin/queues"]) expect(await api.call("GET", path)).toEqual({});
    expect((await api.send("POST", `/queue/update/${id}/a/COMPLETED`, {})).status).toBe(400);
    expect(await api.call("POST", `/admin/sweep/requeue/${id}`)).toBe(`false.${id}`);
    expect(await api.call("POST", `/admin/consistency/verifyAndRepair/${id}`)).toBe("false");
    const location = "/tasks/externalstoragelocation?path=p/&payloadType=TASK_OUTPUT&operation=";
    expect(await api.call("GET", `${location}WRITE`)).toEqual({ path: expect.stringMatching(/^p\/.{36}\.json$/) });
    expect((await api.send("GET", `${location}ERASE`)).status).toBe(400);
  });
});
