import { expect, test } from "vitest";
import { workflow } from "../rig.ts";
import { CREDS, openWithSecrets, PASSWORD, TOKEN, TRACE } from "./rig.ts";

const task = (name, inputParameters, rest = {}) => ({ name, taskReferenceName: name, inputParameters, ...rest });
const giveTo = (queue, value) => `{ worker: { queue: ${queue}, input: { got: "\${{ ${value} }}" } } }`;
const PARSE = '{ script: "return JSON.parse(secrets.creds)" }';

test("the next task gets what a command printed, and views say what they have masked", async () => {
  const { apply, start, claim, get } = await openWithSecrets({ team: "sales" });
  await apply(
    "f",
    `tasks:
  plain: { run: echo presales, env: { TEAM: "\${{ secrets.team }}" }, parse: text }
  print: { run: echo presales $TEAM, env: { TEAM: "\${{ secrets.team }}" }, parse: text }
  sales: ${giveTo("jobs", "[tasks.plain.output, tasks.print.output]")}
edges: [plain -> print, print -> sales]`,
  );
  const { id } = await start("f");
  expect((await claim("jobs")).inputData).toEqual({ got: ["presales", "presales sales"] });
  const { masked, attempts } = await get(`/v1/runs/${id}`);
  expect([masked, ...attempts.map(({ task, output, masked }) => [task, output, masked])]).toEqual([
    true,
    ["plain", "presales", undefined],
    ["print", "presales ***", true],
    ["sales", {}, undefined],
  ]);
  expect((await get(`/v1/runs/${id}/logs`)).entries.at(-1)).toMatchObject({ text: "presales ***\n", masked: true });
});

test("a JSON secret's values and a parser's quotation show nowhere, and outlast a restart and the secrets", async () => {
  const first = await openWithSecrets();
  await first.apply(
    "f",
    `vars: { kept: null }
tasks:
  parse: ${PARSE}
  broken: { script: "return JSON.parse(secrets.token)" }
  cut: { script: "throw new Error('bad ' + secrets.token.slice(0, 6) + ' or ' + secrets.token.slice(-9))" }
  large: { script: "return ['x'.repeat(5000), secrets.token]" }
  use: ${giveTo("jobs", "[vars.kept, tasks.broken.error, tasks.large.output[1]]")}
  ask: { approval: "Is it \${{ vars.kept }}?", lock: "one" }
  stop: { fail: "It was \${{ vars.kept }}" }
edges:
  - { from: parse, to: broken, if: "tasks.parse.output.password != 'x'", set: { kept: "tasks.parse.output.password" } }
  - { from: broken, on: failed, to: cut }
  - { from: cut, on: failed, to: large }
  - large -> use
  - use -> ask
  - ask -> stop`,
  );
  const { id } = await first.start("f");
  await expect.poll(async () => (await first.get(`/v1/runs/${id}`)).attempts.at(-1).task).toBe("use");
  await first.expectNoTrace();
  await first.request("DELETE", "/v1/secrets/creds");
  await first.request("PUT", "/v1/secrets/token", { value: "another-value" });
  await first.close();

  const { claim, report, request, get, ended, expectNoTrace } = await openWithSecrets({}, { folder: first.folder });
  const job = await claim("jobs");
  expect(job.inputData).toEqual({ got: [PASSWORD, expect.stringContaining("'Zq7'"), TOKEN] });
  await report(job, { outputData: job.inputData });
  await expect.poll(() => get("/v1/approvals")).toMatchObject([{ prompt: "Is it ***?", masked: true }]);
  await request("POST", `/v1/runs/${id}/approve`, { comment: `Yes, ${PASSWORD}` });
  expect(await ended(id)).toMatchObject({ error: "It was ***", masked: true });
  expect(await get(`/v1/runs/${id}/why`)).toMatchObject({ summary: expect.stringContaining("***"), masked: true });
  expect(await get(`/v1/runs/${id}/test`)).toEqual({ text: expect.not.stringMatching(TRACE), masked: true });
  await expectNoTrace();
});

