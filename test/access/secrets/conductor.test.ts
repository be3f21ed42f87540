import { expect, test } from "vitest";
import { openGuarded, workflow } from "../rig.ts";

const SECRET = "Zq7-very-secret";
const REFERENCE = "${workflow.secrets.KEY}";
const task = (name, inputParameters, rest = {}) => ({ name, taskReferenceName: name, inputParameters, ...rest });

async function openWithSecret() {
  const server = await openGuarded();
  const { request } = server;
  await request("PUT", "/v1/secrets/KEY", { value: SECRET });
  await request("PUT", "/v1/secrets/DB", { value: '{"user":{"password":"inner-password"}}' });
  return {
    ...server,
    async run(tasks, input = {}) {
      const { status, text } = await request("POST", "/api/workflow", {
        name: "w",
        workflowDef: workflow("w", { tasks }),
        input,
      });
      return status === 200 ? text : status;
    },
    poll: async (queue) => (await request("GET", `/api/tasks/poll/batch/${queue}?timeout=0`)).body[0],
    read: async (id) => (await request("GET", `/api/workflow/${id}`)).body,
  };
}

test("a worker gets the secrets that the author wrote, and the run keeps only their references", async () => {
  const { run, poll, read, request } = await openWithSecret();
  const written = {
    whole: REFERENCE,
    list: [{ text: `Bearer ${REFERENCE} for \${workflow.input.name}` }],
    inner: "${workflow.secrets.DB.user.password}",
    missing: ["${workflow.secrets.NONE}", "<${workflow.secrets.NONE}>"],
    data: "${workflow.input.sneaky}",
    beside: `${REFERENCE} \${workflow.input.other}`,
  };
  const id = await run([task("job", written)], { name: "ops", sneaky: REFERENCE, other: "${workflow.secrets.DB}" });
  const { taskId, inputData } = await poll("job");
  expect(inputData).toEqual({
    whole: SECRET,
    list: [{ text: `Bearer ${SECRET} for ops` }],
    inner: "inner-password",
    missing: [null, "<>"],
    data: REFERENCE,
    beside: `${SECRET} \${workflow.secrets.DB}`,
  });
  await request("POST", "/api/tasks", { taskId, workflowInstanceId: id, status: "COMPLETED", outputData: inputData });
  const ended = await read(id);
  expect(ended.tasks[0]).toMatchObject({ inputData: { whole: REFERENCE }, outputData: { whole: "***", inner: "***" } });
  expect(JSON.stringify(ended)).not.toMatch(/Zq7|inner-password/);
});

test("a worker that logs a secret line by line shows none of its lines, however short", async () => {
  const { run, poll, request } = await openWithSecret();
  await request("PUT", "/v1/secrets/KEY", { value: "ops-account\r\nhunter2\nQw==\n" });
  const id = await run([task("job", { key: REFERENCE })]);
  const { taskId, inputData } = await poll("job");
  const lines = inputData.key.trim().split(/\r?\n/);
  for (const line of lines) await request("POST", `/api/tasks/${taskId}/log`, `read ${line}`);
  const result = { status: "COMPLETED", outputData: { lines }, logs: lines.map((log) => ({ log })) };
  await request("POST", "/api/tasks", { taskId, workflowInstanceId: id, ...result });
  const { body: logs } = await request("GET", `/api/tasks/${taskId}/log`);
  expect(logs.map(({ log }) => log)).toEqual(["read ***", "read ***", "read ***", "***", "***", "***"]);
  expect((await request("GET", `/api/tasks/${taskId}`)).body.outputData).toEqual({ lines: ["***", "***", "***"] });
});

test("a script gets its secret, and what it returns is masked", async () => {
  const { run, read } = await openWithSecret();
  const script = { evaluatorType: "graaljs", expression: "[$.key, $.key.length]", key: REFERENCE };
  expect((await read(await run([task("s", script, { type: "INLINE" })]))).output).toEqual({
    result: ["***", SECRET.length],
  });
});

test("data that repeats a reference in its own field fails the task", async () => {
  const { run, poll, read } = await openWithSecret();
  const id = await run([task("job", { url: `\${workflow.input.path}?key=${REFERENCE}` })], { path: REFERENCE });
  expect([await poll("job"), (await read(id)).reasonForIncompletion]).toEqual([
    undefined,
    expect.stringContaining("repeats"),
  ]);
});

test.each([
  ["in a run that has no secret", []],
  ["in a run that has one of its own", [task("own", { key: REFERENCE }, { type: "NOOP" })]],
])("%s, neither a dynamic fork nor a definition in the input obtains a secret", async (_name, own) => {
  const { run, poll, read, request } = await openWithSecret();
  await request("POST", "/api/metadata/taskdefs", [
    { name: "templated", ownerEmail: "a@example.com", inputTemplate: { key: REFERENCE } },
  ]);
  const made = [task("job", { key: REFERENCE }), task("templated", {})];
  const fork = task(
    "fork",
    { tasks: "${workflow.input.made}", inputs: "${workflow.input.inputs}" },
    {
      type: "FORK_JOIN_DYNAMIC",
      dynamicForkTasksParam: "tasks",
      dynamicForkTasksInputParamName: "inputs",
    },
  );
  await run([...own, fork, task("join", {}, { type: "JOIN" })], { made, inputs: { job: {}, templated: {} } });
  const given = [await poll("job"), await poll("templated")];
  expect(given.map(({ inputData }) => JSON.stringify(inputData))).toEqual(
    Array(2).fill(expect.not.stringContaining(SECRET)),
  );

  for (const inner of made) {
    const call = task(
      "call",
      {},
      { type: "SUB_WORKFLOW", subWorkflowParam: { name: "inner", workflowDefinition: "${workflow.input.def}" } },
    );
    const id = await run([...own, call], { def: workflow("inner", { tasks: [inner] }) });
    await expect.poll(async () => (await read(id)).reasonForIncompletion).toContain("names a secret");
    expect(await poll(inner.name)).toBeUndefined();
  }
});

test("a test of a workflow gets no secret", async () => {
  const { request } = await openWithSecret();
  const script = task(
    "s",
    { evaluatorType: "graaljs", expression: "$.key.length", key: REFERENCE },
    { type: "INLINE" },
  );
  const tested = await request("POST", "/api/workflow/test", {
    name: "w",
    workflowDef: workflow("w", { tasks: [script] }),
  });
  expect(tested.body.output).toEqual({ result: REFERENCE.length });
});

test("a rerun cannot give a task with a secret another input", async () => {
  const { run, poll, request } = await openWithSecret();
  const id = await run([task("job", { key: REFERENCE, to: "home" })]);
  const { taskId } = await poll("job");
  await request("DELETE", `/api/workflow/${id}`);
  const rerun = async (rest) =>
    (await request("POST", `/api/workflow/${id}/rerun`, { reRunFromTaskId: taskId, ...rest })).status;
  expect([await rerun({ taskInput: { key: REFERENCE, to: "away" } }), await rerun({})]).toEqual([403, 200]);
  expect((await poll("job")).inputData).toEqual({ key: SECRET, to: "home" });
});
