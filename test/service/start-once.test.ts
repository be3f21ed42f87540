import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";

const flow = (size) => `
inputs: { order: {}, size: { default: ${size} }, at: {} }
triggers: { one: { manual: {}, input: &now { at: "\${{ run.time }}" } }, two: { manual: {}, input: *now } }
tasks: { wait: { signal: go } }`;

async function serve() {
  const { request, clock } = await openApp();
  const save = (size) => request("POST", "/v1/flows", { file: "job.yaml", source: flow(size) });
  await save(1);
  const start = (more) => request("POST", "/v1/runs", { flow: "job", trigger: "one", once: "k", ...more });
  return { request, clock, save, start };
}

test("the same request gives the first run, also later and after a default has changed", async () => {
  const { clock, save, start } = await serve();
  const first = await start({ input: { order: { a: 1, b: 2 } } });
  await clock.advance(5000);
  await save(2);
  const again = await start({ textInput: { order: '{"b": 2, "a": 1}' } });
  expect([first.status, again.body.id]).toEqual([201, first.body.id]);
});

test.each([
  [{ input: { order: 2, size: 5 } }, 'another value for the input "order"'],
  [{ input: { order: 1 } }, 'another value for the input "size"'],
  [{ input: { order: 1, size: 5, at: "then" } }, 'another value for the input "at"'],
  [{ input: { order: 1, size: 5 }, trigger: "two" }, 'the trigger "one"'],
])("another request with the key is refused, even at the same moment (%#)", async (other, difference) => {
  const { request, start } = await serve();
  const [first, second] = await Promise.all([start({ input: { order: 1, size: 5 } }), start(other)]);
  const message = `The run ${first.body.id} already has the key "k", and was started with ${difference}.`;
  expect(second).toMatchObject({ status: 409, body: { message } });
  expect((await request("GET", "/v1/runs")).body).toHaveLength(1);
});

test("a Conductor definition starts by the same route, and by the same rule", async () => {
  const { request, start } = await serve();
  const tasks = [{ name: "wait", taskReferenceName: "wait", type: "WAIT" }];
  await request("PUT", "/api/metadata/workflow", [{ name: "ship", ownerEmail: "a@example.com", tasks }]);
  const ship = (more) => start({ flow: "ship", trigger: undefined, ...more });
  const first = await ship({ textInput: { order: "7" } });
  expect(first).toMatchObject({ status: 201, body: { flow: "ship", input: { order: 7 } } });
  expect((await ship({ input: { order: 7 } })).body.id).toBe(first.body.id);
  expect((await ship({ input: { order: 8 } })).status).toBe(409);
  expect((await request("POST", "/api/workflow", { name: "ship", idempotencyKey: "k" })).text).toBe(first.body.id);
});
