import { createHmac } from "node:crypto";
import { expect, test, vi } from "vitest";
import { serve } from "./rig.ts";

const ORDER = `
inputs: { order: {}, shop: { default: north } }
key: \${{ inputs.order }}
labels: { shop: "\${{ inputs.shop }}", team: sales }
triggers:
  manual: { manual: {} }
  called: { workflow: { from: [red] } }
  hook: { webhook: { secret: hook }, input: { order: "\${{ trigger.body.order }}", shop: "\${{ trigger.body.shop }}" } }
tasks: { pay: { signal: paid } }`;
const calling = (flow) => `
inputs: { order: {}, shop: { default: north } }
tasks: { a: { call: { flow: ${flow}, input: { order: "\${{ inputs.order }}", shop: "\${{ inputs.shop }}" } } } }`;

export async function serveOrders(db?: string, more = {}) {
  const app = await serve({}, { db, hasScheduler: true, ...more });
  await app.call("PUT", "/v1/secrets/hook", { value: "the hook's secret" });
  const save = (name, source, headers?) => app.call("POST", "/v1/flows", { file: `${name}.yaml`, source }, headers);
  await save("order", ORDER);
  await save("caller", calling("order"));
  const path = (run) => `/v1/runs/${encodeURIComponent(run)}`;
  const get = (run) => app.call("GET", path(run));
  return {
    ...app,
    save,
    path,
    get,
    order: (order, shop?) => app.request("POST", "/v1/runs", { flow: "order", input: { order, shop } }),
    act: (run, action, body = {}) => app.request("POST", `${path(run)}/${action}`, body),
    ids: async (query) => (await app.call("GET", `/v1/runs?${query}`)).map(({ id }) => id),
    childOf: (id) => vi.waitUntil(async () => (await get(id)).attempts.at(-1)?.child, { interval: 5 }),
    count: async (table) => (await app.needs.store.sql.query(`SELECT * FROM ${table}`)).length,
  };
}

/** What must hold on every database. */
export function keyedRunsOn(newStore: () => Promise<string | undefined>) {
  test("one run goes with a key, and FLOW/KEY names it", async () => {
    const { order, act, get, ids } = await serveOrders(await newStore());
    const [first, ...again] = await Promise.all([order(1042), order(1042), order(1042)]);
    const { id } = first.body;
    expect(first.body).toMatchObject({ key: "1042", labels: { shop: "north", team: "sales" } });
    expect(again.map(({ body }) => body.id)).toEqual([id, id]);
    expect(await order(1042, "south")).toMatchObject({
      status: 409,
      body: { message: `The run ${id} has the same key and is still going, with another value for the input "shop".` },
    });
    expect((await order("1042")).status).toBe(409);
    expect((await act("order/1042", "signal", { name: "paid" })).body).toMatchObject({ id, status: "succeeded" });
    // The clock stands still, so the order of their ids is left to chance.
    for (let round = 0; round < 4; round++) {
      const next = (await order(1042, "south")).body.id;
      await act("order/1042", "cancel");
      expect(await get("order/1042")).toMatchObject({ id: next, status: "canceled" });
    }
    expect(await ids("text=order/1042")).toHaveLength(5);
  });

  test("an older run is retried only while no other has its key", async () => {
    const { order, act, get, clock } = await serveOrders(await newStore());
    const older = (await order(1)).body.id;
    await act(older, "cancel");
    clock.advance(10);
    const newer = (await order(1, "south")).body.id;
    const refusal = { status: 409, body: { message: expect.stringContaining(newer) } };
    expect(await act(older, "retry", { dryRun: true })).toMatchObject(refusal);
    expect(await act(older, "retry")).toMatchObject(refusal);
    await act(newer, "cancel");
    expect((await act(older, "retry")).body.status).toBe("running");
    expect([(await get("order/1")).id, (await order(1)).body.id]).toEqual([older, older]);
    await act(older, "cancel");
    expect((await get("order/1")).id).toBe(newer);
    const both = await Promise.all([act(older, "retry"), act(newer, "retry")]);
    expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
  });

  test("keys and labels compare exactly, whatever they hold", async () => {
    const { order, get, ids, request, path } = await serveOrders(await newStore());
    const texts = ["a", "A", "a ", "á", "a\u0301", "a/b/logs", "..", "50%_?#=&+", "a\0", "注".repeat(200), "😀"];
    const started = await Promise.all(texts.map(async (text) => (await order(text, text)).body.id));
    for (const [at, text] of texts.entries()) {
      expect(await get(`order/${text}`)).toMatchObject({ id: started[at], key: text });
      expect(await ids(`label=${encodeURIComponent(`shop=${text}`)}`)).toEqual([started[at]]);
    }
    for (const number of ["9007199254740993", "9007199254740992"])
      await request("POST", "/v1/runs", `{"flow": "order", "input": {"order": ${number}}}`);
    expect((await get("order/9007199254740993")).key).toBe("9007199254740993");
    expect(await request("GET", path("order/b"))).toMatchObject({
      status: 404,
      body: { message: 'There is no run of "order" with the key "b".' },
    });
  });

  test("labels narrow lists, counts and changes, be they rare or common", async () => {
    const { order, act, ids, call } = await serveOrders(await newStore());
    const shopOf = (n) => (n < 3 ? "south" : "north");
    const all = await Promise.all(Array.from({ length: 210 }, async (_, n) => (await order(n, shopOf(n))).body.id));
    const newest = (some) => some.toSorted().reverse();
    for (const id of all.slice(2, 5)) await act(id, "cancel");
    expect(await ids("label=team=sales&label=shop=south")).toEqual(newest(all.slice(0, 3)));
    expect(await ids("label=shop=north&label=shop=south")).toEqual([]);
    expect(await ids("label=shop=north&status=canceled")).toEqual(newest(all.slice(3, 5)));
    expect(await ids(`label=team=sales&flow=order&limit=2&before=${newest(all)[9]}`)).toEqual(
      newest(all).slice(10, 12),
    );
    expect(await call("GET", "/v1/runs/count?label=shop=north")).toEqual({ total: 207 });
    expect(await call("POST", "/v1/runs/retry", { label: ["shop=south"], status: "canceled" })).toMatchObject({
      total: 1,
      runs: [{ id: all[2], refused: null }],
    });
  });

  test("a label named trigger is not taken for the run's trigger", async () => {
    const { save, order, act, ids } = await serveOrders(await newStore());
    const { id } = (await order(1)).body;
    await save("order", ORDER.replace("team: sales", "trigger: hook"));
    await act(id, "migrate");
    await order(2);
    expect(await ids("trigger=hook")).toEqual([]);
    expect(await ids("trigger=manual")).toHaveLength(2);
  });

  test("erasure and retention leave no row, and an older run is then the newest", async () => {
    const { order, act, get, clock, count } = await serveOrders(await newStore(), { retentionMs: 60_000 });
    const older = (await order(1)).body.id;
    await act(older, "cancel");
    await order(1);
    await act("order/1", "cancel");
    await act("order/1", "erase");
    expect([(await get("order/1")).id, await count("run_labels")]).toEqual([older, 3]);
    await vi.waitUntil(async () => {
      clock.advance(60_000);
      return (await count("runs")) === 0;
    }, 10_000);
    expect([await count("run_labels"), await count("limits WHERE name LIKE 'key:%'")]).toEqual([0, 0]);
  });
}

export function signed(body, delivery) {
  const signature = createHmac("sha256", "the hook's secret").update(JSON.stringify(body)).digest("hex");
  return { "x-hub-signature-256": `sha256=${signature}`, "x-delivery-id": delivery };
}

export { calling, ORDER };
