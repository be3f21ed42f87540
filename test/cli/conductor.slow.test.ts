import { describe, expect, test } from "vitest";
import { baton, startBaton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const json = (value) => JSON.stringify(value, undefined, 2);
const task = (ref, type, fields = {}) => ({ name: ref, taskReferenceName: ref, type, ...fields });
const calling = (name) => task("sub", "SUB_WORKFLOW", { subWorkflowParam: { name } });
const ECHO = { name: "echo", tasks: [task("n", "NOOP")], outputParameters: { given: "${workflow.input}" } };

async function run(files, ...args) {
  const { stdout, ...ended } = await baton(["run", "main.json", "--json", ...args], { cwd: tempFolder(files) });
  return { ...ended, result: JSON.parse(stdout), stdout };
}

describe("baton run with a Conductor file", () => {
  test("reads one saved with a BOM and CRLF, and inputs as JSON or else as text", async () => {
    const inputs = ["n=21", "zip=01234", 'text="21"', "list=[true]", "id=9007199254740993"];
    const files = { "main.json": `\uFEFF${json(ECHO).replaceAll("\n", "\r\n")}` };
    const { code, result, stdout } = await run(files, ...inputs.flatMap((input) => ["--input", input]));
    expect([code, result.output.given]).toMatchObject([0, { n: 21, zip: "01234", text: "21", list: [true] }]);
    expect(stdout).toContain("9007199254740993");
  });

  test("with --db, replaces its own definitions and never a server's", async () => {
    const cwd = tempFolder({ "main.json": json({ ...ECHO, createTime: 1 }) });
    const trial = () => baton(["run", "main.json", "--db", "kept.db"], { cwd });
    expect([(await trial()).code, (await trial()).code]).toEqual([0, 0]);
    const server = await startServer({ cwd, args: ["--db", "kept.db"] });
    await server.request("PUT", "/api/metadata/workflow", [ECHO]);
    await server.kill();
    expect((await trial()).stderr).toContain('A server has registered "echo"');
  });

  test("runs a list's first workflow, with sub-workflows and task definitions from beside it", async () => {
    const { code, result, stderr } = await run({
      "main.json": json([
        { name: "main", tasks: [calling("middle")] },
        { name: "middle", tasks: [calling("leaf")] },
      ]),
      "other.json": json({ name: "leaf", tasks: [task("jq", "JSON_JQ_TRANSFORM")] }),
      "tasks.json": json([{ name: "jq", inputTemplate: { queryExpression: "6 * 7" } }]),
      "package.json": json({ name: "unrelated", version: "1.0.0" }),
      "draft.json": "{",
    });
    expect([code, result.flow, result.output.result]).toEqual([0, "main", 42]);
    expect(stderr).toContain("Skipped draft.json");
  });

  test.each([
    [{}, 'There is no workflow "echo" beside main.json.'],
    [{ "a.json": json({ ...ECHO, tasks: [] }) }, "a.json:3:12: tasks: WorkflowTask list cannot be empty"],
    [{ "a.json": json(ECHO), "b.json": json(ECHO) }, 'a.json and b.json both hold "echo".'],
    [{ "main.json": json({ name: "only", retryCount: 1 }), "a.json": json(ECHO) }, "main.json holds no workflow"],
  ])("runs nothing when a definition that it needs is missing, broken or repeated (%#)", async (files, message) => {
    const { code, result } = await run({ "main.json": json({ name: "main", tasks: [calling("echo")] }), ...files });
    expect([code, result.error]).toEqual([2, expect.stringContaining(message)]);
  });

  test.each([task("a", "SIMPLE"), task("a", "HUMAN"), task("a", "WAIT")])(
    "without --port fails a $type task with that hint",
    async (stuck) => {
      const { code, result } = await run({ "main.json": json({ name: "main", tasks: [stuck] }) });
      expect([code, result.attempts[0].error]).toEqual([1, expect.stringContaining("Add --port")]);
    },
  );

  test("waits for the failure workflow, which leaves the exit code as it is", async () => {
    const fail = task("t", "TERMINATE", { inputParameters: { terminationStatus: "FAILED" } });
    const tidy = { name: "tidy", tasks: [task("sweep", "INLINE", { inputParameters: { expression: "1" } })] };
    const { code, stderr } = await run({
      "main.json": json([{ name: "main", tasks: [fail], failureWorkflow: "tidy" }, tidy]),
    });
    expect([code, stderr]).toEqual([1, expect.stringContaining("tidy/sweep succeeded")]);
  });

  test("with --port and --anonymous-conductor serves a worker that has no key", async () => {
    const cwd = tempFolder({ "main.json": json({ name: "main", tasks: [task("job", "SIMPLE")] }) });
    const running = startBaton(["run", "main.json", "--json", "--port", "0", "--anonymous-conductor"], { cwd });
    const [, api] = await running.printed(/CONDUCTOR_SERVER_URL=(\S+)\n/);
    await running.printed(/job waiting for a worker/);
    const polled = await (await fetch(`${api}/tasks/poll/job`)).json();
    await fetch(`${api}/tasks/${polled.workflowInstanceId}/job/COMPLETED`, { method: "POST", body: '{"n": 1}' });
    const { code, stdout } = await running.ended;
    expect([code, JSON.parse(stdout).output]).toEqual([0, { n: 1 }]);
  });

  test("still takes a flow that is written as JSON", async () => {
    const { result } = await run({ "main.json": json({ tasks: { pause: { delay: "1ms" } } }) });
    expect([result.flow, result.status]).toEqual(["main", "succeeded"]);
  });
});

test("baton check gives the position of each mistake in each Conductor file", async () => {
  const branch = task("s", "SWITCH", { evaluatorType: "value-param", expression: "x" });
  const files = {
    "good.json": json(ECHO),
    "comma.json": '\uFEFF{\r\n  "tasks": [1,]\r\n}',
    "colon.json": '{\n  "name" "w"\n}',
    "short.json": '{\n  "tasks": [\n',
    "typo.json": '\n{ "name": "w", "taks": [{ "taskReferenceName": "a" }] }',
    "list.json": [
      '[{ "name": "t", "retryCount": -1 },',
      ` { "name": "w", "tasks": [${JSON.stringify(branch).slice(0, -1)}, "decisionCases": { "a.b": [`,
      '\t{ "name": "n", "taskReferenceName": "n", "startDelay": "soon" }] } }] }]',
    ].join("\n"),
  };
  const { code, stdout } = await baton(["check", "--json", ...Object.keys(files)], { cwd: tempFolder(files) });
  expect(JSON.parse(stdout).problems.map(({ file, line, column }) => `${file}:${line}:${column}`)).toEqual([
    "comma.json:2:15",
    "colon.json:2:10",
    "short.json:2:13",
    "typo.json:2:1",
    "list.json:1:31",
    "list.json:3:57",
  ]);
  expect(code).toBe(2);
});

test("baton apply registers Conductor's definitions beside flows, all or none, and baton start runs one", async () => {
  const server = await startServer({
    files: {
      "echo.json": json([ECHO, { name: "job", retryCount: 7 }]),
      "empty.json": json({ name: "empty", tasks: [] }),
      "flow.yaml": "tasks: { pause: { delay: 1ms } }",
      "bad.yaml": "tasks: {}",
    },
  });
  expect((await server.baton("apply", "flow.yaml", "echo.json", "empty.json")).code).toBe(2);
  expect((await server.baton("apply", "echo.json", "bad.yaml")).code).toBe(2);
  expect(await server.baton("start", "echo")).toMatchObject({ code: 2, stderr: expect.stringContaining("no flow") });

  expect((await server.baton("apply", "flow.yaml", "echo.json")).stdout).toBe(
    "flow: saved as version 1\njob: saved as a task definition\necho: saved as version 1\n",
  );
  expect((await server.request("GET", "/api/metadata/taskdefs/job")).body.retryCount).toBe(7);
  const { code, stdout } = await server.baton("start", "echo", "--input", "n=1", "--wait", "--json");
  expect([code, JSON.parse(stdout).output]).toEqual([0, { given: { n: 1 } }]);
  expect((await server.baton("start", "echo", "--trigger", "manual")).code).toBe(2);
});
