import { describe, expect, test } from "vitest";
import { reaches } from "../../src/access/principal.ts";
import { openGuarded, workflow } from "./rig.ts";

const FLOW = `
triggers: { nightly: { schedule: "0 2 * * *" }, by_hand: { manual: {} } }
lock: { name: shared, slots: 9 }
tasks: { job: { worker: jobs } }`;

test.each([
  ["deploy", "Deploy", true],
  ["deploy", "deploy2", false],
  ["de*", "deploy", true],
  ["*oy", "deploy", true],
  ["d*p*y", "deploy", true],
  ["d*y*p", "deploy", false],
  ["ab*ba", "aba", false],
  ["d_ploy", "deploy", false],
  ["d.*", "deploy", false],
  ["*", "", true],
])("the pattern %s and the name %s: %s", (pattern, name, expected) => {
  expect(reaches({ flows: ["other", pattern] }, "flows", name)).toBe(expected);
});

describe("a key that is limited to some flows", () => {
  async function withTwoTeams() {
    const server = await openGuarded({ hasScheduler: true });
    const ids = {};
    // `_` is no wildcard, although it is one in SQL.
    for (const name of ["pay_run", "payXrun"]) {
      await server.apply(name, FLOW);
      await server.request("POST", "/api/metadata/workflow", workflow(`${name}_c`));
      ids[name] = [(await server.start(name)).id, (await server.request("POST", `/api/workflow/${name}_c`, {})).text];
    }
    return {
      ...server,
      own: ids.pay_run,
      others: ids.payXrun,
      call: await server.as("pay", "author", { flows: ["pay_*"] }),
    };
  }

  test.each([
    "/v1/flows",
    "/v1/runs",
    "/v1/runs?status=running",
    "/v1/triggers",
    "/v1/locks",
    "/api/metadata/workflow",
    "/api/metadata/workflow/names",
    "/api/workflow/search",
    "/api/workflow/search-by-tasks",
    "/api/tasks/search",
    "/api/admin/task/job",
  ])("finds only those in %s", async (path) => {
    const { call, request } = await withTwoTeams();
    const names = async (by) => [...new Set((await by("GET", path)).text.match(/pay.run/g))].sort();
    expect([await names(request), await names(call)]).toEqual([["payXrun", "pay_run"], ["pay_run"]]);
  });

  test("is refused all else, by either API", async () => {
    const { call, request, own, others } = await withTwoTeams();
    const before = (await request("GET", "/v1/runs")).body;
    const { taskId } = (await request("GET", `/api/workflow/${others[1]}`)).body.tasks[0];
    for (const [method, path, body] of [
      ...["", "/logs", "/why", "/slow", "/test", "/history", "/source"].map((rest) => [
        "GET",
        `/v1/runs/${others[0]}${rest}`,
      ]),
      ...["cancel", "pause", "retry", "approve"].map((verb) => [
        "POST",
        `/v1/runs/${others[0].slice(-12)}/${verb}`,
        {},
      ]),
      ["GET", "/v1/flows/payXrun"],
      ["POST", "/v1/runs", { flow: "payXrun" }],
      ["POST", "/v1/flows", { file: "pay_run.yaml", source: `name: payXrun${FLOW}` }],
      ["POST", "/v1/triggers/payXrun/nightly/disable"],
      ["POST", "/v1/locks/break", { name: "shared", run: others[0] }],
      ["POST", "/v1/queues/pause", { name: "jobs" }],
      ["GET", `/api/workflow/${others[1]}`],
      ["GET", `/api/tasks/${taskId}`],
      ["POST", "/api/tasks", { taskId, workflowInstanceId: others[1], status: "COMPLETED" }],
      ["POST", `/api/tasks/${others[1]}/job/COMPLETED`, {}],
      ["DELETE", `/api/workflow/${others[1]}`],
      ["POST", "/api/workflow/payXrun_c", {}],
      ["POST", "/api/workflow", { name: "pay_c", workflowDef: workflow("payXrun_c") }],
      ["PUT", "/api/metadata/workflow", [workflow("payXrun_c")]],
      ["DELETE", "/api/metadata/workflow/payXrun_c/1"],
    ])
      expect([method, path, (await call(method, path, body)).status]).toEqual([method, path, 403]);
    expect((await call("PUT", "/api/workflow/bulk/pause", [others[1]])).body.bulkSuccessfulResults).toEqual([]);
    expect((await request("GET", "/v1/runs")).body).toEqual(before);
    expect((await call("POST", `/v1/runs/${own[0]}/cancel`)).body.status).toBe("canceled");
  });
});

test("a worker gets and answers only the tasks of its queues", async () => {
  const { apply, start, as } = await openGuarded();
  const worker = await as("shipper", "worker", { queues: ["ship*"] });
  const results = {};
  for (const [name, task] of Object.entries({ own: "worker: shipping", other: "worker: billing", rest: "delay: 1h" })) {
    await apply(name, `tasks: { job: { ${task} } }`);
    const { id, attempts } = await start(name);
    results[name] = { workflowInstanceId: id, taskId: attempts[0].id, status: "COMPLETED" };
  }
  expect((await worker("GET", "/api/tasks/poll/batch/billing?timeout=0")).status).toBe(403);
  expect((await worker("GET", "/api/tasks/poll/batch/shipping?timeout=0")).body).toHaveLength(1);
  const statuses = async ({ taskId, ...result }) => [
    (await worker("GET", `/api/tasks/${taskId}`)).status,
    (await worker("POST", `/api/tasks/${taskId}/log`, "line")).status,
    (await worker("POST", "/api/tasks", { taskId, ...result })).status,
  ];
  expect(await statuses(results.own)).toEqual([200, 200, 200]);
  expect([...(await statuses(results.other)), ...(await statuses(results.rest))]).toEqual(Array(6).fill(403));
});

