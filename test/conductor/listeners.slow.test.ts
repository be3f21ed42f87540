// The expected sequences and payloads are those of Conductor 3.32.1.
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { describeBrokers } from "../support/brokers.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { consumerOf } from "../tasks/brokers/clients.ts";
import { freshName } from "../tasks/brokers/places.ts";
import { openConductor, simple } from "./api.ts";
import { startMock } from "./http-mock.ts";
import { node } from "./nodes.ts";

const ENABLED = { workflowStatusListenerEnabled: true };
const STATUSES = "RUNNING PAUSED RESUMED RETRIED RESTARTED RERAN COMPLETED TERMINATED FINALIZED".split(" ");
const HOUR = 3_600_000;
const SOON = { interval: 5, timeout: 60_000 };
const TIME = expect.stringMatching(/^2030-.*Z$/);

/** `statusFor` says how the receiver answers. Without a status, it does not. */
async function receiver(statusFor = (_body) => 200) {
  const taken = [];
  const mock = await startMock(({ body, response }) => {
    const status = statusFor(JSON.parse(body));
    if (status === 200) taken.push(JSON.parse(body));
    if (status) response.writeHead(status, { location: "/elsewhere" }).end();
  });
  return { ...mock, taken, statuses: () => taken.map(({ status }) => status) };
}

async function openWith(secrets, options = {}) {
  const api = await openConductor(options);
  const { needs } = api.server;
  const set = (name, value) =>
    needs.secrets.set(`conductor_${name}_listener`, typeof value === "string" ? value : JSON.stringify(value), "test");
  for (const [name, value] of Object.entries(secrets)) await set(name, value);
  await api.defineTasks({ name: "a", retryCount: 0 });
  const stored = () => needs.store.undeliveredMessages();
  /** Moves the clock until only so many changes wait. */
  const told = (left = 0, stepMs = 1000) =>
    vi.waitFor(async () => {
      api.clock.advance(stepMs);
      expect(await stored()).toHaveLength(left);
    }, SOON);
  const problems = () => vi.waitUntil(() => api.server.errors.splice(0).join("\n"), SOON);
  const discarded = async () => (await api.server.request("GET", "/v1/audit?action=notification.discard")).body;
  /** A refusal that is under way is reported until the server has closed. */
  const closeWithProblems = () => api.server.close().then(() => api.server.errors.splice(0));
  return { ...api, set, stored, told, problems, discarded, closeWithProblems };
}

test("the HTTP listeners get Conductor's requests", async () => {
  const { url, requests, taken } = await receiver();
  const api = await openWith({ task: `${url}/task`, workflow: { url: `${url}/wf`, headers: { "X-Who": "me" } } });
  await api.define([simple("a", { description: "does a", inputParameters: { x: "${workflow.input.x}" } })]);
  const workflowId = await api.start({ input: { x: 1 }, correlationId: "c" });
  await api.told();
  const { taskId } = await api.work("a", "COMPLETED", { outputData: { y: 2 } });
  await api.told();
  expect(requests.map(({ method, url }) => `${method} ${url}`)).toEqual(["POST /task", "POST /wf"]);
  const json = "application/json";
  expect(requests[1].headers).toMatchObject({ accept: json, "content-type": json, "x-who": "me" });
  const both = {
    ...{ workflowId, workflowType: "w", correlationId: "c", input: "{x=1}", reasonForIncompletion: null },
    ...{ externalInputPayloadStoragePath: null, externalOutputPayloadStoragePath: null, updateTime: TIME },
  };
  const never = "1970-01-01T00:00:00.000Z";
  expect(taken).toEqual([
    {
      ...{ ...both, scheduledTime: TIME, startTime: never, endTime: never, status: "SCHEDULED", executionTime: 0 },
      ...{ queueWaitTime: 0, taskDefName: "a", taskType: "a", output: "{}", taskId, workflowPriority: 0, domain: null },
      ...{ workflowTaskType: "SIMPLE", referenceTaskName: "a", retryCount: 0, taskDescription: "does a" },
    },
    {
      ...{ ...both, version: 1, startTime: TIME, endTime: TIME, status: "COMPLETED", output: "{y=2}", event: null },
      ...{ executionTime: expect.any(Number), failedReferenceTaskNames: "", priority: 0, failedTaskNames: [] },
      ...{ createdBy: null, taskToDomain: {}, idempotencyKey: null, parentWorkflowId: "", classifier: "workflow" },
      ...{ statusNotifier: null, inputSize: 5, outputSize: 5 },
    },
  ]);
});

