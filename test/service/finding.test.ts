import { expect, test, vi } from "vitest";
import { PictureBuilder } from "../../src/service/runs/picture/builder.ts";
import { kindOf } from "../../src/service/runs/why/error-kinds.ts";
import { serve } from "./rig.ts";

const HOUR_MS = 3_600_000;
const FAILING = 'inputs: { why: {} }\ntasks: { stop: { fail: "${{ inputs.why }}" } }';

test.each([
  ["Got ORA-00060", "Got ORA-01555"],
  ["ORA-00060:no", "ORA-01555:no"],
  ["SQLSTATE 40001", "SQLSTATE 42P01"],
  ["ERROR 1205 (HY000)", "ERROR 1213 (HY000)"],
  ["Got SQL0911N.", "Got SQL0913N."],
  ["Got 0x80070005", "Got 0x80070002"],
  ["It exited with 1.", "It exited with 2."],
  [`${"at main ".repeat(50)}disk full`, `${"at main ".repeat(50)}no route`],
])("%s and %s are two causes", (one, other) => {
  expect(kindOf("", one)).not.toEqual(kindOf("", other));
});

test.each([
  ["ORA-00060 at 03:10:00 on db1", "ORA-00060 at 04:20:07 on db2"],
  ["No 3f2b8c1e-9d4a-4c6b-8e1f-0a1b2c3d4e5f", "No aaaaaaaa-9d4a-4c6b-8e1f-ffffffffffff"],
  ["Error: 10.0.0.1:80 took 1.5s", "Error: 10.0.0.2:443 took 20.25s"],
])("%s and %s are one cause", (one, other) => {
  expect(kindOf("", one)).toEqual(kindOf("", other));
});

test("a failure counts from when it happened, and no longer once it is retried", async () => {
  const { start, work, call, clock } = await serve({ long: "tasks: { load: { worker: load } }", quick: FAILING });
  const long = await start("long");
  await start("quick", { why: "Early" });
  await clock.advance(5 * HOUR_MS);
  const since = new Date(clock.now()).toJSON();
  await work("load", {}, "Late");
  expect(await call("GET", `/v1/failures?since=${since}`)).toMatchObject({ groups: [{ run: long, endedAt: since }] });
  expect(await call("GET", `/v1/failures?until=${since}`)).toMatchObject({ groups: [{ error: "Early" }] });
  expect(await call("GET", "/v1/failures?limit=1")).toMatchObject({ total: 2, groups: [{ run: long }] });
  expect((await call("GET", "/v1/activity?steps=2")).ended).toEqual({ failed: 1 });
  expect(await call("GET", `/v1/runs?endedSince=${since}`)).toMatchObject([{ id: long }]);
  expect(await call("GET", `/v1/runs/count?endedUntil=${since}`)).toEqual({ total: 1 });

  await call("POST", `/v1/runs/${long}/retry`);
  expect(await call("GET", `/v1/failures?since=${since}`)).toEqual({ total: 0, groups: [] });
  await work("load", {}, "Again");
  expect(await call("GET", `/v1/failures?since=${since}`)).toMatchObject({ groups: [{ error: "Again" }] });
});

test("numbers that look like codes but never repeat are one cause, and a second look reads no run", async () => {
  const { start, call, runtime } = await serve({ f: FAILING });
  const numbers = [500, 500, ...Array.from({ length: 11 }, (_, at) => 100 + at)];
  for (const number of numbers) await start("f", { why: `Got ORD-${number}` });
  const counts = async () => (await call("GET", "/v1/failures")).groups.map(({ count }) => count);
  expect(await counts()).toEqual([11, 2]);
  const read = vi.spyOn(runtime, "readRun");
  expect(await counts()).toEqual([11, 2]);
  expect(read).not.toHaveBeenCalled();
});

test("search finds name=value and a correlation id, but no secret in any case", async () => {
  const { start, call, work } = await serve({
    f: 'inputs: { n: { type: number } }\ntasks: { w: { worker: { queue: w, input: { key: "${{ secrets.key }}" } } } }\noutputs: { got: "${{ tasks.w.output }}" }',
  });
  await call("PUT", "/v1/secrets/key", { value: "Geheim-Ü-4711" });
  for (const n of [7, 70]) await start("f", { n });
  await work("w", { key: "Geheim-Ü-4711", by: "Jörg" });
  const workflowDef = { name: "ship", tasks: [{ name: "pack", taskReferenceName: "pack" }] };
  const long = "é".repeat(300);
  for (const correlationId of ["PÄCKCHEN-1", long])
    await call("POST", "/api/workflow", { name: "ship", workflowDef, correlationId });
  const count = async (text) => (await call("GET", `/v1/runs/count?text=${encodeURIComponent(text)}`)).total;
  for (const text of ["n=7", "N = 70", "by=JÖRG", "päckchen", long]) expect(await count(text), text).toBe(1);
  for (const text of ["n=", "Geheim-Ü-4711", "geheim-ü", "key=Geheim-Ü-4711"]) expect(await count(text), text).toBe(0);
});

test("a queue is served while a worker has one of its tasks, and not by one that lacks the key", async () => {
  const flows = { f: "tasks: { w: { worker: w } }" };
  const { start, call, poll, clock, why } = await serve(flows, { anonymousConductor: true });
  const workers = async () => (await call("GET", "/v1/queues"))[0].workers;
  await start("f");
  await clock.advance(1);
  const waiting = await start("f");
  expect(await workers()).toBe("none");
  await poll("w", {});
  expect(await workers()).toBe("keyless");
  const { taskId, workflowInstanceId } = await poll("w");
  expect(await workers()).toBe("polling");
  await clock.advance(HOUR_MS / 2);
  expect(await workers()).toBe("busy");
  expect((await why(waiting)).summary).toContain("whose workers have other tasks");
  await call("POST", "/api/tasks", { taskId, workflowInstanceId, status: "COMPLETED" });
  expect(await workers()).toBe("none");
});

test("the last page of a log says that it skipped, and that a task which goes on has filled it", async () => {
  const flows = { f: "tasks: { a: { run: seq 900000 >&2; sleep 600 } }" };
  const { start, call, until } = await serve(flows, { limits: { logBytes: 4_000_000 } });
  const id = await start("f");
  const last = (after = 0) => call("GET", `/v1/runs/${id}/logs?page=last&after=${after}`);
  await vi.waitUntil(async () => (await last()).full, { timeout: 20_000 });
  await call("POST", `/v1/runs/${id}/cancel`, { force: true });
  await until(id);
  const { skipped, full, more, next, entries } = await last();
  expect([skipped, full, more]).toEqual([true, undefined, false]);
  expect(entries.at(-1).n).toBe(next);
  expect(await last(next - 1)).not.toHaveProperty("skipped");
});

test("an item's value is masked before it is cut", async () => {
  const secret = `tok-${"4711x".repeat(30)}`;
  const source = `
tasks:
  get: { worker: { queue: get, input: { key: "\${{ secrets.key }}" } } }
  all: { each: { in: "\${{ tasks.get.output.list }}", tasks: { use: { worker: use } } } }`;
  const { start, call, work, needs, runtime } = await serve({ f: source });
  await call("PUT", "/v1/secrets/key", { value: secret });
  const id = await start("f");
  await work("get", { list: [`key ${secret} ${"y".repeat(100)}`] });
  const builder = await PictureBuilder.open(needs, await runtime.readRun(id, ({ run }) => run.head));
  const { rows } = await runtime.readRun(id, (live) => builder.sketch(live));
  expect(rows.at(-1).value).toBe(`key *** ${"y".repeat(72)}…`);
});
