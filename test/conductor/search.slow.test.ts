import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { openConductor, simple } from "./api.ts";

const T0 = Date.UTC(2030, 0, 1);
const url = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;

/** Four workflows, started a second apart, and known by the letters of their `createdBy`. */
async function openSamples() {
  const api = await openConductor();
  await api.defineTasks({ name: "ship", retryCount: 0 });
  await api.define(["pay"], { name: "order" });
  await api.define(["ship"], { name: "Order_2", version: 2 });
  await api.define(["look"], { name: "search and rescue", metadata: { classifier: "agent" } });
  const ids = {};
  for (const [letter, request] of Object.entries({
    a: { name: "order", correlationId: "c-1", input: { order: 7, who: "O'Brien" } },
    b: { name: "order", correlationId: 'x,"y" 100%', input: { order: 8, city: "São Paulo" } },
    c: { name: "Order_2" },
    d: { name: "search and rescue" },
  })) {
    ids[letter] = await api.start({ ...request, createdBy: letter });
    await api.clock.pass(1000);
  }
  const paid = await api.work("pay", "COMPLETED", { outputData: { receipt: "R-99" } });
  await api.clock.pass(1000);
  await api.work("ship", "FAILED", { reasonForIncompletion: "truck not found (code 5" });
  const search = (parameters, path = "/workflow/search") => api.call("GET", url(path, parameters));
  const letters = async (...request) => (await search(...request)).results.map((run) => run.createdBy).join("");
  return { api, ids, paid, search, letters };
}

describe("workflows are found", () => {
  test.each([
    ["", "dcba"],
    ["workflowType=order", "ba"],
    ["workflow_type   =   'order'", "ba"],
    ['workflowType="ORDER"', ""],
    ["workflowType=ORDER*", "cba"],
    ["workflowType=orde_*", ""],
    ["workflowType STARTS_WITH 'Order_'", "c"],
    ["workflowType=search and rescue", "d"],
    ["workflowType=order and status=RUNNING", "b"],
    ["workflowType IN (search and rescue, 'Order_2')", "dc"],
    ["status IN ()", ""],
    ["status NOT IN (RUNNING,FAILED)", "a"],
    [`workflowType IN (order) AND status IN (RUNNING) AND startTime>${T0} AND startTime<${T0 + 2000}`, "b"],
    [`startTime BETWEEN ${T0 + 1000} AND ${T0 + 2000} AND version>=2`, "c"],
    ["startTime<=2030-01-01T00:00:01Z", "ba"],
    ["startTime<9223372036854775807", "dcba"],
    ["endTime IS NULL", "db"],
    ["endTime IS NOT NULL AND executionTime>3000", "a"],
    ["correlationId!=c-1", "dcb"],
    ['correlationId=""', "dc"],
    [String.raw`correlationId="x,\"y\" 100%"`, "b"],
    ["correlationId=*%", "b"],
    ["correlationId='x\\' OR 1=1 --'", ""],
    ["(status=FAILED AND version=2) OR classifier=agent", "dc"],
    ["status=FAILED AND version=2 OR classifier=agent", "c"],
  ])("by the query %s", async (query, expected) => {
    expect(await (await openSamples()).letters({ query })).toBe(expected);
  });

  test.each([
    ["*", "dcba"],
    ["r-99", "a"],
    ["o'brien", "a"],
    ["São Paulo", "b"],
    ["order=7", "a"],
    ["{order=8,", "b"],
    ["who=O'B", "a"],
    ['"truck not found"', "c"],
    ["not found (code", "c"],
    ["R-99 OR resc*e", "da"],
    ["order AND NOT paulo", "ca"],
    ['status:RUNNING workflowType:"order"', "b"],
    ['{"status": "FAILED", "version": 2}', "c"],
    ["%", "b"],
    ["conductor", ""],
  ])("by the free text %s", async (freeText, expected) => {
    expect(await (await openSamples()).letters({ freeText })).toBe(expected);
  });

  test("in the order asked for, with unset values last, a page at a time", async () => {
    const { search, letters } = await openSamples();
    expect(await letters({ sort: "startTime" })).toBe("abcd");
    expect(await letters({ sort: "status:DESC|unknown:ASC|startTime:ASC" })).toBe("bdca");
    expect(await letters({ sort: "endTime:ASC" })).toBe("acdb");
    expect(await letters({ sort: "endTime:DESC" })).toBe("cadb");
    expect(await search({ start: 1, size: 2, sort: "" })).toMatchObject({
      totalHits: 4,
      results: [{ createdBy: "c" }, { createdBy: "b" }],
    });
    for (const page of [{ size: 0 }, { start: 9 }]) expect(await search(page)).toEqual({ totalHits: 4, results: [] });
  });

  test("by classifier and level, which an OR in the query does not escape", async () => {
    const { api, search, letters } = await openSamples();
    expect(await letters({ classifier: "agent,other", query: "version=1 OR version=2" })).toBe("d");
    const parent = await api.run([simple("s", { type: "SUB_WORKFLOW", subWorkflowParam: { name: "order" } })]);
    await api.clock.rest();
    expect((await search({})).totalHits).toBe(6);
    expect((await search({ topLevelOnly: true })).totalHits).toBe(5);
    const children = await search({ query: `parentWorkflowId=${parent}` });
    expect(children.results).toMatchObject([{ workflowType: "order", parentWorkflowId: parent }]);
  });

  test("as summaries with times and payloads in text, or whole but without tasks", async () => {
    const { api, ids, search } = await openSamples();
    expect((await search({ query: `workflowId=${ids.a}` })).results).toEqual([
      {
        ...{ workflowId: ids.a, workflowType: "order", version: 1, status: "COMPLETED", correlationId: "c-1" },
        startTime: "2030-01-01T00:00:00.000Z",
        updateTime: "2030-01-01T00:00:04.000Z",
        endTime: "2030-01-01T00:00:04.000Z",
        ...{ input: "{order=7, who=O'Brien}", inputSize: 22, output: "{receipt=R-99}", outputSize: 14 },
        ...{ executionTime: 4000, failedReferenceTaskNames: "", failedTaskNames: [], priority: 0, createdBy: "a" },
        ...{ taskToDomain: {}, parentWorkflowId: "", classifier: "workflow" },
      },
    ]);
    const query = "status=FAILED";
    expect((await search({ query })).results).toMatchObject([{ failedReferenceTaskNames: "ship" }]);
    const whole = { ...(await api.workflow(ids.c)), tasks: [] };
    expect(await search({ query }, "/workflow/search-v2")).toEqual({ totalHits: 1, results: [whole] });
  });

  test("by their tasks, each workflow once", async () => {
    const { api, search, letters } = await openSamples();
    await api.define([simple("n", { type: "NOOP" }), "pay"]);
    await api.start({ createdBy: "e" });
    const query = "taskType IN (pay, NOOP)";
    expect(await letters({ query, sort: "updateTime:ASC" }, "/workflow/search-by-tasks")).toBe("bae");
    const first = await search({ query, size: 1 }, "/workflow/search-by-tasks-v2");
    expect(first).toMatchObject({ totalHits: 3, results: [{ workflowName: "w", tasks: [] }] });
  });
});

