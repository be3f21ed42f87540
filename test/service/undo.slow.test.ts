import { expect, test, vi } from "vitest";
import { openTeams } from "../namespaces/teams.ts";
import { baton } from "../support/cli.ts";
import { FakeClock } from "../support/clock.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { serve } from "./rig.ts";

const step = (name, undo = `{ worker: un_${name} }`) => `${name}: { worker: ${name}, undo: { un_${name}: ${undo} } }`;
const flow = (...tasks) => `tasks: { ${tasks.join(", ")} }`;
const called = (...tasks) => `triggers: { up: { workflow: {} } }\n${flow(...tasks)}`;
const LAST = "last: { worker: last }";

async function open(flows, options?) {
  const server = await serve(flows, options);
  const post = (id, action, body = {}) => server.request("POST", `/v1/runs/${id}/${action}`, body);
  const get = (id) => server.call("GET", `/v1/runs/${id}`);
  const ended = (id) => server.until(id).then(() => get(id));
  const apply = (source) => server.call("POST", "/v1/flows", { file: "job.yaml", source });
  return { ...server, post, get, ended, apply };
}

test("a dry run lists what a cancel would undo, also in called runs, and a forced one leaves it to a retry", async () => {
  const { start, work, poll, until, post, get, ended, why } = await open({
    child: called(step("b")),
    job: flow(step("a", "{ approval: Done? }"), "k: { call: child }", step("c")),
  });
  const id = await start("job");
  await work("a");
  await work("b");
  await until(id, 3);
  await poll("c");
  const before = await get(id);
  const planned = async (action, body) =>
    (await post(id, action, { ...body, dryRun: true })).body.undoes?.map(({ task, by }) => `${task}:${by}`);
  expect(await planned("cancel")).toEqual(["c:un_c", "b:un_b", "a:un_a"]);
  expect(await planned("cancel", { force: true })).toBeUndefined();
  expect(await get(id)).toEqual(before);

  await post(id, "cancel", { force: true });
  expect(await ended(id)).toMatchObject({ hasUndosLeft: true, attempts: Array(3).fill({ undo: "skipped" }) });
  for (const body of [{}, { keep: true }, { from: "a" }]) expect((await post(id, "retry", body)).status).toBe(409);
  expect((await post(id, "retry", { undo: true, from: "a" })).status).toBe(400);
  expect(await planned("retry", { undo: true })).toEqual(["c:un_c", "b:un_b", "a:un_a"]);
  await post(id, "retry", { undo: true });
  expect((await why(id)).summary).toMatch(/once its undos are done: "un_c" \(undoing "c"\)/);
  await work("un_c");
  await work("un_b");
  await until(id, 6);
  await post(id, "approve");
  expect(await ended(id)).toMatchObject({ status: "canceled", error: "Canceled by admin" });
  expect((await why(id)).summary).toContain('It has undone "c", "k", "a".');
  expect((await post(id, "retry", { undo: true })).status).toBe(409);
  expect((await post(id, "retry")).body.attempts.at(-1)).toMatchObject({ task: "a", status: "queued" });
});

