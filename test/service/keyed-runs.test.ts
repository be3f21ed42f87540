import { expect, test, vi } from "vitest";
import { calling, keyedRunsOn, ORDER, serveOrders, signed } from "./keyed-runs.ts";

keyedRunsOn(async () => undefined);

test.each([
  [null, "north", "The key, ${{ inputs.order }}, must be made of text and numbers, but got null."],
  [[1], "north", "The key, ${{ inputs.order }}, must be made of text and numbers, but got a list."],
  [" ", "north", "The key, ${{ inputs.order }}, must not be empty."],
  ["x".repeat(201), "north", "The key, ${{ inputs.order }}, has 201 characters, and may have at most 200."],
  [1, {}, 'The label "shop", ${{ inputs.shop }}, must be made of text and numbers, but got a map.'],
])("a start is refused for a key or label that is no short text (%#)", async (order, shop, message) => {
  expect(await (await serveOrders()).order(order, shop)).toMatchObject({ status: 400, body: { message } });
});

test.each([
  ["key: ${{ inputs.ordr }}", 'Did you mean "order"'],
  ["key: ${{ secrets.token }}", "A key or label sees inputs"],
  ["key: ''", "The key must not be empty"],
  ["key: [a]", "text"],
  ["labels: { a: '${{ vars.x }}' }", "A key or label sees inputs"],
  ["labels: { a=b: c }", "no space or equals sign"],
  ["labels: { a: }", "text"],
])("a flow with %s is refused", async (line, complaint) => {
  const { request } = await serveOrders();
  const source = `inputs: { order: {} }\n${line}\ntasks: { a: { signal: go } }`;
  const { status, body } = await request("POST", "/v1/flows", { file: "bad.yaml", source });
  expect([status, body.message]).toEqual([400, expect.stringContaining(complaint)]);
});

test("a null inside a longer key refuses the start, and an empty label is left out", async () => {
  const { save, order, request } = await serveOrders();
  await save("order", ORDER.replace("key: ", "key: c-").replace("{ default: north }", "{ default: null }"));
  expect(await order(null)).toMatchObject({ status: 400, body: { message: expect.stringContaining("got null") } });
  for (const shop of [undefined, ""]) expect((await order(`n${shop}`, shop)).body.labels).toEqual({ team: "sales" });
  expect((await request("POST", "/v1/runs", '{"flow": "order", "input": {"order": 7.0}}')).body.key).toBe("c-7");
});

test("a start with once keeps the run that it was given", async () => {
  const { order, act, call } = await serveOrders();
  const { id } = (await order(1)).body;
  const start = () => call("POST", "/v1/runs", { flow: "order", input: { order: 1 }, once: "request 7" });
  expect((await start()).id).toBe(id);
  await act(id, "cancel");
  expect((await start()).id).toBe(id);
});

test("a run keeps its key and labels in a version that has others", async () => {
  const { order, act, save, ids } = await serveOrders();
  const { id } = (await order(1)).body;
  await save("order", ORDER.replace("key: ", "key: new-").replace("team: sales", "team: care"));
  expect((await act("order/1", "migrate")).status).toBe(200);
  expect(await ids("label=team=sales")).toEqual([id]);
  expect((await act("order/1", "signal", { name: "paid" })).body).toMatchObject({ id, version: 2, key: "1" });
});

test("a called run's undos fail while another has its key, and can be retried once it is free", async () => {
  const { save, start, work, act, get, until, childOf } = await serveOrders();
  const triggers = "triggers: { m: { manual: {} }, c: { workflow: {} } }";
  await save("book", `key: one\n${triggers}\ntasks: { a: { worker: book, undo: { back: { worker: unbook } } } }`);
  await save("trip", "tasks: { a: { call: book }, b: { signal: go } }");
  const trip = await start("trip");
  const child = await childOf(trip);
  await work("book");
  await until(trip, 2);
  const other = await start("book");
  await act(trip, "cancel");
  await until(trip);
  expect((await get(trip)).error).toContain(`The run ${other} has the same key`);
  expect((await get(child)).attempts).toMatchObject([{ task: "a" }]);
  await act(trip, "retry", { undo: true });
  await until(trip);
  expect(await get(trip)).toMatchObject({ status: "canceled", hasUndosLeft: true });
  await act(other, "cancel", { force: true });
  expect((await act(trip, "retry", { undo: true })).status).toBe(200);
  await work("unbook");
  await until(trip);
  expect((await get(trip)).hasUndosLeft).toBeUndefined();
  expect((await get(child)).attempts).toMatchObject([{ undo: "done" }, { task: "back", status: "succeeded" }]);
});

test("a rerun is a start like any other", async () => {
  const { order, act } = await serveOrders();
  const { id } = (await order(1)).body;
  expect((await act("order/1", "rerun")).body.id).toBe(id);
  expect((await act("order/1", "rerun", { input: { shop: "south" } })).status).toBe(409);
  expect((await act("order/1", "rerun", { input: { order: 2 } })).body).toMatchObject({ key: "2", rerunOf: id });
});