describe("tasks are found", () => {
  test("by id, field or text, also before anyone has polled them", async () => {
    const { api, ids, paid, search } = await openSamples();
    const types = async (parameters) => (await search(parameters, "/tasks/search")).results.map((t) => t.taskType);
    expect(await types({ query: "status=SCHEDULED" })).toEqual(["look", "pay"]);
    expect(await types({ query: `workflowId=${ids.c} OR taskId IN (${paid.taskId}, nope)` })).toEqual(["ship", "pay"]);
    expect(await types({ freeText: "truck" })).toEqual(["ship"]);
    expect(await types({ sort: "taskDefName:DESC" })).toEqual(["ship", "pay", "pay", "look"]);
    expect((await search({ freeText: paid.taskId }, "/tasks/search-v2")).results).toEqual([await api.task(paid)]);
    expect((await search({ query: "taskType=look" }, "/tasks/search")).results).toEqual([
      {
        ...{ taskId: expect.any(String), taskType: "look", taskDefName: "look", status: "SCHEDULED" },
        ...{ workflowId: ids.d, workflowType: "search and rescue", workflowPriority: 0 },
        ...{ scheduledTime: "2030-01-01T00:00:03.000Z", updateTime: "2030-01-01T00:00:03.000Z" },
        ...{ startTime: "1970-01-01T00:00:00.000Z", endTime: "1970-01-01T00:00:00.000Z" },
        ...{ executionTime: 0, queueWaitTime: 0, input: "{}", output: "{}" },
      },
    ]);
  });

  test("and counted just as their workflows show them", async () => {
    const { api, search } = await openSamples();
    await api.run([simple("n", { type: "NOOP" }), simple("x", { type: "DYNAMIC", dynamicTaskNameParam: "absent" })]);
    const shown = [];
    for (const { workflowId } of (await search({})).results) shown.push(...(await api.workflow(workflowId)).tasks);
    expect(await search({}, "/tasks/search-v2")).toEqual({ totalHits: shown.length, results: shown });
  });

  test("with one reading of each run, however the sort mixes them", async () => {
    const api = await openConductor();
    await api.run(["a", "b", "c"].map((name) => simple(name, { type: "NOOP" })));
    await api.start();
    const readRun = vi.spyOn(api.server.runtime, "readRun");
    const { results } = await api.call("GET", "/tasks/search?sort=taskDefName:DESC");
    expect(results.map((task) => task.taskDefName).join("")).toBe("ccbbaa");
    expect(readRun).toHaveBeenCalledTimes(2);
  });
});