test("a broken undo is fixed by the latest version", async () => {
  const broken = '{ worker: { queue: un_a, input: { n: "${{ tasks.a.output.no.such }}" } } }';
  const { start, work, post, ended, apply, why } = await open({ job: flow(step("a", broken), LAST) });
  const id = await start("job");
  await work("a");
  await work("last", {}, "no stock");
  expect((await ended(id)).error).toMatch(/^no stock; The undo "un_a" of "a" failed/);
  expect((await why(id)).summary).toMatch(/^job failed at "last": no stock\. The undo .* --undo"\.$/);
  await apply(flow(step("a"), LAST));
  await post(id, "retry", { undo: true, latest: true });
  await work("un_a");
  expect((await ended(id)).error).toBe("no stock");
});

test("a retry with the latest version owes the undos that earlier successes have gained", async () => {
  const { start, work, post, ended, apply } = await open({ job: flow("a: { worker: a }", LAST) });
  const id = await start("job");
  await work("a");
  await work("last", {}, "no stock");
  await ended(id);
  await apply(flow(step("a"), LAST));
  await post(id, "retry", { latest: true });
  await work("last", {}, "no stock");
  await work("un_a");
  expect(await ended(id)).toMatchObject({ error: "no stock", attempts: [{ undo: "done" }, {}, {}, {}] });
});

test("a task that a person has completed after the run failed is not run again, and is undone by the next failure", async () => {
  const { start, work, post, ended } = await open({
    job: flow(step("a"), `e: { each: { in: [1], ${flow(step("b"))} } }`, LAST),
  });
  const id = await start("job");
  await work("a");
  await work("b", {}, "down");
  await work("un_a");
  await ended(id);
  expect((await post(id, "resolve", { task: "b", item: 0, as: "completed", reason: "By phone" })).status).toBe(200);
  await post(id, "retry");
  await work("a");
  await work("last", {}, "no stock");
  await work("un_b");
  await work("un_a");
  const { attempts } = await ended(id);
  expect(attempts.map(({ task, kept }) => `${task}${kept ? ":kept" : ""}`).join(" ")).toBe(
    "a e b un_a a e b:kept last un_b un_a",
  );
});

test("the undos of a called run that has been erased say so, and can be settled by hand", async () => {
  const { start, work, post, ended } = await open({
    child: called(step("a")),
    job: flow("k: { call: child }", LAST),
  });
  const id = await start("job");
  await work("a");
  await work("last", {}, "no stock");
  await work("un_a", {}, "down");
  await post((await ended(id)).attempts[0].child, "erase");
  await post(id, "retry", { undo: true });
  expect((await ended(id)).error).toMatch(/^no stock; The undo of "k" failed: The run \S+ has been removed/);
  await post(id, "resolve", { task: "called run", as: "completed", reason: "By hand" });
  expect((await ended(id)).error).toBe("no stock");
});

test("a failed call after an undone task goes on in its run, which then answers the new attempt", async () => {
  const { start, work, post, ended } = await open({
    job: flow(step("a"), "k: { call: child }"),
    child: called("mail: { worker: mail }", LAST),
  });
  const id = await start("job");
  await work("a");
  await work("mail");
  await work("last", {}, "no stock");
  await work("un_a");
  const { child } = (await ended(id)).attempts[1];
  await post(id, "retry");
  await work("a");
  await work("last");
  const { status, attempts } = await ended(id);
  expect([status, attempts.at(-1).child]).toEqual(["succeeded", child]);
});

describeStores((store) => {
  test("retention keeps called runs for as long as a caller may undo them", async () => {
    const clock = new FakeClock();
    const { start, work, until, ended, call, runtime } = await open(
      {
        leaf: `retention: 1s\n${called(step("a"))}`,
        child: `retention: 1s\n${called("k: { call: leaf }")}`,
        job: flow("k: { call: child }", LAST),
        brief: `retention: 1s\n${flow("s: { set: {} }")}`,
      },
      { clock, db: store === "SQLite" ? undefined : await newDatabase(store) },
    );
    const flowsLeft = (...names) =>
      vi.waitFor(async () => {
        clock.advance(60_000);
        await runtime.eraser.round();
        expect((await call("GET", "/v1/runs")).map(({ flow }) => flow).sort()).toEqual(names);
      }, 10_000);
    const id = await start("job");
    await work("a");
    await until(id, 2);
    await start("brief");
    await flowsLeft("child", "job", "leaf");
    await work("last", {}, "no stock");
    await work("un_a");
    expect((await ended(id)).error).toBe("no stock");
    await flowsLeft("job");

    const other = await start("job");
    await work("a");
    await work("last");
    await ended(other);
    await flowsLeft("job", "job");
  });
});

test("a call to another namespace is undone there, and its secrets stay there", async () => {
  const { red, blue } = await openTeams();
  await blue("PUT", "/v1/secrets/pin", { value: "blue-pin-value" });
  await blue.apply(
    "work",
    `triggers: { up: { workflow: { from: [red] } } }
tasks: { a: { set: {}, undo: { un_a: { script: "throw new Error('bad ' + secrets.pin)" } } } }`,
  );
  await red.apply("job", flow("k: { call: blue/work }", "last: { fail: no stock }"));
  const { error } = await red.run("job");
  expect(error).toMatch(/^no stock; The undo "un_a" of "a" failed: .*bad .*\(in the run that "k" called\)$/s);
  expect(error).not.toContain("blue-pin-value");
  expect((await blue("GET", "/v1/runs")).body).toMatchObject([{ status: "canceled", hasUndosLeft: true }]);
});

test("baton run tells each attempt's end once, and a large each's undos by their counts", async () => {
  const item = "a: { set: {}, undo: { un_a: { set: {} } } }";
  const cwd = tempFolder({
    "job.yaml": flow(
      "first: { set: {}, undo: { back: { set: {} } } }",
      `e: { each: { in: [${Array(30).fill(0)}], ${flow(item)} } }`,
      "last: { fail: no stock }",
    ),
  });
  const { stdout, stderr } = await baton(["run", "job.yaml"], { cwd });
  expect(`${stdout}${stderr}`.match(/^\S+(?= succeeded)/gm)).toEqual(["first", "e", "back"]);
});
