// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Conductor's expressions
import { expect } from "vitest";
import { eventually, type Site, type Story } from "../site.ts";

export const task = (name: string, type = "SIMPLE", inputParameters = {}, more = {}) => ({
  name,
  taskReferenceName: name,
  type,
  inputParameters,
  ...more,
});

export async function completed(site: Site, { id }: { id: string }) {
  await site.follow(id).ended();
  const workflow = await site.get(`/api/workflow/${id}`);
  expect(workflow.status, workflow.reasonForIncompletion).toBe("COMPLETED");
  return workflow;
}

const refsOf = ({ tasks }) => tasks.map(({ referenceTaskName }) => referenceTaskName);

export const WORKFLOWS: Record<string, Story> = {
  async "a workflow goes on after its system tasks, in a switch, in its domain"(site) {
    const tasks = [
      task("inline", "INLINE", { evaluatorType: "javascript", expression: "$.n * 2", n: "${workflow.input.n}" }),
      task("lambda", "LAMBDA", { scriptExpression: "return 5" }),
      task("jq", "JSON_JQ_TRANSFORM", { queryExpression: ".n + 1", n: "${inline.output.result}" }),
      task("keep", "SET_VARIABLE", { n: "${jq.output.result}" }),
      task("noop", "NOOP"),
      task("decide", "DECISION", { c: "a" }, { caseValueParam: "c", decisionCases: { a: [task("decided", "NOOP")] } }),
      task(
        "choose",
        "SWITCH",
        { c: "a" },
        {
          evaluatorType: "value-param",
          expression: "c",
          decisionCases: { a: [task("pick", "DYNAMIC", { to: "picked" }, { dynamicTaskNameParam: "to" })] },
        },
      ),
      task("either", "EXCLUSIVE_JOIN", {}, { joinOn: ["pick"] }),
      task("end", "TERMINATE", {
        terminationStatus: "COMPLETED",
        workflowOutput: { n: "${workflow.variables.n}", v: "${either.output.v}" },
      }),
    ];
    const request = { input: { n: 3 }, correlationId: "c1", priority: 7, taskToDomain: { picked: "east" } };
    const run = await site.startWorkflow({ name: "system", tasks }, request);
    await run.reached("pick", "queued");
    return async () => {
      await site.answer(await site.claim("picked", "&domain=east"), { v: 1 });
      expect((await completed(site, run)).output).toEqual({ n: 7, v: 1 });
    };
  },

  async "a fork joins a worker, a WAIT, a HUMAN and a sub-workflow"(site) {
    await site.call("PUT", "/api/metadata/workflow", [{ name: "child", tasks: [task("in_child")] }]);
    const branches = [
      task("done"),
      task("busy"),
      task("wait", "WAIT"),
      task("nap", "WAIT", { duration: "30d" }),
      task("human", "HUMAN"),
      task("sub", "SUB_WORKFLOW", {}, { subWorkflowParam: { name: "child" } }),
    ];
    const run = await site.startWorkflow({
      name: "forking",
      tasks: [
        task("fork", "FORK_JOIN", {}, { forkTasks: branches.map((one) => [one]) }),
        task("join", "JOIN", {}, { joinOn: branches.map(({ name }) => name) }),
      ],
    });
    await site.work("done", { v: "done" });
    const [busy, inChild] = [await site.claim("busy"), await site.claim("in_child")];
    await site.post(`/api/tasks/${busy.taskId}/log`, "halfway");
    await site.post("/api/tasks", {
      ...busy,
      status: "IN_PROGRESS",
      callbackAfterSeconds: 86_400,
      outputData: { v: 0 },
    });
    return async () => {
      await site.answer(busy, { v: "busy" });
      await site.answer(inChild, { v: "sub" });
      for (const v of ["wait", "nap", "human"]) await site.post(`/api/tasks/${run.id}/${v}/COMPLETED`, { v });
      const { output } = await completed(site, run);
      expect(output).toMatchObject(Object.fromEntries(branches.map(({ name }) => [name, { v: name }])));
    };
  },

  async "a loop and a dynamic fork go on from the middle"(site) {
    const run = await site.startWorkflow({
      name: "looping",
      tasks: [
        task("loop", "DO_WHILE", {}, { loopCondition: "$.loop.iteration < 3", loopOver: [task("round")] }),
        task("last", "NOOP"),
      ],
      outputParameters: { loop: "${loop.output}" },
    });
    const forked = await site.startWorkflow({
      name: "spreading",
      tasks: [
        task("fork", "FORK_JOIN_DYNAMIC", { forkTaskName: "part", forkTaskInputs: [{ n: 1 }, { n: 2 }] }),
        task("join", "JOIN"),
      ],
    });
    await site.work("round", { n: 1 });
    await site.work("part", { n: 1 });
    return async () => {
      for (const n of [2, 3]) await site.work("round", { n });
      expect(await site.work("part", { n: 2 })).toMatchObject({ n: 2 });
      const { loop } = (await completed(site, run)).output;
      expect(loop).toEqual({ iteration: 3, 1: { round: { n: 1 } }, 2: { round: { n: 2 } }, 3: { round: { n: 3 } } });
      expect(Object.values((await completed(site, forked)).output)).toEqual([{ n: 1 }, { n: 2 }]);
    };
  },

  async "a task's rate and concurrency limits still count what was handed out"(site) {
    await site.post("/api/metadata/taskdefs", [
      { name: "rated", rateLimitPerFrequency: 1, rateLimitFrequencyInSeconds: 86_400 },
      { name: "single", concurrentExecLimit: 1 },
    ]);
    const start = (name: string) => site.startWorkflow({ name: `${name}_flow`, tasks: [task(name)] });
    const [, tooFast, , second] = [
      await start("rated"),
      await start("rated"),
      await start("single"),
      await start("single"),
    ];
    await site.work("rated");
    const held = await site.claim("single");
    return async () => {
      for (const queue of ["rated", "single"])
        expect(await site.get(`/api/tasks/poll/batch/${queue}?timeout=1`)).toEqual([]);
      await site.answer(held);
      await site.work("single");
      await completed(site, second);
      await site.call("DELETE", `/api/workflow/${tooFast.id}`);
    };
  },

  async "failed workflows are retried, rerun and restarted, and an idempotency key holds"(site) {
    await site.post("/api/metadata/taskdefs", [{ name: "brittle", retryCount: 0 }]);
    await site.call("PUT", "/api/metadata/workflow", [{ name: "mourn", tasks: [task("noted", "NOOP")] }]);
    const definition = { name: "breaking", tasks: [task("before", "NOOP"), task("brittle")], failureWorkflow: "mourn" };
    const runs = {};
    for (const verb of ["retry", "rerun", "restart"]) {
      runs[verb] = await site.startWorkflow(definition, { idempotencyKey: verb });
      await site.work("brittle", {}, "FAILED");
      await runs[verb].ended();
    }
    await eventually(async () => (await site.get("/v1/runs?flow=mourn&status=succeeded")).length === 3);
    return async () => {
      for (const [verb, run] of Object.entries<{ id: string }>(runs)) {
        expect(await site.post("/api/workflow", { name: "breaking", idempotencyKey: verb })).toBe(run.id);
        await site.post(`/api/workflow/${run.id}/${verb}`);
        await site.work("brittle");
        expect(refsOf(await completed(site, run))).toEqual([
          "before",
          "brittle",
          ...(verb === "retry" ? ["brittle"] : []),
        ]);
      }
    };
  },

  async "a workflow that was rerun and paused before the upgrade goes on"(site) {
    const run = await site.startWorkflow({ name: "again", tasks: [task("one"), task("two"), task("three")] });
    const first = await site.claim("one");
    await site.answer(first);
    await site.work("two");
    await site.work("three");
    await site.post(`/api/workflow/${run.id}/rerun`, { reRunFromTaskId: first.taskId });
    await site.work("one");
    await site.call("PUT", `/api/workflow/${run.id}/pause`, {});
    return async () => {
      await site.call("PUT", `/api/workflow/${run.id}/resume`, {});
      await site.work("two");
      await site.work("three");
      expect(refsOf(await completed(site, run))).toEqual(["one", "two", "three"]);
    };
  },

  async "an event reaches its handler, and START_WORKFLOW starts one"(site) {
    await site.call("PUT", "/api/metadata/workflow", [{ name: "heard", tasks: [task("hear", "NOOP")] }]);
    const actions = [{ action: "start_workflow", start_workflow: { name: "heard", input: { v: "${v}" } } }];
    await site.post("/api/event", { name: "listen", event: "conductor:telling:tell", active: true, actions });
    const run = await site.startWorkflow({
      name: "telling",
      tasks: [
        task("gate"),
        task("tell", "EVENT", { v: "event" }, { sink: "conductor" }),
        task("start", "START_WORKFLOW", { startWorkflow: { name: "heard", input: { v: "start" } } }),
      ],
    });
    return async () => {
      await site.work("gate");
      await completed(site, run);
      const heard = () => site.get("/v1/runs?flow=heard&status=succeeded");
      await eventually(async () => (await heard()).length === 2);
      expect((await heard()).map(({ input }) => input.v).sort()).toEqual(["event", "start"]);
    };
  },

  async "what was saved and started without a key goes on"(site) {
    async function post(path: string, body: unknown) {
      // Only 0.1.0 takes such calls on a store that has secrets.
      if (site.release !== "0.1.0") return site.post(path, body);
      const answer = await site.fetch(path, { "content-type": "application/json" }, JSON.stringify(body));
      expect(answer.ok).toBe(true);
      return answer.text();
    }
    await post("/api/metadata/workflow", { name: "open", tasks: [task("open_task")] });
    const schedule = { name: "open", cronExpression: "0 0 0 29 2 ?", startWorkflowRequest: { name: "open" } };
    await post("/api/scheduler/schedules", schedule);
    const actions = [{ action: "start_workflow", start_workflow: { name: "open" } }];
    await post("/api/event", { name: "open", event: "conductor:open:never", active: true, actions });
    const id = await post("/api/workflow", { name: "open" });
    return async () => {
      await site.work("open_task");
      await completed(site, { id });
    };
  },
};
