import { getEventListeners } from "node:events";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text as textOf } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { runId } from "../../src/engine/ids.ts";
import { type Baton, BatonError, FinalError, InvalidFlowError } from "../../src/library/index.ts";
import { deferToSuiteEnd } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { deferred, embedded, endless, remote, startTask } from "./rig.ts";

const NAP = "tasks: { nap: { delay: 1h } }";
const statuses = (run) => run.attempts.map(({ status }) => status);
const logOf = async (baton, id) => (await baton.logs(id)).map(({ text }) => text).join("");

describe.each(Object.entries({ embedded, remote }))("%s", (_name, rig) => {
  const defer = deferToSuiteEnd();
  let baton: Baton;
  let notes: unknown[];
  beforeAll(async () => {
    ({ baton, notes } = await rig({}, defer));
  });
  afterAll(() => expect(notes).toEqual([]));

  async function runTask(name, perform, options?) {
    await baton.work(name, perform);
    return baton.wait(await startTask(baton, name, options));
  }

  test("passes an upload to a worker, which reads it and hands back a file for a command", async () => {
    const text = `
inputs: { file: {} }
tasks:
  shout: { worker: { queue: shout, input: { file: "\${{ inputs.file }}" } } }
  twice: { run: cat in in > out, input_files: { in: "\${{ tasks.shout.output }}" }, output_files: out }`;
    await baton.load({ name: "shouting", text });
    await baton.work("shout", async ({ file }, task) =>
      baton.upload("loud", (await textOf(baton.download(task.id, file))).toUpperCase()),
    );
    const { id } = await baton.start("shouting", { file: await baton.upload("quiet", Readable.from(["h", "i"])) });
    expect(await baton.wait(id)).toMatchObject({ error: null });
    const [file] = await baton.files(id);
    expect([file.task, file.path, await textOf(baton.download(id, file))]).toEqual(["twice", "out", "HIHI"]);
    const unknown = baton.download(id, { ...file, sha256: "0".repeat(64) });
    await expect(textOf(unknown)).rejects.toMatchObject({ name: "BatonError", code: "missing" });
  });

  test("loads files, folders and text, and keeps the version of what is unchanged", async () => {
    const folder = tempFolder({ "all/a.yaml": `\uFEFF${NAP}\r\n`, "all/a.test.yaml": "cases: []", "b.YML": NAP });
    const sources = [join(folder, "all"), pathToFileURL(join(folder, "b.YML"))];
    expect(await baton.load(...sources, { name: "c", text: NAP })).toEqual(
      ["a", "b", "c"].map((name) => ({ name, version: 1, changed: true })),
    );
    expect(await baton.load(sources[0], { name: "c", text: `${NAP} # new` })).toEqual([
      { name: "a", version: 1, changed: false },
      { name: "c", version: 2, changed: true },
    ]);
  });

  test("deletes a flow and restores a version, unless another has come since", async () => {
    for (const text of [NAP, `${NAP} # new`]) await baton.load({ name: "old", text });
    await expect(baton.delete("old", { version: 1 })).rejects.toMatchObject({ code: "conflict" });
    await baton.delete("old");
    await expect(baton.start("old")).rejects.toMatchObject({ code: "missing" });
    await expect(baton.restore("old", 1, { replaces: 2 })).rejects.toMatchObject({ code: "conflict" });
    expect(await baton.restore("old", 1)).toEqual({ name: "old", version: 3, changed: true });
  });

  test("mistakes in flows come with their places, and nothing is saved", async () => {
    const file = join(tempFolder({ "bad.yaml": "tasks:\n  a: { delay: 5 }" }), "bad.yaml");
    const sources = [{ name: "good", text: NAP }, file, { name: "worse", text: "taks: {}" }];
    const error = await baton.load(...sources).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InvalidFlowError);
    expect(error.problems[0]).toMatchObject({ file, line: 2, column: 15 });
    expect(error.problems.at(-1)).toMatchObject({ file: "worse.yaml", line: 1, column: 1 });
    await expect(baton.start("good")).rejects.toMatchObject({ code: "missing" });
  });

  test("a wrong call gets a BatonError that names the cause", async () => {
    await baton.load({ name: "asks", text: `triggers: { go: { manual: { confirm: true } } }\n${NAP}` });
    const napping = await baton.start("asks", {}, { confirmed: true });
    const circle = { next: [] };
    circle.next.push(circle);
    for (const [call, code, message] of [
      [() => baton.load(join(tempFolder(), "none.yaml")), "invalid", /Cannot read .*none.yaml/],
      [() => baton.load(tempFolder()), "missing", /no flow's/],
      [() => baton.load(NAP), "invalid", /{ name, text }/],
      [() => baton.load(["a.yaml"]), "invalid", /one path or one flow/],
      [() => baton.load({ name: "billing/asks", text: NAP }), "invalid", /no slash/],
      [() => baton.load(new URL("data:,tasks")), "invalid", /file: URL/],
      [() => baton.start("aks"), "missing", /"asks"/],
      [() => baton.start("asks"), "conflict", /confirmed/],
      [() => baton.start("asks", { x: 1 }), "invalid", /Unknown input "x"/],
      [() => baton.start("asks", {}, { onec: "k" }), "invalid", /onec/],
      [() => baton.start("asks", { x: [1, Number.NaN] }), "invalid", /input.x\[1\] is NaN/],
      [() => baton.start("asks", { x: new Map() }), "invalid", /input.x is of the type Map/],
      [() => baton.start("asks", circle), "invalid", /input.next\[0\] is circular/],
      [() => baton.get("../flows"), "missing", /not a run's id/],
      [() => baton.wait(runId(0, "0".repeat(12))), "missing", /no run "0000/],
      [() => baton.cancel(napping.id.slice(-8)), "missing", /not a run's id/],
      [() => baton.wait(napping), "invalid", /^Give a run's id, as in run.id.$/],
      [() => baton.work("q", () => {}, { concurrency: 0 }), "invalid", /concurrency/],
      [() => baton.work(() => {}), "invalid", /queue's name/],
      [() => baton.close({ drainMs: -1 }), "invalid", /drainMs/],
    ]) {
      const error = await call().catch((thrown) => thrown);
      expect(error, String(call)).toBeInstanceOf(BatonError);
      expect([error.code, error.message]).toEqual([code, expect.stringMatching(message)]);
    }
    expect(await baton.get(napping.id)).toMatchObject({ trigger: "go", status: "running" });
  });

  test("starts once for a key, signals, gets and cancels", async () => {
    const text = "tasks: { paid: { signal: paid }, nap: { delay: 1h } }";
    await baton.load({ name: "order", text });
    const { id } = await baton.start("order", undefined, { once: "k" });
    expect((await baton.start("order", {}, { once: "k" })).id).toBe(id);
    await baton.signal(id, "paid", { cents: 5 });
    expect((await baton.get(id)).attempts[0]).toMatchObject({
      task: "paid",
      status: "succeeded",
      output: { cents: 5 },
    });
    const waiting = baton.wait(id);
    await baton.cancel(id, { reason: "Not wanted" });
    expect(await waiting).toMatchObject({ id, flow: "order", status: "canceled", error: "Not wanted" });
    await expect(baton.signal(id, "paid")).rejects.toMatchObject({ code: "conflict" });
  });

  test("a signal ends a wait with its reason, and leaves the run going", async () => {
    const [id, caller, reason] = [await startTask(baton, "unserved"), new AbortController(), new Error("Enough")];
    const waiting = baton.wait(id, { signal: caller.signal });
    await baton.get(id);
    caller.abort(reason);
    await expect(waiting).rejects.toBe(reason);
    await expect(baton.wait(id, { signal: caller.signal })).rejects.toBe(reason);
    expect([(await baton.get(id)).status, getEventListeners(caller.signal, "abort")]).toEqual(["running", []]);
  });

  test("a function gets its task, and its lines are stored in order before the run ends", async () => {
    const lines = Array.from({ length: 2000 }, (_, n) => `${n} ${"é".repeat(50)}`);
    const run = await runTask("lines", (_input, { log, signal, ...task }) => {
      lines.forEach(log);
      return task;
    });
    expect(run.output.of).toEqual({ id: run.attempts[0].id, name: "only", run: run.id, flow: "lines", retries: 0 });
    expect(await logOf(baton, run.id)).toBe(`${lines.join("\n")}\n`);
  });

  test("a queue's name stays text", async () => {
    await baton.load({ name: "odd", text: 'tasks: { a: { worker: "a/b?c=%2F #é" } }' });
    await baton.work("a/b?c=%2F #é", () => {});
    expect((await baton.wait((await baton.start("odd")).id)).attempts).toMatchObject([{ status: "succeeded" }]);
  });

  test("numbers keep their digits and can be reckoned with", async () => {
    const value = { id: 2n ** 63n - 1n, low: -(2n ** 53n), small: 5n, huge: 1e20, at: new Date(0), ["__proto__"]: 1 };
    const run = await runTask("numbers", ({ value }) => ({ ...value, id: value.id - 1n }), { value });
    const { of } = run.output;
    expect(Object.entries(of)).toEqual(
      Object.entries({ ...value, id: 9223372036854775806n, small: 5, at: "1970-01-01T00:00:00.000Z" }),
    );
    await baton.load({ name: "float", text: "tasks: { a: { worker: { queue: float, input: { price: 1.0 } } } }" });
    await baton.work("float", ({ price }) => ({ sum: price + 1 }));
    expect((await baton.wait((await baton.start("float")).id)).attempts[0].output).toEqual({ sum: 2 });
  });

  test("a throw fails the attempt and logs its causes, and a FinalError ends the tries", async () => {
    const cause = Object.assign(new Error("Reset"), { request: "Bearer hidden" });
    const thrown = [
      new Error("Down", { cause }),
      new AggregateError([new Error("No v6"), new Error("No v4")]),
      "Just text",
      new FinalError("No such card"),
    ];
    const run = await runTask("throws", (_input, { retries }) => Promise.reject(thrown[retries]), {
      more: "retry: { attempts: 9 }",
    });
    expect([run.status, run.attempts.map(({ error }) => error)]).toEqual([
      "failed",
      ["Down", "No v6; No v4", "Just text", "No such card"],
    ]);
    const log = await logOf(baton, run.id);
    expect(log).toMatch(/^Error: Down\n +at .*calls.ts.*\nCaused by: Error: Reset.*Caused by: Error: No v4/s);
    expect(log).not.toContain("hidden");
  });

  test.each([
    ["scalar", () => 5, /must return an object/],
    ["infinite", () => ({ ratio: 1 / 0 }), /ratio is Infinity/],
    ["large", () => ({ text: "x".repeat(11_000_000) }), /payload-bytes/],
  ])("an output that is %s fails the task, with no other try", async (name, perform, message) => {
    const run = await runTask(name, perform, { more: "retry: { attempts: 3 }" });
    expect(run.attempts).toMatchObject([{ status: "failed", error: expect.stringMatching(message) }]);
  });

  test("it has as many tasks at once as its concurrency, and no more", async () => {
    const ids = [];
    for (let n = 0; n < 14; n++) ids.push(await startTask(baton, "many"));
    const [full, go] = [deferred(), deferred()];
    let begun = 0;
    const perform = async () => {
      if (++begun === 12) full.resolve();
      await go.promise;
    };
    await baton.work("many", perform, { concurrency: 12 });
    await full.promise;
    const runs = await Promise.all(ids.map((id) => baton.get(id)));
    expect(runs.flatMap(statuses).filter((status) => status === "queued")).toHaveLength(2);
    go.resolve();
    expect((await Promise.all(ids.map((id) => baton.wait(id)))).flatMap(statuses)).toEqual(ids.map(() => "succeeded"));
  });

  test("a cancel fires the function's signal", async () => {
    const [{ perform, begun, why }, id] = [endless(), await startTask(baton, "canceled")];
    await baton.work("canceled", perform);
    await begun;
    await baton.cancel(id);
    expect([await why, statuses(await baton.get(id))]).toEqual(["canceled", ["canceled"]]);
  });

  test("a timeout fires the function's signal", async () => {
    const { perform, why } = endless();
    await baton.work("slow", perform);
    // On a busy machine, a try may time out before it is claimed.
    const id = await startTask(baton, "slow", { more: "timeout: 200ms, retry: { attempts: 1000 }" });
    expect(await why).toBe("timeout");
    await baton.cancel(id);
  });

  test("stopping stores what ends in time, and gives the rest back with no try used", async () => {
    const names = ["heeds", "finishes", "ignores"];
    const ids = await Promise.all(names.map((name) => startTask(baton, name)));
    const [heeding, finishing, ignoring] = [endless(), endless(), deferred()];
    const workers = await Promise.all([
      baton.work("heeds", heeding.perform),
      baton.work("finishes", (...given) => finishing.perform(...given).catch(() => ({ done: true }))),
      baton.work("ignores", () => new Promise(() => ignoring.resolve())),
    ]);
    await Promise.all([heeding.begun, finishing.begun, ignoring.promise]);
    await Promise.all([workers[0].stop(), workers[1].stop(), workers[2].stop({ drainMs: 0 })]);
    expect(await heeding.why).toBe("closed");
    const runs = await Promise.all(ids.map((id) => baton.get(id)));
    expect(runs.map(statuses)).toEqual([["queued"], ["succeeded"], ["queued"]]);
    await baton.work("heeds", () => {});
    expect(statuses(await baton.wait(ids[0]))).toEqual(["succeeded"]);
  });

  test("a task that a stopping worker's last poll claims goes back, with its function not called", async () => {
    let calls = 0;
    const worker = await baton.work("late", () => void calls++);
    const [, id] = await Promise.all([worker.stop(), startTask(baton, "late")]);
    expect([calls, statuses(await baton.get(id))]).toEqual([0, ["queued"]]);
  });

  test("closing fires the signals, ends the waits, answers the calls under way and refuses later ones", async () => {
    const own = await rig();
    const [{ perform, begun, why }, id] = [endless(), await startTask(own.baton, "open")];
    await own.baton.work("open", perform);
    await begun;
    const [waiting, starting] = [own.baton.wait(id).catch((error) => error), own.baton.start("open", { value: 1 })];
    await Promise.all([own.baton.close(), own.baton.close()]);
    expect([await why, (await waiting).code, (await starting).status]).toEqual(["closed", "closed", "running"]);
    for (const call of [own.baton.get(id), own.baton.wait(id), own.baton.load(), own.baton.work("q", () => {})])
      await expect(call).rejects.toMatchObject({ code: "closed" });
    expect(own.notes).toEqual([]);
  });
});