test("a schedule's time and another flow's end are skipped while their key is in use", async () => {
  const { save, start, call, clock } = await serveOrders();
  const triggers = "{ m: { manual: {} }, due: { schedule: '* * * * *' }, next: { workflow: { after: first } } }";
  await save("first", "tasks: { a: { set: { x: 1 } } }");
  await save("sync", `key: all\ntriggers: ${triggers}\ntasks: { a: { signal: go } }`);
  const run = await start("sync");
  await start("first");
  for (const trigger of ["next", "due"]) {
    const firing = async () => {
      clock.advance(10_000);
      return (await call("GET", `/v1/triggers/sync/${trigger}`)).record.at(-1);
    };
    expect(await vi.waitUntil(firing, { interval: 5, timeout: 10_000 })).toMatchObject({ outcome: "skipped", run });
  }
});

test("a firing is skipped, and a webhook's sender learns whether its event was taken", async () => {
  const { order, request, call } = await serveOrders();
  const { id } = (await order(1)).body;
  const send = (body, delivery) => request("POST", "/v1/hooks/order/hook", body, signed(body, delivery));
  expect((await send({ order: 1, shop: "north" }, "a")).body).toEqual({ run: id, repeated: true });
  expect((await send({ order: 1, shop: "south" }, "b")).status).toBe(409);
  expect((await send({ order: null, shop: "south" }, "c")).status).toBe(400);
  expect((await call("GET", "/v1/triggers/order/hook")).record).toMatchObject([
    { outcome: "failed", reason: expect.stringContaining("got null") },
    { outcome: "skipped", reason: expect.stringContaining('another value for the input "shop"') },
    { outcome: "skipped", run: id, reason: `The run ${id} has the same key and is still going.`, canFireAgain: false },
  ]);
});

test("events that meet a key in use can each be fired again, and a rerun sees the same event", async () => {
  const { order, request, call, act, get, save } = await serveOrders();
  await save("order", `${ORDER}\noutputs: { fired: "\${{ trigger }}" }`);
  await order(1);
  const send = (body) => request("POST", "/v1/hooks/order/hook", body, signed(body, body.shop));
  const answers = await Promise.all(["south", "east", "west"].map((shop) => send({ order: 1, shop })));
  expect(answers.map(({ status }) => status)).toEqual([409, 409, 409]);
  const missed = async () => (await call("GET", "/v1/triggers/order/hook")).record.filter((each) => each.canFireAgain);
  await call("POST", "/v1/triggers/order/hook/fire", { entry: (await missed())[0].entry });
  expect(await missed()).toHaveLength(3);
  for (const { entry, subject } of await missed()) {
    await act("order/1", "signal", { name: "paid" });
    await call("POST", "/v1/triggers/order/hook/fire", { entry });
    expect(await get("order/1")).toMatchObject({ status: "running", input: { shop: subject } });
  }
  expect(await missed()).toEqual([]);

  const { id, output } = (await act("order/1", "signal", { name: "paid" })).body;
  expect(output.fired).toMatchObject({ body: { order: 1 }, delivery: output.fired.body.shop });
  await act(id, "rerun", { input: { order: 2 } });
  expect((await act("order/2", "signal", { name: "paid" })).body).toMatchObject({
    trigger: "hook",
    rerunOf: id,
    output,
  });
});

test("a key that becomes secret confirms no guess, and still lets one run go", async () => {
  const { save, start, work, until, ids, call, request, path, get } = await serveOrders();
  const token = "tok-4f9a81c2d7e3";
  await save(
    "f",
    "key: ${{ inputs.k }}\ninputs: { k: {} }\ntasks: { t: { worker: vault, secret: true }, w: { signal: go } }",
  );
  const viewer = await call("POST", "/v1/keys", { name: "viewer", roles: ["viewer"] });
  const ask = () => request("GET", path(`f/${token}`), undefined, { authorization: `Bearer ${viewer.key}` });
  const id = await start("f", { k: token });
  expect([(await ask()).status, await ids(`text=f/${token}`)]).toEqual([200, [id]]);
  await work("vault", { token });
  await until(id, 2);
  expect([(await ask()).status, await ids(`text=f/${token}`)]).toEqual([404, []]);
  expect(await get(`f/${token}`)).toMatchObject({ id, key: "***" });
  expect(await start("f", { k: token })).toBe(id);
});

test("a signal that is repeated with its once reaches each run once", async () => {
  const { save, start, call, get, act } = await serveOrders();
  await save("gates", "tasks: { a: { signal: go }, b: { signal: go }, c: { signal: end } }");
  const runs = [await start("gates"), await start("gates")];
  const send = (more) => call("POST", "/v1/runs/signal", { flow: "gates", name: "go", once: "monday", ...more });
  const waits = () => Promise.all(runs.map(async (id) => (await get(id)).attempts.at(-1).task));
  await send({ limit: 1 });
  expect((await send({})).runs).toMatchObject([{ refused: null }, { refused: null }]);
  expect((await act(runs[0], "signal", { name: "go", once: "monday" })).status).toBe(200);
  expect(await waits()).toEqual(["b", "b"]);
  await send({ once: "tuesday" });
  expect(await waits()).toEqual(["c", "c"]);
});