test("masks follow a value into a called run and back, an after trigger, an alert and a retry", async () => {
  const { apply, start, claim, report, request, get, ended, expectNoTrace } = await openWithSecrets();
  const got = "inputs: { got: {} }\n";
  const callable = "triggers: { called: { workflow: {} } }\n";
  await apply(
    "source",
    `${callable}tasks: { parse: ${PARSE} }\noutputs: { password: "\${{ tasks.parse.output.password }}" }`,
  );
  await apply("sink", `${got}${callable}tasks: { use: ${giveTo("called", "inputs.got")} }`);
  await apply("told", `inputs: { alert: {} }\n${callable}tasks: { use: ${giveTo("alerted", "inputs.alert")} }`);
  const after =
    'triggers: { next: { workflow: { after: f, on: failed }, input: { got: "${{ trigger.run.error }}" } } }\n';
  await apply("later", `${got}${after}tasks: { use: ${giveTo("followed", "inputs.got")} }`);
  await apply("picky", `inputs: { got: { type: number } }\n${after}tasks: { use: ${giveTo("never", "inputs.got")} }`);
  await apply(
    "f",
    `alerts: { ops: { call: told } }
tasks:
  fetch: { call: source }
  pass: { call: { flow: sink, input: { got: "\${{ tasks.fetch.output.password }}" } } }
edges: [fetch -> pass]`,
  );
  const { id } = await start("f");
  const called = await claim("called");
  expect(called.inputData).toEqual({ got: PASSWORD });
  await report(called, { status: "FAILED", reasonForIncompletion: `Refused ${PASSWORD}` });
  await ended(id);
  expect((await claim("followed")).inputData.got).toContain(`Refused ${PASSWORD}`);
  expect((await claim("alerted")).inputData.got).toMatchObject({
    error: expect.stringContaining("Refused ***"),
    masked: true,
  });
  const record = async () => JSON.stringify(await get("/v1/triggers/picky/next"));
  await expect.poll(record).toContain('"outcome":"failed"');
  expect(await record()).not.toMatch(TRACE);
  await request("POST", `/v1/runs/${id}/retry`, {});
  expect((await claim("called")).inputData).toEqual({ got: PASSWORD });
  await expectNoTrace();
});

test("and into Conductor's sub-workflows, events, failure workflows and reruns", async () => {
  const { request, claim, report, get, expectNoTrace } = await openWithSecrets();
  const passing = (name, from) => workflow(name, { tasks: [task(name, { got: `\${workflow.input.${from}}` })] });
  const value = { got: "${get.output.creds.password}" };
  const tasks = [
    task("get", { creds: "${workflow.secrets.CREDS}" }),
    task("tell", value, { type: "EVENT", sink: "conductor" }),
    task("call", value, { type: "SUB_WORKFLOW", subWorkflowParam: { name: "inner" } }),
  ];
  const taskDefs = ["get", "inner"].map((name) => ({ name, retryCount: 0, ownerEmail: "a@example.com" }));
  await request("POST", "/api/metadata/taskdefs", taskDefs);
  await request("PUT", "/api/metadata/workflow", [
    ...[passing("inner", "got"), passing("heard", "got"), passing("cleanup", "reason")],
    workflow("outer", { tasks, failureWorkflow: "cleanup" }),
  ]);
  const start_workflow = { name: "heard", correlationId: "${got}", input: { got: "${got}" } };
  const actions = [{ action: "start_workflow", start_workflow }];
  await request("POST", "/api/event", { name: "h", event: "conductor:outer:tell", active: true, actions });
  const { text: id } = await request("POST", "/api/workflow/outer", {});
  const first = await claim("get");
  expect(first.inputData).toEqual({ creds: CREDS });
  await report(first, { outputData: { creds: JSON.parse(CREDS) } });
  const inner = await claim("inner");
  expect([inner.inputData, (await claim("heard")).inputData]).toEqual([{ got: PASSWORD }, { got: PASSWORD }]);
  await report(inner, { status: "FAILED", reasonForIncompletion: `Refused ${PASSWORD}` });
  expect((await claim("cleanup")).inputData.got).toContain(PASSWORD);
  expect(await get(`/api/tasks/${inner.taskId}`)).toMatchObject({ inputData: { got: "***" }, masked: true });
  await request("POST", `/api/workflow/${id}/rerun`, { reRunFromTaskId: inner.taskId });
  expect((await claim("inner")).inputData).toEqual({ got: PASSWORD });
  await expectNoTrace();
});

test("a search finds what a view shows, and nothing that is sealed", async () => {
  const { apply, start, get, ended } = await openWithSecrets();
  await apply("f", `inputs: { a: {}, b: {} }\ntasks: { parse: ${PARSE} }`);
  await ended((await start("f", undefined, { a: PASSWORD, b: "order-17" })).id);
  const count = async (query) => (await get(`/v1/runs?${query}`)).length;
  const found = ["text=order-17", "input=b=order-17", "trigger=manual"];
  const sealed = [`text=${PASSWORD}`, "text=Hx4", `input=a=${PASSWORD}`, "text=%10", "text=z"];
  expect(await Promise.all([...found, ...sealed].map(count))).toEqual([1, 1, 1, 0, 0, 0, 0, 0]);
});

