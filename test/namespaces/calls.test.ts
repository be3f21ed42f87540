import { expect, test, vi } from "vitest";
import { closeNamespace } from "../../src/service/namespaces/deleting.ts";
import { emptyNamespace } from "../../src/service/namespaces/empty.ts";
import { openTeams } from "./teams.ts";

const OPEN = "triggers: { called: { workflow: { from: [red] } } }";
const CALLER = 'inputs: { flow: {} }\ntasks: { ask: { call: "${{ inputs.flow }}" } }';

const childOf = (team, id) =>
  vi.waitUntil(async () => (await team("GET", `/v1/runs/${id}`)).body.attempts.at(-1)?.child, 20_000);

test("a call is refused in the same words, whatever exists", async () => {
  const { red, blue } = await openTeams();
  await red.apply("caller", CALLER);
  await blue.apply("closed", "triggers: { called: { workflow: {} } }\ninputs: { x: {} }\ntasks: { a: { set: {} } }");
  await blue.apply("theirs", "triggers: { called: { workflow: { from: green } } }\ntasks: { a: { set: {} } }");
  const errors = new Set();
  for (const flow of ["blue/closed", "blue/theirs", "blue/close", "nowhere/closed", "default/closed"])
    errors.add((await red.run("caller", { flow })).error.replace(flow, "NAME"));
  expect([...errors]).toEqual([expect.stringContaining('There is no flow "NAME" that the namespace red may call')]);
  expect((await blue("GET", "/v1/runs")).body).toEqual([]);
});

test("each side keeps its secrets and its run to itself", async () => {
  const { red, blue, enrol } = await openTeams();
  const [reds, blues] = [await enrol(red, { name: "a" }), await enrol(blue, { name: "a" })];
  const secrets = { given: "red-given-value", kept: "red-kept-value", lines: "red-first-line\nred-second-line" };
  for (const [name, value] of Object.entries(secrets)) await red("PUT", `/v1/secrets/${name}`, { value });
  await blue("PUT", "/v1/secrets/kept", { value: "blue-kept-value" });
  await blue.apply(
    "work",
    `${OPEN}\ninputs: { text: {} }\noutputs: { said: "\${{ tasks.inner.output }}" }
tasks: { inner: { run: x, agent: a, stdin: "\${{ secrets.kept }} \${{ inputs.text }}" } }`,
  );
  await red.apply(
    "caller",
    `tasks:
  read: { run: x, agent: a, stdin: "\${{ secrets.given }} \${{ secrets.kept }} \${{ secrets.lines }}" }
  ask: { call: { flow: blue/work, input: { text: "\${{ tasks.read.output }}" } } }
  use: { run: x, agent: a, stdin: "\${{ tasks.ask.output.said }}" }`,
  );
  async function work(agent, output) {
    const task = await vi.waitUntil(async () => (await agent.orders()).start[0], 20_000);
    await agent("result", { ...task, outcome: { status: "succeeded", output } });
    return task;
  }
  const id = await red.start("caller");
  await work(reds, ["red-given-value", "red-first-line"]);
  const child = await childOf(red, id);
  expect((await red("GET", `/v1/runs/${id}/why`)).text).not.toContain("inner");
  const inner = await work(blues, "made with blue-kept-value");
  expect(inner.input.stdin).toBe('blue-kept-value ["red-given-value","red-first-line"]');
  expect(JSON.stringify(inner)).not.toMatch(/red-kept|red-second/);
  const use = await work(reds, null);
  expect(use.input.stdin).toBe("made with ***");
  expect(JSON.stringify(use)).not.toContain("blue-kept");

  expect((await red.ended(id)).attempts[1]).toMatchObject({ child, childNamespace: "blue" });
  const called = await blue("GET", `/v1/runs/${child}`);
  expect(called.body).toMatchObject({ status: "succeeded", parent: null, input: { text: ["***", "***"] } });
  expect(called.text).not.toContain(id);
  expect((await red("GET", `/v1/runs/${child}`)).status).toBe(404);
  expect((await blue("GET", `/v1/runs/${id}`)).status).toBe(404);
});

test.each([false, true])("a cancel reaches the called run, with force: %s", async (force) => {
  const { red, blue } = await openTeams();
  await red.apply("caller", CALLER);
  await blue.apply("work", `${OPEN}\ntasks: { inner: { call: deeper } }`);
  await blue.apply("deeper", "triggers: { called: { workflow: {} } }\ntasks: { wait: { signal: go } }");
  const id = await red.start("caller", { flow: "blue/work" });
  const child = await childOf(red, id);
  await vi.waitUntil(async () => (await blue("GET", "/v1/runs")).body.length === 2, 20_000);
  const deeper = await childOf(blue, child);
  expect((await red("POST", `/v1/runs/${id}/cancel`, { force })).text).not.toContain(deeper);
  const ends = [await red.ended(id), await blue.ended(child), await blue.ended(deeper)];
  expect(ends.map(({ status }) => status)).toEqual(["canceled", "canceled", "canceled"]);
});

