import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/library/connection.ts";
import { connect } from "../../src/library/index.ts";
import { Lease } from "../../src/library/lease.ts";
import { Refusal } from "../../src/runtime/refusal.ts";
import { listen } from "../../src/server/server.ts";
import { BlobError } from "../../src/store/blobs/content.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";
import { clientOf, deferred, embedded, endless, notebook, remote, startTask } from "./rig.ts";

/** A server on a fake clock, where polls end only when they get a task or the server closes. */
async function onFakeClock() {
  const server = await openApp();
  const url = await listen(server.app, "127.0.0.1", 0);
  return { ...server, url, ...(await clientOf(url, server.key)) };
}

test("workers and waits outlive a restart of the server, and a result from meanwhile is delivered", async () => {
  const db = join(tempFolder(), "jobs.db");
  const { server, data, key } = await remote({ db });
  const [down, begun, finish] = [deferred(), deferred(), deferred()];
  const baton = await connect({ url: server.url, key, log: { ...notebook().log, warn: down.resolve } });
  const perform = () => {
    begun.resolve();
    return finish.promise;
  };
  await baton.work("job", perform, { concurrency: 2 });
  const waiting = baton.wait(await startTask(baton, "job"));
  await begun.promise;

  await server.close();
  expect(await down.promise).toMatch(/keep trying/);
  await expect(baton.start("job", { value: 1 })).rejects.toMatchObject({ code: "unavailable" });
  finish.resolve({ done: true });
  await embedded({ db, data, listen: { port: Number(new URL(server.url).port) } });
  expect((await waiting).attempts).toMatchObject([{ status: "succeeded", output: { done: true } }]);
  expect((await baton.wait(await startTask(baton, "job"))).status).toBe("succeeded");
  await baton.close();
});

test("a function is stopped once the server has been away for a whole lease", async () => {
  const [{ baton, close }, { perform, begun, why }] = [await onFakeClock(), endless()];
  await startTask(baton, "job", { lease: "1s" });
  await baton.work("job", perform);
  await begun;
  await close();
  expect(await why).toBe("lost");
});

test("a function is stopped at its timeout while the server is away", async () => {
  const [{ baton, close }, { perform, begun, why }] = [await onFakeClock(), endless()];
  await startTask(baton, "job", { more: "timeout: 300ms" });
  await baton.work("job", perform);
  await begun;
  await close();
  expect(await why).toBe("timeout");
});

