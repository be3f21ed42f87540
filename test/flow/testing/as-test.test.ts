import { expect, test } from "vitest";
import { batonTest, serve } from "../../service/rig.ts";

/** Drives a real run to its end, and plays the case that the server makes of it. */
async function replay(source, drive, input = {}, others = {}) {
  const server = await serve({ job: source, ...others });
  const id = await server.start("job", input);
  await drive({ ...server, id });
  await server.until(id);
  const { text } = await server.call("GET", `/v1/runs/${id}/test`);
  const { cases } = await batonTest({ "job.yaml": source, "job.test.yaml": text });
  expect(
    cases.map(({ differences }) => differences),
    text,
  ).toEqual([[]]);
  return text;
}

const POLL = `
tasks: { check: { worker: check }, pause: { delay: 30s } }
edges: [{ from: check, if: "!tasks.check.output.ready", to: pause }, pause -> check]`;

test("a loop whose timers ran late, canceled in a delay", async () => {
  const text = await replay(POLL, async ({ work, clock, call, id }) => {
    for (let round = 0; round < 4; round++) {
      await work("check");
      clock.advance(round < 3 ? 50_000 : 10_000);
    }
    await call("POST", `/v1/runs/${id}/cancel`, { reason: "enough" });
  });
  expect(text).toContain("{ repeat: [ check, pause ], times: 4 }");
  expect(text).toMatch(/^flow: job.yaml/);
});

test("awkward values, a script, the run's id and a call all come back as they were", async () => {
  const source = `
inputs: { v: {} }
tasks:
  a: { worker: a }
  sub: { call: other }
  sum: { script: "return { n: tasks.sub.output.n + 1 }" }
  dice: { script: "return Math.random()" }
outputs: { v: "\${{ inputs.v }}", a: "\${{ tasks.a.output }}", id: "\${{ run.id }}", s: "\${{ [tasks.sum.output, tasks.dice.output] }}" }`;
  const odd =
    '{"__proto__":1,"<<":{"a":1},"big":12345678901234567890,"f":1.0,"t":["no","007"," x\\n","\\u0000\\ud800\\u009b","${{ x }}",""],"":null}';
  const other = "triggers: { t: { workflow: {} } }\ntasks: { s: { set: { x: 1 } } }\noutputs: { n: 41 }";
  const drive = async ({ poll, call, id }) => {
    const { taskId } = await poll("a");
    await call(
      "POST",
      "/api/tasks",
      `{"taskId":"${taskId}","workflowInstanceId":"${id}","status":"COMPLETED","outputData":${odd}}`,
    );
  };
  const text = await replay(source, drive, { v: [null, "true"] }, { other });
  expect(text).toContain("12345678901234567890");
  expect(text).toMatch(/^flow:.* dice:.*outputs:/s);
  expect(text).not.toContain(" sum:");
});

test("items, retries, a timeout, an approval, a signal and a cleanup that fails", async () => {
  const source = `
tasks:
  all: { each: { in: [a, b, c], parallel: 2, tolerate: 1, tasks: { put: { worker: put, retry: { attempts: 2 } } } } }
  slow: { worker: slow, timeout: 1m }
  ok: { approval: { prompt: Go?, fields: { n: { type: integer } } } }
  go: { signal: go }
  last: { worker: last, finally: { undo: { worker: undo } } }
edges: [all -> slow, { from: slow, on: failed, to: ok }, ok -> go -> last]`;
  const text = await replay(source, async ({ work, clock, call, until, id }) => {
    await work("put", {}, "flaky");
    for (const n of [1, 2, 3]) await work("put", { n });
    clock.advance(60_000);
    await until(id, 7);
    await call("POST", `/v1/runs/${id}/signal`, { name: "go", data: 5 });
    await call("POST", `/v1/runs/${id}/approve`, { fields: { n: 3 }, comment: "fine" });
    await work("last");
    await work("undo", {}, "stuck");
  });
  expect(text).toMatch(/^flow:.*status: failed.*put: 4.*stuck/s);
});

test("a run that cannot repeat says so", async () => {
  const text = await replay("tasks: { a: { worker: a } }", async ({ work, call, id }) => {
    await work("a", {}, "down");
    await call("POST", `/v1/runs/${id}/retry`);
    await work("a");
  });
  expect(text).toMatch(/^# Played again, the run differs.*\n# status: expected succeeded/);
});
