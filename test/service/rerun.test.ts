import { expect, test } from "vitest";
import { openGuarded, workflow } from "../access/rig.ts";
import { MINUTE, openRig } from "../triggers/rig.ts";

const echo = (inputs, more = "") => `
inputs: ${inputs}
tasks: { note: { set: { done: true } } }
outputs: { time: "\${{ run.time }}", date: "\${{ trigger.date }}" }
${more}`;

test("a rerun has the first run's time and inputs, but for those given, in the latest version", async () => {
  const { apply, start, request, clock, audit, as } = await openGuarded();
  await apply("f", echo("{ a: { type: number }, b: { type: string, default: null }, gone: {} }"));
  const first = await start("f", request, { a: 1, gone: true });
  const rerun = (body = {}, call = request, id = first.id) => call("POST", `/v1/runs/${id}/rerun`, body);
  await clock.advance(48 * 60 * MINUTE);
  await apply("f", echo("{ a: { type: number }, b: { type: string, default: null }, c: { default: 3 } }"));
  expect(await rerun()).toMatchObject({ status: 409, text: expect.stringContaining("no longer has the input") });
  const { body: second } = await rerun({ textInput: { a: "2" }, confirmed: true });
  expect(second).toMatchObject({ version: 2, rerunOf: first.id, output: first.output, date: null });
  expect(second.input).toEqual({ a: 2, b: null, c: 3 });
  expect((await rerun({}, request, second.id)).body).toMatchObject({ rerunOf: second.id, output: first.output });
  expect(await audit()).toContain(`admin run.rerun f Of ${first.id}`);
  expect((await request("GET", `/v1/runs/${second.id}/history`)).body[0].note).toBe(`A rerun of ${first.id}`);
  expect((await request("GET", `/v1/runs/${second.id}/why`)).body.summary).toContain(`as a rerun of ${first.id}`);

  expect((await rerun({ input: { d: 1 } }, request, second.id)).body.message).toContain('Unknown input "d"');
  expect((await rerun({}, await as("viewer", "viewer"))).status).toBe(403);
  expect((await rerun({}, await as("other", "operator", { flows: ["g"] }))).status).toBe(403);
  await apply("f", echo("{ a: {}, gone: {} }", "triggers: { manual: { manual: { confirm: true } } }"));
  expect([(await rerun()).status, (await rerun({ confirmed: true })).status]).toEqual([409, 200]);
  await request("DELETE", "/v1/flows/f");
  expect((await rerun()).status).toBe(404);
});

test("a schedule's run shows its date in the schedule's zone, and so does its rerun", async () => {
  const rig = await openRig();
  await rig.apply("f", echo("{}", 'triggers: { daily: { schedule: { cron: "1 19 * * *", zone: America/New_York } } }'));
  await rig.minutes(2);
  const [first] = await rig.runs("f");
  const due = { date: "2029-12-31", dueAt: "2030-01-01T00:01:00.000Z" };
  expect(first).toMatchObject({ ...due, output: { date: due.date } });
  await rig.clock.pass(600 * MINUTE);
  const { body } = await rig.request("POST", `/v1/runs/${first.id}/rerun`, {});
  expect(body).toMatchObject({ ...due, trigger: "daily", output: first.output });
});

test("the rerun of a called run stands alone, and hides the secrets that its input had", async () => {
  const { apply, start, request } = await openGuarded();
  await apply(
    "inner",
    "triggers: { called: { workflow: {} } }\ninputs: { pin: {} }\ntasks: { use: { worker: { queue: use, input: { pin: '${{ inputs.pin }}' } } } }",
  );
  await apply(
    "outer",
    "tasks:\n  get: { worker: get, secret: true }\n  pass: { call: { flow: inner, input: { pin: '${{ tasks.get.output.pin }}' } } }",
  );
  await start("outer");
  const claim = async (queue) => (await request("POST", "/v1/work", { queue, count: 5, waitMs: 0 })).body.tasks;
  const [{ attempt, claim: number }] = await claim("get");
  await request("POST", "/v1/work", {
    queue: "get",
    count: 0,
    results: [{ attempt, claim: number, status: "succeeded", output: { pin: "open-sesame" } }],
  });
  const inner = async () => (await request("GET", "/v1/runs?flow=inner")).body;
  await expect.poll(inner).toHaveLength(1);
  const rerun = (body) => inner().then(([{ id }]) => request("POST", `/v1/runs/${id}/rerun`, body));
  expect((await rerun({})).body).toMatchObject({ parent: null, trigger: "called", input: { pin: "***" } });
  expect((await claim("use")).map(({ input }) => input.pin)).toEqual(["open-sesame", "open-sesame"]);
  await apply(
    "inner",
    "triggers: { called: { workflow: {} } }\ninputs: { pin: { choices: [a] } }\ntasks: { use: { worker: use } }",
  );
  const refused = await rerun({});
  expect([refused.status, refused.text.includes("sesame")]).toEqual([400, false]);
});

test("the rerun of a Conductor workflow keeps its correlation id and domains, and not its idempotency key", async () => {
  const { request } = await openGuarded();
  await request("PUT", "/api/metadata/workflow", [workflow("w")]);
  const kept = { correlationId: "c", taskToDomain: { job: "eu" }, priority: 3 };
  const first = (
    await request("POST", "/api/workflow", { name: "w", input: { a: 1, b: 1 }, idempotencyKey: "k", ...kept })
  ).text;
  const { id, rerunOf } = (await request("POST", `/v1/runs/${first}/rerun`, { textInput: { b: "2" } })).body;
  expect(rerunOf).toBe(first);
  expect((await request("GET", `/api/workflow/${id}`)).body).toMatchObject({ ...kept, input: { a: 1, b: 2 } });
});

test("a rerun gives the run that is going with its key, as any start does", async () => {
  const { apply, start, request } = await openGuarded();
  await apply("f", "key: '${{ inputs.n }}'\ninputs: { n: {} }\ntasks: { go: { signal: go } }");
  const { id } = await start("f", request, { n: 1 });
  const rerun = (body = {}) => request("POST", `/v1/runs/${id}/rerun`, body);
  expect((await rerun()).body).toMatchObject({ id, rerunOf: null });
  expect((await rerun({ input: { n: 2 } })).body).toMatchObject({ key: "2", rerunOf: id });
  await request("POST", `/v1/runs/${id}/cancel`, {});
  expect((await rerun()).body).toMatchObject({ key: "1", rerunOf: id, status: "running" });
});