/** A client whose requests pass a proxy, which drops the connection in place of an answer for which `drops` is true. */
async function throughProxy({ url, key }, drops = (_answer) => false) {
  const requests = [];
  const proxy = createServer(async (request, response) => {
    const { method, url: path } = request;
    const body = (await text(request)) || undefined;
    requests.push({ path, ...(body && JSON.parse(body)) });
    const headers = { authorization: `Bearer ${key.trim()}` };
    // With a connection that is kept alive, the server would not close.
    const [answer] = await once(httpRequest(url + path, { method, headers, agent: false }).end(body), "response");
    const answered = await text(answer);
    if (drops(JSON.parse(answered))) response.destroy();
    else response.writeHead(answer.statusCode).end(answered);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void proxy.close());
  await once(proxy, "listening");
  return { requests, ...(await clientOf(`http://127.0.0.1:${proxy.address().port}`, key)) };
}

test("results go along with polls, under /v1 alone, and lost answers lose no task and repeat none", async () => {
  const server = await onFakeClock();
  let answers = 0;
  const { baton, requests } = await throughProxy(server, ({ tasks }) => tasks?.length > 0 && ++answers % 2 === 0);
  const [ids, calls] = [[], []];
  for (let n = 0; n < 12; n++) ids.push(await startTask(server.baton, "job"));
  const worker = await baton.work("job", (_input, { run }) => void calls.push(run), { concurrency: 4 });
  const runs = await Promise.all(ids.map((id) => server.baton.wait(id)));
  // The clock stands still, so this ends only if the poll that carried the last results is cut short.
  await worker.stop();
  expect([calls.sort(), runs.flatMap(({ attempts }) => attempts).length]).toEqual([ids.sort(), 12]);
  expect(new Set(requests.map(({ path }) => path))).toEqual(new Set(["/v1/session", "/v1/work"]));
  const sizes = new Map(requests.slice(1).map(({ request, results }) => [request, results.length]));
  expect([...sizes.values()]).toEqual([0, 4, 4, 4]);
  await server.close();
});

test("a quick task's result goes with the next poll, also when the worker has slots to spare", async () => {
  const server = await onFakeClock();
  const { baton, requests } = await throughProxy(server);
  await baton.load({ name: "three", text: "tasks: { a: { worker: job }, b: { worker: job }, c: { worker: job } }" });
  const { id } = await server.baton.start("three");
  const worker = await baton.work("job", () => {}, { concurrency: 8 });
  await server.baton.wait(id);
  const sent = requests.filter(({ path }) => path === "/v1/work").map(({ results, count }) => [results.length, count]);
  expect(sent).toEqual([0, 1, 1, 1].map((results) => [results, 8]));
  await worker.stop();
  await server.close();
});

const NUMBERED = { name: "numbered", text: "inputs: { n: { type: integer } }\ntasks: { go: { signal: go } }" };
const pathsOf = (requests) => requests.map(({ path }) => path.split("?")[0]).filter((path) => path.includes("runs"));

test("starts that are made together share requests, and each gets its own run or its own refusal", async () => {
  const { server, key } = await remote();
  const { baton, requests } = await throughProxy({ url: server.url, key });
  await server.load(NUMBERED);
  const numbers = Array.from({ length: 40 }, (_, n) => n);
  const runs = await Promise.all(numbers.map((n) => baton.start("numbered", { n })));
  expect(runs.map(({ input }) => input.n)).toEqual(numbers);
  expect(pathsOf(requests)).toEqual(["/v1/runs/start", "/v1/runs/start"]);

  const codesOf = async (starts) => (await Promise.allSettled(starts)).map(({ reason }) => reason?.code);
  const good = () => baton.start("numbered", { n: 1 });
  const mixed = [good(), baton.start("none"), baton.start("numbered", { n: "one" }), good()];
  expect(await codesOf(mixed)).toEqual([undefined, "missing", "invalid", undefined]);
  // The server refuses this request whole.
  expect(await codesOf([good(), baton.start("numbered", { n: 1 }, { once: "" })])).toEqual([undefined, "invalid"]);
  const twice = await Promise.all([1, 2].map(() => baton.start("numbered", { n: 1 }, { once: "key" })));
  expect([twice[0].id, await server.countRuns()]).toEqual([twice[1].id, 44]);
});

test("a start's unexpected error is logged, and neither fails nor repeats the starts beside it", async () => {
  const { baton, needs, errors, close } = await onFakeClock();
  await baton.load(NUMBERED);
  const faults = { 1: new Error("A fault"), 2: new BlobError("missing", "No such file.") };
  const { start } = needs.runs;
  needs.runs.start = (launch, ...rest) =>
    faults[launch.input.n] ? Promise.reject(faults[launch.input.n]) : start.call(needs.runs, launch, ...rest);
  const codesOf = async (numbers) =>
    (await Promise.allSettled(numbers.map((n) => baton.start("numbered", { n })))).map(({ reason }) => reason?.code);
  expect(await codesOf([0, 2])).toEqual([undefined, "missing"]);
  expect(await baton.countRuns()).toBe(1);
  expect(await codesOf([0, 1])).toEqual([undefined, "unavailable"]);
  expect([await baton.countRuns(), errors.splice(0)]).toEqual([2, [faults[1]]]);
  await close();
});

test("starts whose shared answer is lost are not sent again", async () => {
  const { server, key } = await remote();
  const { baton } = await throughProxy({ url: server.url, key }, ({ starts }) => starts !== undefined);
  await server.load(NUMBERED);
  const starts = await Promise.allSettled([1, 2].map((n) => baton.start("numbered", { n })));
  expect(starts.map(({ reason }) => reason?.code)).toEqual(["unavailable", "unavailable"]);
  expect(await server.countRuns()).toBe(2);
});

test("waits that are made together share a request, and each ends with its own run, error or signal", async () => {
  const { server, key } = await remote();
  const { baton, requests } = await throughProxy({ url: server.url, key });
  await server.load(NUMBERED);
  const ids = [];
  for (const n of [0, 1, 2]) ids.push((await server.start("numbered", { n })).id);
  const giveUp = new AbortController();
  const waits = [baton.wait(ids[0]), baton.wait(ids[1]), baton.wait(ids[2], { signal: giveUp.signal })];
  await expect.poll(() => pathsOf(requests)).toEqual(["/v1/runs/ended"]);
  giveUp.abort(new Error("Enough"));
  await expect(waits[2]).rejects.toThrow("Enough");
  await server.signal(ids[1], "go");
  expect(await waits[1]).toEqual(await server.get(ids[1]));
  await server.cancel(ids[0]);
  expect(await waits[0]).toMatchObject({ id: ids[0], status: "canceled" });
  expect(pathsOf(requests)).toEqual(["/v1/runs/ended", `/v1/runs/${ids[0]}`]);

  const missing = ids[0].replace(/^.{8}/, "00000000");
  const [found, lost] = await Promise.allSettled([baton.wait(ids[1]), baton.wait(missing)]);
  expect([found.value.status, lost.reason.code]).toEqual(["succeeded", "missing"]);
});

test("shared starts and waits reach only the key's flows, and runs of any size", async () => {
  const { server, baton } = await remote();
  const text = 'inputs: { text: {} }\ntasks: { copy: { set: { text: "${{ inputs.text }}" } } }';
  await server.load({ name: "ours", text }, { name: "theirs", text });
  const { key } = await server.createKey("limited", { roles: ["operator"], flows: ["ours"] });
  const limited = (await clientOf(server.url, key)).baton;
  const texts = ["small", "large".repeat(400_000)];
  const [ours, large, theirs] = await Promise.all([
    ...texts.map((text) => baton.start("ours", { text })),
    baton.start("theirs", { text: "" }),
  ]);
  const runs = await Promise.all([limited.wait(ours.id), limited.wait(large.id)]);
  expect(runs.map(({ input }) => input.text.length)).toEqual(texts.map(({ length }) => length));
  const starts = ["ours", "theirs"].map((flow) => limited.start(flow, { text: "" }));
  const calls = await Promise.allSettled([...starts, limited.wait(ours.id), limited.wait(theirs.id)]);
  expect(calls.map(({ reason }) => reason?.code)).toEqual([undefined, "forbidden", undefined, "forbidden"]);
});

test("a line whose answer is lost is logged once", async () => {
  const server = await onFakeClock();
  let answers = 0;
  const { baton } = await throughProxy(server, (answer) => Object.keys(answer).length === 0 && ++answers === 1);
  const id = await startTask(server.baton, "job");
  const worker = await baton.work("job", (_input, { log }) => void log("once"));
  await server.baton.wait(id);
  await worker.stop();
  expect([answers > 1, await server.baton.logs(id)]).toMatchObject([true, [{ text: "once\n" }]]);
  await server.close();
});

test("a task in an answer that a stopping worker never read goes back on its queue", async () => {
  const [server, lost] = [await onFakeClock(), deferred()];
  let isLosing = true;
  const { baton } = await throughProxy(server, ({ tasks }) => {
    if (!isLosing || !tasks?.length) return false;
    isLosing = false;
    lost.resolve();
    return true;
  });
  const worker = await baton.work("job", () => expect.unreachable());
  const starting = startTask(server.baton, "job");
  await lost.promise;
  await worker.stop();
  expect((await server.baton.get(await starting)).attempts).toMatchObject([{ status: "queued", retries: 0 }]);
  await server.close();
});

test("the lease is renewed while the function runs, and its loss fires the signal", async () => {
  const [{ baton, runtime, clock, close }, { perform, begun, why }] = [await onFakeClock(), endless()];
  const id = await startTask(baton, "job", { lease: "60s" });
  async function renewed() {
    await runtime.until(id, (run) => run.attempt(1).updatedAt === clock.now());
    // By the next batch, the request that renewed it has set its timer.
    await runtime.send(id, {});
  }
  await baton.work("job", (...given) => {
    // The first renewal then shows as a later time than the claim's.
    clock.advance(1);
    return perform(...given);
  });
  await begun;
  await renewed();
  for (let third = 0; third < 10; third++) {
    clock.advance(20_000);
    await renewed();
  }
  expect((await baton.get(id)).attempts).toMatchObject([{ status: "running" }]);

  clock.advance(60_000);
  await runtime.send(id, { event: { type: "wake", attempt: 1 } });
  expect(await why).toBe("lost");
  await close();
});

test("after an outage, a renewal is answered at once, before what is left of the lease runs out", async () => {
  const [waits, taken] = [[], deferred()];
  async function ask(_at, { waitMs }) {
    waits.push(waitMs);
    if (waits.length === 1) throw new Refusal("unavailable", "Away");
    return { taken: waits.length === 2 ? null : "canceled" };
  }
  new Lease(new Connection({ ask, ...notebook() }), { attempt: "a", claim: 1, leaseMs: 600_000 }, taken.resolve);
  expect([(await taken.promise).code, waits]).toEqual(["canceled", [300_000, 0, 300_000]]);
});

test("connect refuses another service that answers with JSON", async () => {
  const other = createServer((_request, response) => response.end("{}")).listen(0, "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");
  await expect(connect({ url: `http://127.0.0.1:${other.address().port}`, key: "k" })).rejects.toThrow(
    "Baton is not at",
  );
});

test("a key reaches only what its roles and queues allow", async () => {
  const { baton, url, request, close } = await onFakeClock();
  const { key } = (await request("POST", "/v1/keys", { name: "w", roles: ["worker"], queues: ["mine"] })).body;
  const { baton: worker } = await clientOf(url, key);
  const [mine, theirs] = [await startTask(baton, "mine"), await startTask(baton, "theirs")];
  await expect(worker.work("theirs", () => {})).rejects.toMatchObject({ code: "forbidden" });
  await expect(worker.get(mine)).rejects.toMatchObject({ code: "forbidden" });

  await baton.load({ name: "nap", text: "tasks: { nap: { delay: 1h } }" });
  const hold = async ({ attempts: [{ id }] }) =>
    (await request("POST", `/v1/attempts/${id}/hold`, { claim: 1 }, { authorization: `Bearer ${key}` })).status;
  expect([await hold(await baton.get(theirs)), await hold(await baton.start("nap"))]).toEqual([403, 404]);

  const { perform, begun, why } = endless();
  await worker.work("mine", perform);
  await begun;
  await baton.cancel(mine);
  expect(await why).toBe("canceled");
  await close();
});

test("it serves the tasks of Conductor's workflows too", async () => {
  const { baton, request, close } = await onFakeClock();
  const tasks = [{ name: "double", taskReferenceName: "d", inputParameters: { n: 21 } }];
  const { text: id } = await request("POST", "/api/workflow", { name: "w", workflowDef: { name: "w", tasks } });
  await baton.work("double", ({ n }) => ({ n: n * 2 }));
  expect(await baton.wait(id)).toMatchObject({ status: "succeeded", output: { n: 42 } });
  await close();
});

test("connect refuses a wrong address or key", async () => {
  const { url, key, close } = await onFakeClock();
  await expect(connect({ url: "localhost:8080", key })).rejects.toMatchObject({ code: "invalid" });
  await expect(connect({ url, key: undefined })).rejects.toMatchObject({ code: "invalid" });
  for (const [options, message] of [
    [undefined, /{ url, key }/],
    [{ url, apiKey: key }, /no option "apiKey"/],
    [{ url, key, log: console.log }, /warn and error/],
    [{ url: `${url}/api`, key }, /not at .*no \/api/],
  ])
    await expect(connect(options)).rejects.toMatchObject({
      name: "BatonError",
      message: expect.stringMatching(message),
    });
  await expect(connect({ url, key: "wrong" })).rejects.toMatchObject({ code: "unauthorized" });
  await close();
  await expect(connect({ url, key })).rejects.toMatchObject({ code: "unavailable" });
});

test("open and connect act in the namespace that they name, and so do their workers", async () => {
  const data = tempFolder();
  const db = join(data, "baton.db");
  await expect(embedded({ db, data, namespace: "red" })).rejects.toMatchObject({ code: "missing" });
  const { baton: admin } = await embedded({ db, data });
  await admin.createNamespace("red");
  await admin.close();

  const { baton: outside, server: inside, key } = await remote({ db, data, namespace: "red" });
  await inside.load({ name: "job", text: "tasks: { pack: { worker: packing } }" });
  await expect(inside.load({ name: "cmd", text: "tasks: { a: { run: id } }" })).rejects.toThrow(/server/);
  const { id } = await inside.start("job");
  await expect(outside.get(id)).rejects.toMatchObject({ code: "missing" });
  await expect(connect({ url: inside.url, key, namespace: "green" })).rejects.toThrow('no namespace "green"');
  const red = await connect({ url: inside.url, key, namespace: "red" });
  await red.work("packing", () => ({}));
  expect((await inside.wait(id)).status).toBe("succeeded");
  await red.close();

  expect(await outside.changeNamespace("red", { allowServer: true })).toMatchObject({ allowServer: true });
  await outside.deleteNamespace("red");
  expect(await outside.namespaces()).toMatchObject([{ name: "default" }]);
  await expect(inside.start("job")).rejects.toThrow('no namespace "red"');
});
