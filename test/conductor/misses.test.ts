import { expect, test } from "vitest";
import { openConductor, simple } from "./api.ts";
import { loop, system } from "./shapes.ts";

const UNKNOWN = "00000000-0000-7000-8000-000000000000";

test("a call that names what does not exist gets 404, and changes nothing", async () => {
  const api = await openConductor({ hasScheduler: true });
  const id = await api.run(["a", "b", "c"]);
  await api.work("a");
  const calls = [
    `POST /tasks/${id}/nope/COMPLETED`,
    `POST /tasks/${id}/c/COMPLETED`,
    `POST /tasks/${id}/a/FAILED`,
    `POST /tasks/${id}/COMPLETED/signal`,
    `POST /tasks/${UNKNOWN}/log`,
    `GET /tasks/${UNKNOWN}/log`,
    `POST /admin/sweep/requeue/${UNKNOWN}`,
    "GET /environment/NOPE",
    "DELETE /scheduler/schedules/nope",
  ];
  for (const call of calls) expect((await api.send(...call.split(" "))).status, call).toBe(404);
  expect((await api.send("POST", `/tasks/${id}/a/COMPLETED`)).status).toBe(200);
  expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
});

test("a filter over 20,000 items and 2,000 ids gives its value", async () => {
  const api = await openConductor();
  const items = Array.from({ length: 20_000 }, (_, id) => ({ id }));
  const ids = Array.from({ length: 2000 }, (_, index) => index * 10);
  const inputParameters = { kept: "${workflow.input.items[?(@.id in $.workflow.input.ids)].id}" };
  await api.run([simple("a", { inputParameters })], { input: { items, ids } });
  expect((await api.poll("a")).inputData).toEqual({ kept: ids });
});

const COSTLY = `\${workflow.input.list${"[0,0]".repeat(30)}}`;
const input = { list: JSON.parse(`${"[".repeat(40)}${"]".repeat(40)}`) };

test.each([
  ["a task's input", [simple("a", { inputParameters: { n: COSTLY } })], {}],
  ["a loop's list", [{ ...loop("l", 1, [simple("a")]), items: COSTLY }], {}],
  ["the run's output", [system("NOOP", "a")], { outputParameters: { n: COSTLY } }],
])("a path that reaches a limit in %s fails the run with its name", async (_, tasks, fields) => {
  const api = await openConductor({ limits: { payloadBytes: 100_000 } });
  expect(await api.workflow(await api.run(tasks, { input, ...fields }))).toMatchObject({
    status: "FAILED",
    reasonForIncompletion: "The work of ${...} is over the limit payload-bytes=100000",
  });
});

test("a rateLimitKey that reaches a limit refuses the start", async () => {
  const api = await openConductor({ limits: { payloadBytes: 100_000 } });
  await api.define(["a"], { rateLimitConfig: { rateLimitKey: COSTLY, concurrentExecLimit: 1 } });
  const { status, body } = await api.send("POST", "/workflow", { name: "w", input });
  expect([status, body.message]).toEqual([400, expect.stringContaining("payload-bytes=100000")]);
});

test.each([
  ["a OR ".repeat(32).concat("b"), "at most 32 terms"],
  [`${"(".repeat(40)}a${")".repeat(40)}`, "more than 32 deep"],
])("free text past a bound is refused, and not taken for one phrase: %#", async (freeText, cause) => {
  const reply = await (await openConductor()).send("GET", `/workflow/search?${new URLSearchParams({ freeText })}`);
  expect([reply.status, reply.body.message]).toEqual([400, expect.stringContaining(cause)]);
});