test("a page is read no faster than the client takes it", async () => {
  const api = await openConductor();
  await api.define(["a"]);
  for (let i = 0; i < 100; i++) await api.start({ input: { text: "x".repeat(200_000) } });
  const readRun = vi.spyOn(api.server.runtime, "readRun");
  const response = await api.server.app.inject({
    url: "/api/workflow/search?size=5000",
    headers: { "x-authorization": api.server.key },
    payloadAsStream: true,
  });
  await api.clock.rest();
  expect(readRun).toHaveBeenCalled();
  expect(readRun.mock.calls.length).toBeLessThan(25);
  expect(JSON.parse(Buffer.concat(await response.stream().toArray())).results).toHaveLength(100);
}, 30_000);

test("a flow's run is never found", async () => {
  const api = await openConductor();
  await api.run(["a"]);
  await api.server.request("POST", "/v1/flows", { file: "f.yaml", source: "name: f\ntasks:\n  a: { worker: a }\n" });
  expect((await api.server.request("POST", "/v1/runs", { flow: "f" })).status).toBeLessThan(300);
  for (const path of ["/workflow/search", "/workflow/search-by-tasks", "/tasks/search"]) {
    const everything = url(`${path}-v2`, { query: "workflowType=w OR workflowType!=w" });
    expect((await api.call("GET", everything)).totalHits).toBe(1);
  }
});

describe("a search that cannot be served", () => {
  test.each([
    [{ query: "status" }, "expected an operator at the end"],
    [{ query: "status= AND version=1" }, "expected a value at character 9, not AND"],
    [{ query: "status='A" }, "a closing quote"],
    [{ query: "(status=A" }, "expected ) at the end"],
    [{ query: "status='A' B" }, "expected AND or OR at character 12"],
    [{ query: "colour=red" }, "colour cannot be searched. The fields are workflowId,"],
    [{ query: "startTime>today" }, "startTime takes epoch milliseconds"],
    [{ query: "version=1*" }, "cannot be matched by a pattern"],
    [{ query: `${"(".repeat(40)}status=A${")".repeat(40)}` }, "nests more than 32 deep"],
    [{ query: `${"status=A AND status=B OR ".repeat(40)}status=A` }, "nests more than 32 deep"],
    [{ query: `version IN (${"1,".repeat(500)}1)` }, "at most 500 values"],
    [{ query: " ".repeat(16_001) }, "at most 16000 characters"],
    [{ freeText: "x".repeat(1001) }, "at most 1000 characters"],
    [{ size: 5001 }, "more than 5000"],
    [{ start: -1 }, "cannot be negative"],
  ])("is refused with the reason, case %#", async (parameters, message) => {
    const reply = await (await openConductor()).send("GET", url("/workflow/search", parameters));
    expect(reply).toMatchObject({ status: 400, body: { message: expect.stringContaining(message) } });
  });

  test("is not one that is merely at the limits", async () => {
    const { letters } = await openSamples();
    const query = `${"status=*ED OR ".repeat(499)}workflowType=${"\0".repeat(999)}*`;
    expect(await letters({ query, freeText: "a=b OR ".repeat(31).concat("order") })).toBe("ca");
  });
});

test("any text is answered or refused, and never fails the server", async () => {
  const { api } = await openSamples();
  const field = fc.constantFrom("status", "taskId", "workflowId", "startTime", "version", "__proto__");
  const operator = fc.constantFrom("=", "!=", ">=", "<", " IN ", " STARTS_WITH ", " BETWEEN 1 AND ", ":");
  const noise = fc.constantFrom(..."()'\"\\,*%_!?{}\0 ", " AND ", " or ", "NOT ", " IS NULL", "IN (?)", "1e999");
  const value = fc.oneof(fc.constantFrom("1", "'x'", "(1,2)", "R*"), noise, fc.string({ unit: "binary" }));
  const clause = fc.tuple(field, operator, value).map((parts) => parts.join(""));
  const text = fc
    .tuple(fc.array(fc.oneof(clause, clause, noise), { maxLength: 4 }), fc.constantFrom(" AND ", " OR ", ""))
    .map(([parts, glue]) => parts.join(glue));
  const path = fc.constantFrom("/workflow/search", "/workflow/search-by-tasks", "/tasks/search");
  const statuses = new Set();
  const property = fc.asyncProperty(path, text, text, text, async (path, query, freeText, sort) => {
    statuses.add((await api.send("GET", url(path, { query, sort }))).status);
    expect((await api.send("GET", url(path, { freeText }))).status).toBe(200);
  });
  await fc.assert(property, { seed: 4, numRuns: 400 });
  expect(statuses).toEqual(new Set([200, 400]));
}, 30_000);