test("a secret that a worker's log entries cut anywhere is masked, on whichever page they are", async () => {
  const { apply, start, claim, request, get, expectNoTrace } = await openWithSecrets();
  await apply("f", `tasks: { work: ${giveTo("jobs", "secrets.token")} }`);
  const { id } = await start("f");
  const { taskId } = await claim("jobs");
  const cuts = [3, 9, 16].flatMap((at) => [`key ${TOKEN.slice(0, at)}`, `${TOKEN.slice(at)} used`]);
  const lines = [`${TOKEN.slice(0, 3)}\n${TOKEN.slice(3, 16)}\n`, `${TOKEN.slice(16)}\n`];
  for (const text of [...cuts, ...lines, ...TOKEN]) await request("POST", `/api/tasks/${taskId}/log`, text);
  const expected = [
    ...Array(3).fill(["key ***", "*** used"]).flat(),
    "***\n***\n",
    "***\n",
    ...Array(TOKEN.length).fill("***"),
  ];
  expect((await get(`/api/tasks/${taskId}/log`)).map(({ log }) => log)).toEqual(expected);
  for (const after of expected.keys())
    expect((await get(`/v1/runs/${id}/logs?after=${after}`)).entries.map(({ text }) => text)).toEqual(
      expected.slice(after),
    );
  await expectNoTrace();
});

test("a run that uses no secret is stored as it is", async () => {
  const { apply, start, ended, runtime } = await openWithSecrets();
  await apply("f", "inputs: { a: {} }\ntasks: { wait: { set: {} } }");
  const run = await ended((await start("f", undefined, { a: TOKEN })).id);
  expect([run.input, run.masked]).toEqual([{ a: TOKEN }, undefined]);
  expect((await runtime.store.listRuns({ limit: 1 }))[0].masks).toBeUndefined();
});

test("a command's error is true for the next task, and a lock that is named after a part of a secret is shown masked", async () => {
  const { apply, start, claim, get, request } = await openWithSecrets();
  await apply(
    "f",
    `tasks:
  bad: { run: 'echo "bad $KEY" >&2; exit 1', env: { KEY: "\${{ secrets.token }}" } }
  use: { worker: { queue: jobs, input: { got: "\${{ tasks.bad.error }}" } }, lock: "\${{ tasks.bad.error.slice(-23, -1) }}" }
edges: [{ from: bad, on: failed, to: use }]`,
  );
  const { id } = await start("f");
  expect((await claim("jobs")).inputData.got).toBe(`The command exited with code 1: bad ${TOKEN}`);
  expect(await get("/v1/locks")).toMatchObject([{ name: "bad ***", masked: true }]);
  const { body: plan } = await request("POST", `/v1/runs/${id}/cancel`, { dryRun: true });
  expect(plan).toMatchObject({ frees: ["bad ***"], masked: true });
});

test("a run that makes more texts from a secret than it can list hides all, and its tasks still get true values", async () => {
  const { apply, start, get, claim } = await openWithSecrets();
  const signed = '"${{ [...secrets.token].reverse().join(item) }}"';
  await apply(
    "f",
    `inputs: { items: {} }
tasks: { all: { each: { in: "\${{ inputs.items }}", parallel: 300, tasks: { use: { worker: { queue: jobs, input: { got: ${signed} } } } } } } }`,
  );
  const { id } = await start("f", undefined, { items: Array.from({ length: 300 }, (_, at) => `<${at}>`) });
  expect(await get("/api/tasks/poll/batch/jobs?timeout=0&count=299")).toHaveLength(299);
  expect((await claim("jobs")).inputData.got).toMatch(/^w<\d+>X<\d+>9/);
  expect((await get(`/v1/runs/${id}`)).input.items[0]).toBe("***");
});

test("a restarted workflow keeps its masks after the secret has changed", async () => {
  const { request, claim, report, expectNoTrace } = await openWithSecrets();
  const tasks = [task("use", { key: "${workflow.secrets.TOKEN}", given: "${workflow.input.given}" })];
  const start = { name: "w", workflowDef: workflow("w", { tasks }), input: { given: TOKEN }, correlationId: TOKEN };
  const { text: id } = await request("POST", "/api/workflow", start);
  await report(await claim("use"));
  await request("PUT", "/v1/secrets/token", { value: "another-value" });
  await request("POST", `/api/workflow/${id}/restart`);
  expect((await claim("use")).inputData).toEqual({ key: "another-value", given: TOKEN });
  await expectNoTrace();
});

test.each([
  ["queue", '{ worker: "jobs-${{ tasks.read.output }}" }'],
  ["lock", '{ worker: jobs, lock: "${{ tasks.read.output }}" }'],
])("a %s cannot be named after a secret", async (noun, use) => {
  const { apply, start, ended, expectNoTrace } = await openWithSecrets();
  await apply("f", `tasks: { read: { script: "return secrets.token" }, use: ${use} }\nedges: [read -> use]`);
  expect((await ended((await start("f")).id)).error).toContain(`a ${noun}'s name, so it must not hold a secret`);
  await expectNoTrace();
});

test("a test that is made from a run says that it is masked", async () => {
  const { apply, start, ended, get } = await openWithSecrets();
  await apply("f", `tasks: { parse: ${PARSE} }\noutputs: { got: "\${{ tasks.parse.output.password }}" }`);
  const { text } = await get(`/v1/runs/${(await ended((await start("f")).id)).id}/test`);
  expect(text).toMatch(/^# \*\*\* stands for a secret\.\n/);
  expect(text).not.toMatch(TRACE);
});
