import { describe, expect, test } from "vitest";
import { parseJson } from "../../src/expressions/json.ts";
import { failed, load, ok, play, silent } from "../engine/harness.ts";

/** The attempt of a flow's one task, which is given the input `x`. */
async function attemptOf(task, x = null, options = {}) {
  const world = await play(`inputs: { x: }\ntasks: { a: { ${task} } }`, { ...options, input: { x } });
  return world.latest("a");
}

describe("run", () => {
  test("every setting reaches the executor", async () => {
    const task =
      'run: cat, env: { A: "${{ inputs.x }}" }, stdin: { n: [1] }, success_codes: [0, 3], grace: 1m30s, parse: lines';
    expect(await attemptOf(task, { k: true })).toMatchObject({
      job: { executor: "command" },
      input: {
        run: "cat",
        env: { A: '{"k":true}' },
        stdin: '{"n":[1]}',
        successCodes: [0, 3],
        graceMs: 90_000,
        parse: "lines",
      },
    });
  });

  test("scalars reach the program as they were typed", async () => {
    expect((await attemptOf("run: true")).input).toEqual({ run: "true", graceMs: 10_000 });
    const typed = ["x", "1.10", "007", "0x1F", "1e3", "+5", "True", "null", "~", ".inf", "123456789012345678901"];
    const { input } = await attemptOf(`run: [${typed.join(", ")}], env: { V: 1.10, E: }`);
    expect([input.run, input.env]).toEqual([typed, { V: "1.10", E: "" }]);
  });

  test("a value is one argument, whatever it holds", async () => {
    const text = "a b 'c' \"d\" * ; `e` $(touch marker)";
    expect((await attemptOf('run: [echo, "${{ inputs.x }}"]', text)).input.run).toEqual(["echo", text]);
    const id = "9007199254740993";
    expect((await attemptOf('run: [echo, "${{ inputs.x }}"]', parseJson(id))).input.run).toEqual(["echo", id]);
  });

  test.each([
    ["/flows", "", "/flows"],
    ["/flows", "cwd: ../data", "/data"],
    ["/flows", "cwd: /srv", "/srv"],
    [undefined, "", undefined],
    [undefined, "cwd: sub", "sub"],
  ])("with the folder %s and %j it runs in %s", async (folder, cwd, expected) => {
    expect((await attemptOf(`run: x, ${cwd}`, null, { folder })).input.cwd).toBe(expected);
  });
});

test.each([
  ["250ms", 250],
  ["1h30m", 5_400_000],
  ["1.5s", 1500],
  ['"${{ inputs.x }}d"', 172_800_000],
  ["{ until: 2030-01-01T02:00+01:00 }", 3_600_000],
  ['{ until: "${{ new Date(Date.now() + inputs.x).toISOString() }}" }', 2],
  ["{ until: 2020-01-01 00:00:00Z }", 0],
])("delay: %s waits %i ms", async (value, waitMs) => {
  const { status, output, createdAt, endedAt } = await attemptOf(`delay: ${value}`, 2);
  expect([status, output, endedAt - createdAt]).toEqual(["succeeded", {}, waitMs]);
});

test("http keeps the types in a body and the lists in a query", async () => {
  const request = `url: "http://h/\${{ inputs.x }}", method: put, headers: { X-V: 1.10 }, query: { id: [007, 8] }, body: { n: "\${{ inputs.x }}" }`;
  expect(await attemptOf(`http: { ${request} }`, 5)).toMatchObject({
    job: { executor: "http" },
    input: {
      url: "http://h/5",
      method: "PUT",
      headers: { "X-V": "1.10" },
      query: { id: ["007", "8"] },
      body: { n: 5 },
    },
  });
  expect((await attemptOf("http: 'https://h/'")).input).toEqual({ url: "https://h/" });
});

test("worker queues its input", async () => {
  expect(await attemptOf("worker: resize")).toMatchObject({ job: { queue: "resize" } });
  const { job, input } = await attemptOf('worker: { queue: "q${{ inputs.x }}", input: "${{ inputs }}" }', 5);
  expect([job.queue, input]).toEqual(["q5", { x: 5 }]);
});

test("script is sent with what it refers to, and no more", async () => {
  const { job, input } = await attemptOf("script: return inputs.x * 2", 4);
  expect([job.executor, input.globals]).toEqual(["script", { inputs: { x: 4 } }]);
  expect(input.code).toContain("return inputs.x * 2");
});

test("fail fails with its message, and set gives nothing", async () => {
  expect(await attemptOf('fail: "No ${{ inputs.x }}"', "disk")).toMatchObject({ status: "failed", error: "No disk" });
  expect((await attemptOf("set: { n: 1 }")).output).toEqual({});
});

describe("call", () => {
  const child = `inputs: { n: { default: 1 } }
triggers: { one: { workflow: }, two: { workflow: } }
tasks: { work: { run: x } }
outputs: { got: "\${{ [trigger.name, inputs.n] }}" }`;
  const call = (more, work) =>
    attemptOf(`call: { flow: child, trigger: two, ${more} }`, 7, { flows: { child }, replies: { work } });

  test("it ends as the called run does, with its output", async () => {
    expect((await call('input: { n: "${{ inputs.x }}" }', ok())).output).toEqual({ got: ["two", 7] });
    expect(await call("", failed("no disk"))).toMatchObject({ status: "failed", error: "no disk" });
  });

  test("with wait: false it succeeds once that run has started", async () => {
    expect((await call("wait: false", silent())).status).toBe("succeeded");
  });

  test("a flow lists the fixed names that it calls", () => {
    const tasks = 'a: { call: db backup }, b: { call: { flow: db backup } }, c: { call: "${{ run.id }}" }';
    expect(load(`tasks: { ${tasks} }`).calls).toEqual(["db backup"]);
  });
});