test("an operator cannot define a workflow by putting it in a start", async () => {
  const { as } = await openGuarded();
  const start = { name: "w", workflowDef: workflow("w") };
  const [operator, author] = [await as("runner", "operator"), await as("writer", "author")];
  for (const path of ["/api/workflow", "/api/workflow/execute/w/1"])
    expect((await operator("POST", path, start)).status).toBe(403);
  expect((await author("POST", "/api/workflow", start)).status).toBe(200);
});

test.each([
  ["operator", false, "call", 403],
  ["operator", false, "job", 200],
  ["author", false, "call", 200],
  ["author", true, "call", 403],
])("a rerun with a new input by an %s, with approval %s, of the task %s: %i", async (role, approves, ref, status) => {
  const { as, request } = await openGuarded({ approvesDefinitions: approves });
  const subWorkflowParam = { name: "inner", workflowDefinition: workflow("inner") };
  const call = { name: "call", taskReferenceName: "call", type: "SUB_WORKFLOW", subWorkflowParam };
  const [caller, approver] = [await as("caller", role), await as("approver", "author")];
  await request("POST", "/api/metadata/workflow", workflow("w", { tasks: [...workflow("w").tasks, call] }));
  for (const { id } of (await approver("GET", "/v1/submissions")).body)
    await approver("POST", `/v1/submissions/${id}/approve`);
  const id = (await caller("POST", "/api/workflow/w", {})).text;
  await caller("POST", `/api/tasks/${id}/job/COMPLETED`, {});
  await caller("DELETE", `/api/workflow/${id}`);
  const { tasks } = (await caller("GET", `/api/workflow/${id}`)).body;
  const rerun = {
    reRunFromTaskId: tasks.find(({ referenceTaskName }) => referenceTaskName === ref).taskId,
    taskInput: { subWorkflowName: "own", subWorkflowDefinition: workflow("own") },
  };
  expect((await caller("POST", `/api/workflow/${id}/rerun`, rerun)).status).toBe(status);
});

test("a key that is limited to flows lists only the queues that are named for it", async () => {
  const { as, request } = await openGuarded();
  for (const queue of ["ship", "bill"]) await request("GET", `/api/tasks/poll/batch/${queue}?timeout=0`);
  const callers = [
    await as("a", "viewer", { flows: ["f"] }),
    await as("b", "viewer", { flows: ["f"], queues: ["ship"] }),
  ];
  for (const path of ["/v1/queues", "/api/tasks/queue/polldata/all"]) {
    const answers = await Promise.all([request, ...callers].map((call) => call("GET", path)));
    expect(answers.map(({ body }) => body.length)).toEqual([2, 0, 1]);
  }
});

test("a poll that waits gets no task once its key is revoked", async () => {
  const { as, request, apply, start, runtime } = await openGuarded();
  await apply("f", "tasks: { job: { worker: jobs } }");
  const polled = (await as("w", "worker"))("GET", "/api/tasks/poll/batch/jobs?timeout=5000");
  await expect.poll(() => runtime.pollers.last("jobs")).toBeDefined();
  await request("POST", "/v1/keys/revoke", { name: "w" });
  await start("f");
  expect((await polled).body).toEqual([]);
});

describe("an approval", () => {
  const ask = (rules) => `inputs: { pusher: { default: "" } }
triggers: { by_hand: { manual: {} }, called: { workflow: {} } }
tasks: { ask: { approval: { prompt: Ship, ${rules} } } }`;
  const answer = async (call, { id }) => {
    const { body } = await call("POST", `/v1/runs/${id}/approve`);
    return body.message ?? body.attempts[0].output.by;
  };

  test.each([
    ["release", ["operator"], 'Only the role "release" may approve this, and second lacks it.'],
    ["release", ["operator", "release"], "second"],
    ["release", ["admin"], "second"],
    ["operator", ["author"], "second"],
    ["author", ["operator"], 'Only the role "author" may approve this, and second lacks it.'],
  ])("for the role %s, answered by %j: %s", async (role, roles, expected) => {
    const { apply, start, as } = await openGuarded();
    await apply("f", ask(`role: ${role}`));
    expect(await answer(await as("second", roles), await start("f"))).toBe(expected);
  });

  test("with not_requester bars whoever started the calling run, and a named person", async () => {
    const { apply, start, as, request } = await openGuarded();
    const [first, second, third] = [
      await as("first", "operator"),
      await as("second", "operator"),
      await as("third", "operator"),
    ];
    await apply("f", ask('not_requester: "${{ inputs.pusher }}"'));
    await apply("outer", "tasks: { inner: { call: { flow: f, input: { pusher: Second } } } }");
    const outer = await start("outer", first);
    const run = { id: (await request("GET", `/v1/runs/${outer.id}`)).body.attempts[0].child };
    expect([await answer(first, run), await answer(second, run), await answer(third, run)]).toEqual([
      "first started this run, so someone else must approve it.",
      "second asked for this, so someone else must approve it.",
      "third",
    ]);
  });
});