test("a call waits for the run that has its key, and leaves it alone when canceled", async () => {
  const { order, start, act, get, until } = await serveOrders();
  const { id } = (await order(1)).body;
  const [waits, leaves] = [await start("caller", { order: 1 }), await start("caller", { order: 1 })];
  const differs = await start("caller", { order: 1, shop: "south" });
  await until(differs);
  expect((await get(differs)).error).toContain('another value for the input "shop"');
  await vi.waitUntil(async () => (await get(leaves)).attempts[0].child === id, { interval: 5 });
  expect((await act(leaves, "cancel")).body.status).toBe("canceled");
  expect((await act("order/1", "signal", { name: "paid" })).body.status).toBe("succeeded");
  await until(waits);
  expect(await get(waits)).toMatchObject({ status: "succeeded", attempts: [{ child: id }] });
});

test("a retry fails in a called run whose key another has taken, and works once that has ended", async () => {
  const { order, start, act, get, until, childOf } = await serveOrders();
  const caller = await start("caller", { order: 1 });
  const child = await childOf(caller);
  await act(child, "cancel");
  await until(caller);
  const other = (await order(1)).body.id;
  await act(caller, "retry");
  await until(caller);
  expect((await get(caller)).error).toContain(`The run ${other} has the same key`);
  await act(other, "cancel");
  await act(caller, "retry");
  await vi.waitUntil(async () => (await get(child)).status === "running", { interval: 5 });
});

test("a flow that calls itself with its own key fails, and does not wait for itself", async () => {
  const { save, start, get, until } = await serveOrders();
  await save("self", `key: one\ntriggers: { m: { manual: {} }, c: { workflow: {} } }${calling("self")}`);
  const id = await start("self", { order: 1 });
  await until(id);
  expect((await get(id)).error).toContain("It led to this call");
});

test("neither a key nor a label tells of a secret", async () => {
  const { save, start, work, get, until, ids, childOf, order } = await serveOrders();
  const token = "tok-4f9a81c2d7e3";
  const passing = (input) =>
    `labels: { said: "\${{ inputs.said }}" }\ninputs: { said: { default: nothing } }
tasks: { t: { worker: vault, secret: true }, a: { call: { flow: order, input: ${input} } } }`;
  await save("inKey", passing('{ order: "${{ tasks.t.output.token }}" }'));
  await save("inLabel", passing('{ order: 1, shop: "${{ tasks.t.output.token }}" }'));
  const inKey = await start("inKey");
  await work("vault", { token });
  await until(inKey);
  expect((await get(inKey)).error).toContain("must not hold a secret");

  const inLabel = await start("inLabel", { said: token });
  expect(await ids(`label=said=${token}`)).toEqual([inLabel]);
  await work("vault", { token });
  expect(await get(await childOf(inLabel))).toMatchObject({ labels: { shop: "***", team: "sales" }, masked: true });
  expect((await get(inLabel)).labels).toEqual({ said: "***" });
  expect([await ids(`label=said=${token}`), await ids(`label=shop=${token}`)]).toEqual([[], []]);
  expect((await order(1)).text).not.toContain(token);
});

test("each namespace has its own keys and labels, and a key's flows bound what it finds", async () => {
  const { call, request, save, order, key, path, count, get } = await serveOrders();
  const { id } = (await order(1)).body;
  await call("POST", "/v1/namespaces", { name: "red" });
  const red = { authorization: `Bearer ${key}`, "baton-namespace": "red" };
  expect((await request("GET", path("order/1"), undefined, red)).status).toBe(404);
  await save("order", ORDER.replace(/\n {2}hook.*/, ""), red);
  const own = await call("POST", "/v1/runs", { flow: "order", input: { order: 1 } }, red);
  expect(own.id).not.toBe(id);
  expect(await call("GET", "/v1/runs?label=team=sales", undefined, red)).toMatchObject([{ id: own.id }]);
  await call("POST", `${path("order/1")}/cancel`, {}, red);
  await call("DELETE", "/v1/namespaces/red");
  await vi.waitUntil(async () => (await count("run_labels")) === 3);
  expect((await get("order/1")).status).toBe("running");
  expect(await call("GET", "/v1/audit?run=order/1")).toMatchObject([{ run: id }]);

  const narrow = await call("POST", "/v1/keys", { name: "narrow", roles: ["viewer"], flows: ["caller"] });
  const ask = (url) => request("GET", url, undefined, { authorization: `Bearer ${narrow.key}` });
  expect([(await ask(path("order/1"))).status, (await ask(path("order/2"))).status]).toEqual([403, 403]);
  expect((await ask("/v1/runs?label=team=sales")).body).toEqual([]);
});