test("a retry calls anew, and only while it still may", async () => {
  const { red, blue } = await openTeams();
  await red.apply("caller", CALLER);
  await blue.apply("work", `${OPEN}\ntasks: { inner: { fail: No stock } }`);
  const { id, error } = await red.run("caller", { flow: "blue/work" });
  expect(error).toContain("No stock");
  const first = await childOf(red, id);
  expect((await red("GET", `/v1/runs/${id}/why`)).text).not.toContain("The called run");
  await red("POST", `/v1/runs/${id}/retry`, {});
  expect((await red.ended(id)).attempts.at(-1).child).not.toBe(first);
  expect((await blue.ended(first)).attempts).toHaveLength(1);

  await blue.apply("work", "triggers: { called: { workflow: {} } }\ntasks: { inner: { set: {} } }");
  await red("POST", `/v1/runs/${id}/retry`, {});
  expect((await red.ended(id)).error).toContain("may call");
  expect((await blue("GET", "/v1/runs")).body).toHaveLength(2);
});

test("a secret call waits out the other side's hold, gets the true output, and hides nothing from that side", async () => {
  const { red, blue } = await openTeams();
  await blue.apply("issue", `${OPEN}\ntasks: { a: { set: {} } }\noutputs: { token: tok-4711-abcdef }`);
  await red.apply(
    "caller",
    `tasks: { ask: { call: blue/issue, secret: true } }
outputs: { token: "\${{ tasks.ask.output.token }}", isWhole: "\${{ tasks.ask.output.token.length === 15 }}" }`,
  );
  await blue("POST", "/v1/hold", {});
  const id = await red.start("caller");
  await vi.waitUntil(async () => (await blue("GET", "/v1/holds")).body.waiting === 1, 20_000);
  expect((await red("GET", "/v1/holds")).body.holds).toEqual([]);
  await blue("POST", "/v1/release", {});
  expect((await red.ended(id)).output).toEqual({ token: "***", isWhole: true });
  expect((await blue.ended(await childOf(red, id))).output).toEqual({ token: "tok-4711-abcdef" });
});

test("files pass in a call's input and outputs, and a hash alone does not", async () => {
  const { red, blue } = await openTeams();
  const upload = async (team, text) => ({ name: "a.txt", ...(await team("POST", "/v1/uploads", text)).body });
  const [given, made, kept] = [await upload(red, "given"), await upload(blue, "made"), await upload(blue, "kept")];
  const inputs = "inputs: { files: { type: array } }";
  await blue.apply(
    "work",
    `${OPEN}\n${inputs}\noutputs: { files: "\${{ [inputs.files, tasks.make.output] }}" }\ntasks: { make: { worker: q } }`,
  );
  await red.apply(
    "caller",
    `${inputs}\ntasks: { ask: { call: { flow: blue/work, input: { files: "\${{ inputs.files }}" } } } }`,
  );
  const id = await red.start("caller", { files: [given, kept] });
  const child = await childOf(red, id);
  const { attempt } = await vi.waitUntil(
    async () => (await blue("POST", "/v1/work", { queue: "q" })).body.tasks[0],
    20_000,
  );
  await blue("POST", "/v1/work", { results: [{ attempt, claim: 1, status: "succeeded", output: made }] });
  expect((await red.ended(id)).status).toBe("succeeded");
  const read = (team, run) =>
    Promise.all(
      [given, made, kept].map(async ({ sha256 }) => (await team("GET", `/v1/runs/${run}/files/${sha256}`)).status),
    );
  expect([await read(red, id), await read(blue, child), await read(red, child)]).toEqual([
    [200, 200, 404],
    [200, 200, 404],
    [404, 404, 404],
  ]);
});

test("a caller that is still going does not keep the called run from being erased", async () => {
  const { red, blue } = await openTeams();
  await red.apply("caller", "tasks: { ask: { call: blue/work }, wait: { signal: go } }");
  await blue.apply("work", `${OPEN}\ntasks: { inner: { set: {} } }`);
  await red.start("caller");
  const { id } = await vi.waitUntil(async () => (await blue("GET", "/v1/runs")).body[0], 20_000);
  await blue.ended(id);
  expect((await blue("POST", `/v1/runs/${id}/erase`, { dryRun: true })).body).toMatchObject({ run: id });
});

test("a call that began just as its namespace was deleted fails, and does not wait for ever", async () => {
  const { red, blue, needs } = await openTeams();
  await red.apply("caller", CALLER);
  await blue.apply("work", `${OPEN}\ntasks: { wait: { signal: go } }`);
  const id = await red.start("caller", { flow: "blue/work" });
  await vi.waitUntil(async () => (await blue("GET", "/v1/runs")).body.length === 1, 20_000);
  await needs.catalog.edit((editor) => closeNamespace(needs.in("blue"), editor));
  await emptyNamespace(needs.in("blue"));
  expect((await red.ended(id)).error).toContain("The called run was canceled");
});
