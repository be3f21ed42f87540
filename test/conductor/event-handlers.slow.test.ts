import { describe, expect, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { openConductor, simple } from "./api.ts";
import { loop, system, wait } from "./shapes.ts";

const EVENT = "conductor:source:news";

const action = (kind, details, fields = {}) => ({ action: kind, [kind]: details, ...fields });
const startTarget = (details = {}, fields = {}) => action("start_workflow", { name: "target", ...details }, fields);
const handler = (actions, fields = {}) => ({ name: "h", event: EVENT, active: true, actions, ...fields });

/** A server with the workflow `target`, whose task `t` shows each start of it. */
async function open() {
  const api = await openConductor();
  const dialect = api.server.needs.definitions.dialect("conductor");
  const received = vi.spyOn(dialect, "receive");
  await api.define(["t"], { name: "target" });
  async function handled() {
    await api.clock.rest();
    await Promise.allSettled(received.mock.results.map(({ value }) => value));
    await api.clock.rest();
  }
  return {
    ...api,
    handle: (actions, fields = {}) => api.call("POST", "/event", handler(actions, fields)),
    /** Resolves with the workflow that sent the event, once its handlers are done. */
    async publish(payload = {}, fields = {}) {
      const id = await api.run([system("EVENT", "e", payload, { sink: "conductor:news", ...fields })], {
        name: "source",
      });
      await handled();
      return api.workflow(id);
    },
    /** Delivers the last event again, as after a crash. */
    repeat: () => dialect.receive(...received.mock.lastCall),
    started: async () =>
      Promise.all((await api.pollBatch("t", { count: 10 })).map((task) => api.workflow(task.workflowInstanceId))),
  };
}

describe("the /event routes", () => {
  test("add, list, replace and delete handlers", async () => {
    const api = await open();
    const saved = handler([{ ...startTarget({ input: {} }), expandInlineJSON: false }], { active: false });
    await api.call("POST", "/event", { ...handler([startTarget()]), active: undefined });
    expect(await api.call("GET", "/event")).toEqual([saved]);
    expect(await api.call("GET", "/event/handler/h")).toEqual(saved);
    expect(await api.call("GET", `/event/${EVENT}`)).toEqual([]);
    expect(await api.call("GET", `/event/${EVENT}?activeOnly=false`)).toEqual([saved]);
    await api.call("PUT", "/event", { ...saved, active: true });
    expect(await api.call("GET", `/event/${EVENT}`)).toEqual([{ ...saved, active: true }]);
    expect(await api.call("GET", "/event/h")).toEqual([]);
    await api.call("DELETE", "/event/h");
    expect(await api.call("GET", "/event")).toEqual([]);
  });

  test("take a list as the JavaScript SDK sends it, all or none", async () => {
    const api = await open();
    const named = (name) => handler([startTarget()], { name });
    await api.call("POST", "/event", [named("a"), named("b")]);
    expect((await api.send("POST", "/event", [named("c"), named("a")])).status).toBe(409);
    expect((await api.call("GET", "/event")).map(({ name }) => name)).toEqual(["a", "b"]);
  });

  test.each([
    ["POST", "/event", handler([]), 400],
    ["POST", "/event", handler([startTarget()], { event: "" }), 400],
    ["POST", "/event", handler([{ action: "dance" }]), 400],
    ["PUT", "/event", handler([startTarget()]), 404],
    ["DELETE", "/event/h", undefined, 404],
    ["GET", "/event/handler/h", undefined, 404],
  ])("%s %s with %j is a %i", async (method, path, body, status) => {
    expect((await (await open()).send(method, path, body)).status).toBe(status);
  });
});

describe("an event", () => {
  test("starts a workflow with input read from its payload, once however often it comes", async () => {
    const api = await open();
    await api.handle([startTarget({ input: { n: "${order.n}" }, correlationId: "order-${order.n}" })]);
    const source = await api.publish({ order: { n: 7 } });
    await api.repeat();
    expect(await api.started()).toMatchObject([
      {
        event: EVENT,
        correlationId: "order-7",
        input: { n: 7, "conductor.event.name": EVENT, "conductor.event.messageId": source.tasks[0].taskId },
      },
    ]);
  });

  test("reaches every active handler of its name whose condition holds", async () => {
    const api = await open();
    const handlers = {
      plain: {},
      script: { condition: "$.text.n > 1" },
      flag: { condition: "yes", evaluatorType: "value-param" },
      refuted: { condition: "$.text.n > 5" },
      word: { condition: "'true'" },
      inactive: { active: false },
      elsewhere: { event: "conductor:source:other" },
    };
    for (const [name, fields] of Object.entries(handlers))
      await api.handle([startTarget({ correlationId: name })], { name, ...fields });
    await api.publish({ text: '{"n": 2}', yes: true });
    expect((await api.started()).map((run) => run.correlationId).sort()).toEqual(["flag", "plain", "script"]);
  });

  test("has its JSON texts read only for an action with expandInlineJSON", async () => {
    const api = await open();
    const input = { n: "${text.n}", broken: "${broken}" };
    await api.handle([startTarget({ input }), startTarget({ input }, { expandInlineJSON: true })]);
    await api.publish({ text: '{"n": 2}', broken: "{no" });
    const inputs = (await api.started()).map((run) => `${run.input.n} ${run.input.broken}`);
    expect(inputs.sort()).toEqual(["2 {no", "null {no"]);
  });

  test("completes its own asyncComplete task by id", async () => {
    const api = await open();
    await api.handle([action("complete_task", { taskId: "${task}", output: { ok: true } })]);
    const { status, tasks } = await api.publish({ task: "${CPEWF_TASK_ID}" }, { asyncComplete: true });
    expect(status).toBe("COMPLETED");
    expect(tasks[0].outputData).toEqual({
      ok: true,
      taskId: tasks[0].taskId,
      workflowId: null,
      taskRefName: null,
      reasonForIncompletion: null,
      "conductor.event.name": EVENT,
      "conductor.event.messageId": tasks[0].taskId,
    });
  });

  test("completes a loop's current round by reference, and not the next when it comes again", async () => {
    const api = await open();
    const id = await api.run([loop("l", 2, [wait("w")])]);
    await api.handle([action("complete_task", { workflowId: "${id}", taskRefName: "w" })]);
    await api.publish({ id });
    await api.repeat();
    expect(await api.outline(id)).toBe("RUNNING l:IN_PROGRESS w__1:COMPLETED w__2:IN_PROGRESS");
  });

  test("fails a task with a reason, and not its retry when it comes again", async () => {
    const api = await open();
    const id = await api.run([simple("a")]);
    await api.handle([action("fail_task", { workflowId: id, taskRefName: "a", reasonForIncompletion: "no ${what}" })]);
    await api.publish({ what: "stock" });
    await api.repeat();
    expect((await api.workflow(id)).tasks).toMatchObject([
      { status: "FAILED", reasonForIncompletion: "no stock" },
      { status: "SCHEDULED" },
    ]);
  });

  test("sets variables, appends to lists once, and terminates a workflow", async () => {
    const api = await open();
    const id = await api.run([wait("w")], { variables: { list: [1], other: [1], kept: 1 } });
    const update = (variables, appendArray) =>
      action("update_workflow_variables", { workflowId: "${id}", variables, appendArray });
    await api.handle([update({ list: [2], n: "${n}" }, true), update({ other: [2] })]);
    await api.publish({ id, n: 5 });
    await api.repeat();
    expect((await api.workflow(id)).variables).toEqual({ list: [1, 2], other: [2], kept: 1, n: 5 });
    await api.call(
      "PUT",
      "/event",
      handler([action("terminate_workflow", { workflowId: id, terminationReason: "${n}" })]),
    );
    await api.publish({ n: 6 });
    expect(await api.workflow(id)).toMatchObject({ status: "TERMINATED", reasonForIncompletion: "6" });
  });

  test("logs each condition and action that fails, and goes on with the rest", async () => {
    const api = await open();
    await api.handle([startTarget()], { name: "endless", condition: "while (true) {}" });
    await api.handle([
      startTarget({ name: "none" }),
      action("complete_task", { taskId: "nonsense" }),
      { action: "fail_task" },
      action("start_agent", {}),
      startTarget(),
    ]);
    await api.publish();
    expect(await api.started()).toHaveLength(1);
    expect(api.server.warnings.map((text) => /^The (.*) of the event handler/.exec(text)[1])).toEqual([
      "condition",
      "action start_workflow",
      "action complete_task",
      "action fail_task",
      "action start_agent",
    ]);
  });

  test("is handled after an outage of the store, with no action done twice", async () => {
    const api = await open();
    const { runtime, errors } = api.server;
    await api.handle([startTarget(), startTarget()]);
    const start = runtime.start.bind(runtime);
    const outage = new StoreUnavailable("down");
    vi.spyOn(runtime, "start")
      .mockImplementationOnce(start)
      .mockImplementationOnce(start)
      .mockRejectedValueOnce(outage);
    await api.publish();
    expect(errors.splice(0)).toEqual([outage]);
    await api.clock.pass(1000);
    expect(await api.started()).toHaveLength(2);
  });
});

test("neither a handler nor Conductor's variables route changes a flow's run", async () => {
  const api = await open();
  const { request } = api.server;
  await request("POST", "/v1/flows", [{ file: "f.yaml", source: "tasks: { job: { worker: jobs } }" }]);
  const { body: run } = await request("POST", "/v1/runs", { flow: "f" });
  const actions = [
    action("complete_task", { taskId: run.attempts[0].id }),
    action("terminate_workflow", { workflowId: run.id }),
  ];
  await api.handle(actions);
  await api.publish();
  expect((await api.send("POST", `/workflow/${run.id}/variables`, { a: 1 })).status).toBe(409);
  expect((await request("GET", `/v1/runs/${run.id}`)).body).toEqual(run);
});

describe("POST /workflow/{id}/variables", () => {
  test("lays values over the variables, for later tasks to read, until the workflow has ended", async () => {
    const api = await openConductor();
    const tasks = ["a", simple("b", { inputParameters: { n: "${workflow.variables.n}" } })];
    const id = await api.run(tasks, { variables: { n: 1, kept: 1 } });
    expect((await api.call("POST", `/workflow/${id}/variables`, { n: 2 })).variables).toEqual({ n: 2, kept: 1 });
    await api.work("a");
    expect((await api.work("b")).inputData).toEqual({ n: 2 });
    expect((await api.send("POST", `/workflow/${id}/variables`, { n: 3 })).status).toBe(409);
  });

  test("refuses values that would take them over the limit, and the workflow goes on", async () => {
    const api = await openConductor({ limits: { payloadBytes: 5000 } });
    const id = await api.run(["a"]);
    await api.call("POST", `/workflow/${id}/variables`, { first: "x".repeat(3000) });
    expect((await api.send("POST", `/workflow/${id}/variables`, { second: "x".repeat(3000) })).status).toBe(400);
    expect(await api.outline(id)).toBe("RUNNING a:SCHEDULED");
  });
});
