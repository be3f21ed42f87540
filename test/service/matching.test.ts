import { expect, test } from "vitest";
import { countMatching, matchingPages } from "../../src/client/matching.ts";
import { serve } from "./rig.ts";

const WAITS = "inputs: { n: { type: number, default: 0 } }\ntasks: { paid: { signal: paid } }";

async function statuses({ call }, flow) {
  return (await call("GET", `/v1/runs?flow=${flow}`)).map(({ status }) => status);
}

test.each([
  ["cancel", {}],
  ["signal", { name: "paid" }],
])("%s takes only going runs that match, and never all for want of a filter", async (verb, change) => {
  const server = await serve({ order: WAITS });
  const send = (body) => server.request("POST", `/v1/runs/${verb}`, { ...change, ...body });
  const first = await server.start("order", { n: 1 });
  await server.clock.advance(5);
  const second = await server.start("order", { n: 2 });
  for (const body of [{}, { input: [] }, { before: second, limit: 5 }]) expect((await send(body)).status).toBe(400);
  expect((await send({ flow: "order", dryRun: true })).body.total).toBe(2);
  expect((await send({ input: "n=1" })).body).toEqual({ total: 1, runs: [{ id: first, refused: null }] });
  expect(await statuses(server, "order")).toEqual(["running", verb === "cancel" ? "canceled" : "succeeded"]);
  expect((await send({ flow: "order" })).body.runs).toEqual([{ id: second, refused: null }]);
});

test("a caller that is canceled with the run that it called takes no failure edge", async () => {
  const server = await serve({
    inner: "triggers: { called: { workflow: {} } }\ntasks: { work: { worker: inner } }",
    outer: "tasks: { ask: { call: inner }, mend: { worker: mend } }\nedges: [{ from: ask, on: failed, to: mend }]",
  });
  const id = await server.start("outer");
  const { attempts } = await server.call("GET", `/v1/runs/${id}`);
  await expect.poll(() => statuses(server, "inner")).toEqual(["running"]);
  const { runs } = await server.call("POST", "/v1/runs/cancel", { flow: "inner", dryRun: true });
  expect(runs).toEqual([{ id: attempts[0].child, refused: null }]);
  const send = (page) => server.call("POST", "/v1/runs/cancel", { status: "running", ...page });
  const [newest] = (await send({ limit: 1 })).runs;
  await send({ before: newest.id });
  await server.until(id);
  expect(await server.call("GET", `/v1/runs/${id}`)).toMatchObject({ status: "canceled", attempts: [{ task: "ask" }] });
  expect(await statuses(server, "inner")).toEqual(["canceled"]);
});

test("a run that starts after the count is left alone", async () => {
  const server = await serve({ order: WAITS });
  const send = (page) => server.call("POST", "/v1/runs/cancel", { flow: "order", ...page });
  await server.start("order");
  const counted = await countMatching(send);
  await server.clock.advance(5);
  await server.start("order");
  for await (const page of matchingPages(send, counted, {})) expect(page).toHaveLength(1);
  expect(await statuses(server, "order")).toEqual(["running", "canceled"]);
});