test("changes that waited through a restart arrive in order, each with the state that it had", async () => {
  let status = 503;
  const [workflows, tasks] = [await receiver(() => status), await receiver(() => status)];
  const db = join(tempFolder({}), "baton.db");
  const secrets = {
    workflow: { url: workflows.url, statuses: STATUSES },
    task: { url: tasks.url, statuses: ["SCHEDULED", "IN_PROGRESS", "COMPLETED", "FAILED", "CANCELED"] },
  };
  const api = await openWith(secrets, { db });
  const id = await api.run(["a", node("NOOP", "nothing")], ENABLED);
  for (const action of ["pause", "resume"]) await api.call("PUT", `/workflow/${id}/${action}`);
  await api.work("a", "FAILED");
  await api.call("POST", `/workflow/${id}/retry`);
  await api.work("a");
  await api.call("POST", `/workflow/${id}/restart`);
  await api.call("DELETE", `/workflow/${id}`);
  await api.call("POST", `/workflow/${id}/rerun`, {});
  expect(await api.problems()).toMatch(/conductor_\w+_listener has not taken a change of the run .* status 503/);
  const { text } = await api.server.request("GET", "/metrics");
  expect(text).toContain('baton_listener_backlog{listener="conductor_workflow_listener"} 12');
  await api.server.close();
  await api.closeWithProblems();

  status = 200;
  await (await openWith({}, { db })).told();
  expect(workflows.statuses().join(" ")).toBe(
    "RUNNING PAUSED RUNNING FAILED FAILED RUNNING COMPLETED COMPLETED RUNNING TERMINATED TERMINATED RUNNING",
  );
  expect(tasks.statuses().join(" ")).toBe(
    "SCHEDULED IN_PROGRESS FAILED SCHEDULED IN_PROGRESS COMPLETED SCHEDULED CANCELED SCHEDULED",
  );
  const [first, again] = [workflows.requests[0], workflows.requests.at(-12)];
  expect(again.headers["idempotency-key"]).toBe(first.headers["idempotency-key"]);
  expect(new Set(workflows.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(12);
});

test("definitions choose what is told, and a run that ends at once was RUNNING first", async () => {
  const { url, taken, statuses } = await receiver();
  const task = { url, statuses: ["FAILED", "COMPLETED_WITH_ERRORS"] };
  const api = await openWith({ workflow: { url, statuses: ["RUNNING", "COMPLETED"] }, task });
  await api.run([node("NOOP", "nothing")]);
  await api.told();
  await api.run([node("NOOP", "nothing")], ENABLED);
  await api.told();
  expect(statuses()).toEqual(["COMPLETED", "RUNNING", "COMPLETED"]);
  expect(taken.splice(0)[1].endTime).toBeNull();
  await api.defineTasks({ name: "quiet", retryCount: 0, taskStatusListenerEnabled: false });
  await api.run([simple("quiet", { optional: true }), simple("a", { optional: true }), "last"]);
  for (const type of ["quiet", "a"]) await api.work(type, "FAILED");
  await api.told();
  expect(taken.map((row) => `${row.taskType} ${row.status}`)).toEqual(["a FAILED", "a COMPLETED_WITH_ERRORS"]);
});

test("a receiver that hangs or refuses a run holds up no other receiver or run", async () => {
  const hanging = await receiver(() => undefined);
  const picky = await receiver(({ input }) => (input === "{bad=true}" ? 302 : 200));
  const api = await openWith({ task: hanging.url, workflow: { url: picky.url, statuses: STATUSES } });
  await api.define(["a"], ENABLED);
  const bad = await api.start({ input: { bad: true } });
  await api.call("PUT", `/workflow/${bad}/pause`);
  const good = await api.start();
  await api.told(4);
  expect(picky.taken.map(({ workflowId }) => workflowId)).toEqual([good]);
  expect(picky.requests.some(({ body }) => body.includes("PAUSED"))).toBe(false);
  expect(await api.problems()).toContain("status 302");
  for (const name of ["task", "workflow"]) await api.server.needs.secrets.delete(`conductor_${name}_listener`, "test");
  for (const { response } of hanging.requests) response.end();
  await api.told(0, HOUR);
  await api.closeWithProblems();
});

test("a request that hangs holds up no other run of its listener", async () => {
  const { url, taken, request } = await receiver(({ input }) => (input === "{hangs=true}" ? 0 : 200));
  const api = await openWith({ workflow: url });
  await api.define([node("NOOP", "nothing")]);
  await api.start({ input: { hangs: true } });
  const { response } = await request(1);
  for (let count = 0; count < 40; count++) await api.start();
  await vi.waitUntil(() => taken.length === 40, SOON);
  response.end();
  await api.told();
});

test.each([400, 413])("a change that is refused with %d goes to the audit, and the next is sent", async (refusal) => {
  const { url, statuses } = await receiver(({ status }) => (status === "RUNNING" ? refusal : 200));
  const api = await openWith({ workflow: { url, statuses: ["RUNNING", "COMPLETED"] } });
  const run = await api.run([node("NOOP", "nothing")], ENABLED);
  await api.told();
  expect(statuses()).toEqual(["COMPLETED"]);
  const detail = `It answered with the status ${refusal}`;
  expect(await api.problems()).toContain(`discarded: ${detail}`);
  expect(await api.discarded()).toMatchObject([{ target: "conductor_workflow_listener", run, detail }]);
});

test("a secret that is deleted and set again loses nothing", async () => {
  const [before, after] = [await receiver(() => 401), await receiver()];
  const api = await openWith({ workflow: before.url });
  await api.run([node("NOOP", "nothing")]);
  await api.problems();
  await api.server.needs.secrets.delete("conductor_workflow_listener", "test");
  await vi.waitFor(() => {
    api.clock.advance(60_000);
    expect(api.server.errors.join()).toContain("Its secret is not set");
  }, SOON);
  await api.set("workflow", after.url);
  await api.told();
  expect(after.statuses()).toEqual(["COMPLETED"]);
  await api.closeWithProblems();
});

test("retention takes a dead receiver's backlog after seven days", async () => {
  const { url } = await receiver(() => 503);
  const api = await openWith({ workflow: url }, { retentionMs: HOUR });
  const [run, startMs] = [await api.run([node("NOOP", "nothing")]), api.clock.now()];
  await api.told(0, 3 * HOUR);
  const [entry] = await api.discarded();
  expect(entry).toMatchObject({ run, detail: "It was not taken in seven days" });
  expect(new Date(entry.at) - startMs).toBeGreaterThan(7 * 24 * HOUR);
  await api.closeWithProblems();
});

describeStores((name) =>
  test("a long backlog arrives in each run's order once the receiver is back", async () => {
    let status = 503;
    const { url, taken } = await receiver(() => status);
    const secrets = { task: url, workflow: { url, statuses: STATUSES } };
    const api = await openWith(secrets, name === "SQLite" ? {} : { db: await newDatabase(name) });
    await api.define(["a"], ENABLED);
    const ids = await Promise.all(Array.from({ length: 50 }, () => api.start()));
    await Promise.all(ids.map((id) => api.call("DELETE", `/workflow/${id}`)));
    const { store } = api.server.needs;
    const heads = await store.messageChannels(10);
    expect(heads.map(({ id }) => id.split(" ")[0])).toEqual(Array(2).fill(ids.toSorted()[0]));
    expect(await store.messageChannels(10, heads[0].channel)).toEqual([heads[1]]);
    status = 200;
    await api.told(0, 100);
    for (const id of ids) {
      const ofRun = taken.filter(({ workflowId, taskId }) => workflowId === id && !taskId);
      expect(ofRun.map(({ status }) => status).join(" ")).toMatch(/^(RUNNING )+TERMINATED( TERMINATED)+$/);
    }
    await api.closeWithProblems();
  }),
);

test("a secret that is not valid loses nothing, and secrets are masked", async () => {
  const { url, taken } = await receiver();
  const api = await openWith({ workflow: { url, statuses: ["DONE"] } });
  await api.server.needs.secrets.set("token", "very-secret-token", "test");
  await api.run([simple("a", { inputParameters: { token: "${workflow.secrets.token}" } })], ENABLED);
  await api.work("a", "COMPLETED", { outputData: { echo: "very-secret-token" } });
  expect(await api.problems()).toContain("Its secret is not valid. statuses");
  await api.set("workflow", url);
  await api.told();
  expect(taken).toMatchObject([{ status: "COMPLETED", output: "{echo=***}", masked: true }]);
});

test("a test and a refused request tell nothing, and erasing a run takes what waits", async () => {
  const { url } = await receiver(() => 503);
  const api = await openWith({ workflow: { url, statuses: STATUSES } });
  await api.define([node("NOOP", "nothing")], ENABLED);
  await api.call("POST", "/workflow/test", { name: "w" });
  expect(await api.stored()).toEqual([]);
  const id = await api.start();
  expect((await api.send("PUT", `/workflow/${id}/pause`)).status).toBe(409);
  expect(await api.stored()).toHaveLength(3);
  await api.problems();
  const erasing = api.server.request("POST", `/v1/runs/${id}/erase`, {});
  await api.told();
  expect((await erasing).status).toBeLessThan(300);
});

test("a namespace's listener hears only its own runs, and is kept off the server's host", async () => {
  const { url, requests } = await receiver();
  const api = await openWith({});
  await api.server.request("POST", "/v1/namespaces", { name: "team" });
  await api.server.needs.in("team").secrets.set("conductor_workflow_listener", url, "test");
  const start = { name: "w", workflowDef: { name: "w", tasks: [node("NOOP", "nothing")] } };
  await api.start(start);
  expect(await api.stored()).toEqual([]);
  const headers = { authorization: `Bearer ${api.server.key}`, "baton-namespace": "team" };
  await api.server.request("POST", "/api/workflow", start, headers);
  expect(await api.problems()).toContain("The namespace team may not reach 127.0.0.1");
  await api.set("workflow", url);
  const waiting = async (as) => (await api.server.request("GET", "/v1/secrets", undefined, as)).body[0].waiting;
  expect([await waiting(headers), await waiting(undefined)]).toEqual([1, undefined]);
  expect(requests).toEqual([]);
});

test("the queue listener feeds event handlers", async () => {
  const api = await openWith({ queue: { failureQueue: "failures" } });
  await api.define([simple("heard", { inputParameters: { of: "${workflow.input.of}" } })], { name: "heard" });
  const start_workflow = { name: "heard", input: { of: "${workflowId} ${status}" } };
  const actions = [{ action: "start_workflow", start_workflow }];
  await api.call("POST", "/event", { name: "h", event: "conductor:failures", active: true, actions });
  const id = await api.run(["a"], ENABLED);
  await api.work("a", "FAILED");
  await api.told();
  expect((await api.pollBatch("heard", { count: 5 })).map(({ inputData }) => inputData)).toEqual([
    { of: `${id} FAILED` },
  ]);
});

test("a definition's sink is used only once the sink listener takes it", async () => {
  const api = await openWith({});
  await api.define([simple("heard", { inputParameters: { of: "${workflow.input.of}" } })], { name: "heard" });
  const start_workflow = { name: "heard", input: { of: "${eventType} ${payload.workflowId}" } };
  const actions = [{ action: "start_workflow", start_workflow }];
  await api.call("POST", "/event", { name: "h", event: "conductor:changes", active: true, actions });
  const run = (sink) => api.run(["a"], { ...ENABLED, workflowStatusListenerSink: sink });
  await run("conductor:changes");
  await api.set("sink", "conductor:");
  await run("kafka:changes");
  const id = await run("conductor:changes");
  await api.told();
  const heard = await api.pollBatch("heard", { count: 5 });
  expect(heard.map(({ inputData }) => inputData)).toEqual([{ of: `started ${id}` }]);
});

describeBrokers(["Kafka"], (_, url) =>
  test("a topic and a sink get Conductor's messages, under the run's key", { timeout: 60_000 }, async () => {
    const [topic, ends, sink] = [freshName(), freshName(), freshName()];
    const api = await openWith({ kafka: { defaultTopic: topic, eventTopics: { terminated: ends } }, sink: {} });
    await api.server.needs.secrets.set("conductor_kafka", `${url}?group=handlers`, "test");
    const id = await api.run(["a"], { ...ENABLED, workflowStatusListenerSink: `kafka:${sink}`, input: { x: 1 } });
    await api.call("DELETE", `/workflow/${id}`);
    await api.told();
    async function read(topic, count) {
      const messages = await (await consumerOf({ url, topic, group: freshName() })).take(count);
      expect(messages.map(({ key }) => key)).toEqual(Array(count).fill(id));
      return messages.map(({ body }) => JSON.parse(body));
    }
    const all = await Promise.all([read(topic, 2), read(ends, 1), read(sink, 3)]);
    expect(all.map((messages) => messages.map(({ eventType }) => eventType).join(" "))).toEqual([
      "started finalized",
      "terminated",
      "started finalized terminated",
    ]);
    expect(all[0][0]).toEqual({
      workflowName: "w",
      eventType: "started",
      payload: {
        ...{ workflowType: "w", version: 1, workflowId: id, startTime: TIME, updateTime: TIME, status: "RUNNING" },
        ...{ input: { x: 1 }, output: {}, executionTime: 0, failedReferenceTaskNames: "", priority: 0 },
        ...{ failedTaskNames: [], taskToDomain: {}, parentWorkflowId: "", classifier: "workflow" },
        ...{ inputSize: 5, outputSize: 2 },
      },
    });

    const run = await api.run(["a"], { ...ENABLED, input: { text: "x".repeat(1_500_000) } });
    await api.told();
    expect(await api.problems()).toContain("discarded");
    expect(await api.discarded()).toMatchObject([{ run }]);
  }),
);
