import { expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { ThreadPool } from "../../src/tasks/thread-pool.ts";
import { conductorApi, simple } from "../conductor/api.ts";
import { node } from "../conductor/nodes.ts";
import { serve } from "../service/rig.ts";

/** Long enough that the longer tries which follow a pause of the machine do not finish it either. */
const slow = (value) => `"\${{ (() => { let n = 0; while (n < 5e7) n++; return ${value} })() }}"`;
const PATIENT = { clock: systemClock, limits: { ...DEFAULT_LIMITS, scriptMs: 1_000_000 } };
/** It has no expression, which a pause of the machine could send to a thread too. */
const BYSTANDER = "tasks: { a: { set: { x: 1 } } }";

/** Before each job goes to its thread, another run starts and ends. Gives how many jobs with that text went. */
function serveBystanders(app) {
  const { run } = ThreadPool.prototype;
  const spy = vi.spyOn(ThreadPool.prototype, "run").mockImplementation(async function (...given) {
    await app.until(await app.start("bystander"));
    return run.apply(this, given);
  });
  onTestFinished(() => spy.mockRestore());
  return (text = "") => spy.mock.calls.filter(([job]) => job.includes(text)).length;
}

test("a slow expression leaves the committing thread, whichever event reaches it", async () => {
  const flow = `
vars: { began: ${slow("run.time")} }
tasks:
  work: { worker: q }
  afterResult: { set: { a: ${slow("tasks.work.output.n + 1")} } }
  rest: { delay: 1ms }
  afterTimer: { set: { b: ${slow("vars.a + 1")} } }
  child: { call: bystander }
  afterChild: { set: { c: ${slow("vars.b + 1")} } }
  locked: { lock: l, set: { d: ${slow("vars.c + 1")} } }
outputs: { d: "\${{ vars.d }}" }`;
  const callable = `triggers: { manual: { manual: {} }, called: { workflow: {} } }\n${BYSTANDER}`;
  const app = await serve({ bystander: callable, flow }, PATIENT);
  const served = serveBystanders(app);
  const id = await app.start("flow");
  const [{ attempt, claim }] = (await app.call("POST", "/v1/work", { queue: "q", waitMs: 10_000 })).tasks;
  const results = [{ attempt, claim, status: "succeeded", output: { n: 1 } }];
  expect((await app.call("POST", "/v1/work", { results })).results).toEqual([{ attempt, fate: "stored" }]);
  await app.until(id);
  expect(await app.call("GET", `/v1/runs/${id}`)).toMatchObject({ status: "succeeded", output: { d: 5 } });
  // A pause of the machine can send the quick one there too.
  expect(served("while (n <")).toBe(5);
});

test("on a clock that is moved by hand, a slow expression stays in its step", async () => {
  const flow = `tasks: { rest: { delay: 1s }, a: { set: { x: ${slow("1")} } } }`;
  const app = await serve({ bystander: BYSTANDER, flow }, { limits: PATIENT.limits });
  const [served, id] = [serveBystanders(app), await app.start("flow")];
  app.clock.advance(1000);
  await app.until(id);
  expect([(await app.call("GET", `/v1/runs/${id}`)).status, served()]).toEqual(["succeeded", 0]);
});

test("an expression that spins fails its run at the limit", async () => {
  const flow = `tasks: { a: { set: { x: "\${{ /(a+)+b/.test('a'.repeat(50)) }}" } } }`;
  const app = await serve(
    { bystander: BYSTANDER, flow },
    { clock: systemClock, limits: { ...DEFAULT_LIMITS, scriptMs: 2000 } },
  );
  const id = await app.start("flow");
  expect(await app.call("GET", `/v1/runs/${id}`)).toMatchObject({
    status: "failed",
    error: expect.stringContaining("script-ms=2000"),
  });
});

test("Conductor's paths are resolved elsewhere, with the roots that they go on to ask for", async () => {
  const app = await serve({ bystander: BYSTANDER }, PATIENT);
  const [api, served] = [conductorApi(app.request), serveBystanders(app)];
  const parameters = {
    found: "${workflow.input.list[?(@ > 0)]}",
    after: "is ${first.status}",
    none: "${first.output.no}",
  };
  const list = [...Array(400_000).fill(0), 7];
  const id = await api.run([node("NOOP", "first"), node("SET_VARIABLE", "a", parameters)], { input: { list } });
  await app.until(id);
  expect((await api.workflow(id)).variables).toEqual({ found: [7], after: "is COMPLETED", none: null });
  expect(served()).toBeGreaterThan(1);
});

test("a task with very many paths has them parsed elsewhere", async () => {
  const app = await serve({ bystander: BYSTANDER }, PATIENT);
  const [api, served] = [conductorApi(app.request), serveBystanders(app)];
  const list = Array(10_000).fill("${workflow.input.n}");
  const id = await api.run([node("SET_VARIABLE", "a", { list })], { input: { n: 7 } });
  await app.until(id);
  expect((await api.workflow(id)).variables).toEqual({ list: list.map(() => 7) });
  expect(served()).toBeGreaterThan(0);
});

test("a pattern that backtracks in a workflow's input or a task's output is run elsewhere", async () => {
  const app = await serve({ bystander: BYSTANDER }, { clock: systemClock });
  const [api, served] = [conductorApi(app.request), serveBystanders(app)];
  const schema = { name: "s", type: "JSON", data: { properties: { x: { pattern: "(a+)+b" } } } };
  await api.defineTasks({ name: "a", enforceSchema: true, outputSchema: schema });
  const id = await api.run(["a"], { enforceSchema: true, inputSchema: schema });
  const [before, data] = [served(), { x: "a".repeat(50) }];
  expect((await api.send("POST", "/workflow", { name: "w", input: data })).status).toBe(400);
  await app.work("a", data);
  expect((await api.workflow(id)).reasonForIncompletion).toContain("could not be checked");
  expect(served() - before).toBe(2);
});

test.each([
  ["a path", simple("a", { inputParameters: { x: "${workflow.input.list[?(@ =~ /(a+)+b/)]}" } }), "script-ms=4000"],
  [
    "a schema",
    simple("a", {
      inputParameters: { x: "${workflow.input.list[0]}" },
      taskDefinition: {
        name: "a",
        enforceSchema: true,
        inputSchema: { name: "s", type: "JSON", data: { properties: { x: { pattern: "(a+)+b" } } } },
      },
    }),
    "could not be checked",
  ],
])("a pattern that backtracks in %s fails its workflow", async (_, task, reason) => {
  const api = conductorApi((await serve({}, { clock: systemClock })).request);
  const id = await api.run([task], { input: { list: ["a".repeat(50)] } });
  expect(await api.workflow(id)).toMatchObject({
    status: "FAILED",
    reasonForIncompletion: expect.stringContaining(reason),
  });
});
