// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Conductor's expressions
import { once } from "node:events";
import { expect, test } from "vitest";
import { readRecording } from "../../../src/conductor/import/replay/recording.ts";
import { replay } from "../../../src/conductor/import/replay/replay.ts";
import { DEFAULT_LIMITS as limits } from "../../../src/expressions/limits.ts";
import { describeModel } from "../../support/model.ts";
import { conductorApi } from "../api.ts";
import { system } from "../shapes.ts";
import { KEY, openWithProviders } from "./provider.ts";

const user = (message) => ({ role: "user", message });
const chat = (input = {}, fields = {}, ref = "chat") =>
  system("LLM_CHAT_COMPLETE", ref, { llmProvider: "local", model: "m", messages: [user("Hi")], ...input }, fields);
const twice = (loopOver) => system("DO_WHILE", "loop", {}, { loopOver, loopCondition: "$.loop.iteration < 2" });
const contents = ({ body }) => body.messages.map(({ content }) => content);
const ONCE = { retryCount: 0 };

test("a task waits for a worker until its provider is set up, and why names the secret", async () => {
  const api = await openWithProviders(["other"]);
  await api.define([twice([chat({ llmProvider: "${workflow.input.provider}" })])]);
  const id = await api.start({ input: { provider: "My-Model" } });
  const polled = await api.work("LLM_CHAT_COMPLETE", "COMPLETED", { outputData: { result: "By hand" } });
  expect(polled.inputData).toEqual({ llmProvider: "My-Model", model: "m", messages: [user("Hi")] });
  const unserved = await api.start({ input: { provider: "third" } });
  expect((await api.server.request("GET", `/v1/runs/${id}/why`)).text).toContain(
    "secret conductor_llm_my_model is set",
  );
  expect(api.server.warnings).toEqual([expect.stringContaining("conductor_llm_PROVIDER")]);

  await api.setUp("my_model");
  await api.reaches(id, "COMPLETED loop:COMPLETED chat__1:COMPLETED chat__2:COMPLETED");
  expect(api.sent().map(contents)).toEqual([["Hi", "By hand", expect.any(String)]]);
  expect((await api.poll("LLM_CHAT_COMPLETE")).workflowInstanceId).toBe(unserved);
});

test("a rate limit holds for the tasks that were waiting and for new ones", async () => {
  const api = await openWithProviders([]);
  await api.defineTasks({ name: "chat", rateLimitPerFrequency: 1, rateLimitFrequencyInSeconds: 10 });
  const ids = [await api.run([chat()]), await api.start()];
  await api.setUp("local");
  await api.mock.request(1);
  ids.push(await api.start());
  const completed = async () =>
    (await Promise.all(ids.map(api.outline))).filter((text) => !/SCHED|PROG/.test(text)).length;
  for (const count of [1, 2, 3]) {
    await expect.poll(completed).toBe(count);
    await api.clock.pass(9500);
    expect((await Promise.all(ids.map(api.outline))).filter((text) => /SCHEDULED/.test(text))).toHaveLength(3 - count);
    await api.clock.pass(1600);
  }
});

test("a provider belongs to its namespace, whose guard applies", async () => {
  const api = await openWithProviders(["local"]);
  await api.server.request("POST", "/v1/namespaces", { name: "team" });
  const headers = { authorization: `Bearer ${api.server.key}`, "baton-namespace": "team" };
  const team = conductorApi((method, path, body) => api.server.request(method, path, body, headers));
  const id = await team.run([chat({}, ONCE)]);
  await api.clock.pass(60_000);
  expect(await team.outline(id)).toBe("RUNNING chat:SCHEDULED");
  await api.setUp("local", {}, "team");
  await expect.poll(() => team.outline(id)).toBe("FAILED chat:FAILED");
  expect((await team.workflow(id)).reasonForIncompletion).toMatch(/namespace/);
  expect(api.sent()).toEqual([]);
});

test("a retry waits as long as the provider asks, the key stays hidden, and every try's tokens count", async () => {
  const refusal = {
    status: 429,
    headers: { "retry-after": "30" },
    text: JSON.stringify({ error: { message: `Slow down, ${KEY}` } }),
  };
  const api = await openWithProviders(["openai"], [refusal, { text: "No" }, { text: "{}" }]);
  await api.defineTasks({ name: "chat", retryCount: 2, retryDelaySeconds: 1 });
  const workflow = await api.ended(await api.run([chat({ llmProvider: "openai", jsonOutput: true })]));
  const [first, second, third] = workflow.tasks;
  expect([second.startTime - first.endTime, third.startTime - second.endTime]).toEqual([30_000, 1000]);
  expect(first.reasonForIncompletion).toContain("429 Too Many Requests: Slow down, ***");
  expect(second.reasonForIncompletion).toBe("The answer is not a JSON object: No");
  expect(api.mock.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  const run = await api.server.request("GET", `/v1/runs/${workflow.workflowId}`);
  expect(run.body.usage).toEqual({ inputTokens: 22, outputTokens: 14 });
  expect(run.text + JSON.stringify(workflow)).not.toContain(KEY);
  expect((await api.server.request("GET", "/metrics")).text).toMatch(/baton_llm_tokens_total\{.*"input".*\} 22/);
});

test("terminating the workflow ends the request", async () => {
  const api = await openWithProviders(["local"], ["held"]);
  const id = await api.run([chat()]);
  const closed = once((await api.mock.request(1)).response, "close");
  await api.call("DELETE", `/workflow/${id}`);
  await closed;
  await api.reaches(id, "TERMINATED chat:CANCELED");
});

test.each([
  [{ baseUrl: "http://elsewhere.invalid" }, "does not support baseUrl"],
  [{ messages: [{ ...user("Look"), media: ["picture.png"] }] }, "media in messages"],
  [{ maxResults: 2, thinkingTokenLimit: 9 }, "thinkingTokenLimit, maxResults above 1"],
  [{ outputSchema: { name: "registered" } }, "outputSchema.data: must be an object"],
  [{ messages: [{ role: "robot" }] }, "messages[0].role: must be one of"],
  [{ temperature: "warm" }, "temperature: must be a number"],
  [{ messages: [user(" ")] }, "nothing to ask"],
])("%j fails for good, and sends nothing", async (input, reason) => {
  const api = await openWithProviders(["local"]);
  const { tasks } = await api.ended(await api.run([chat(input)]));
  expect(tasks).toMatchObject([
    { status: "FAILED_WITH_TERMINAL_ERROR", reasonForIncompletion: expect.stringContaining(reason) },
  ]);
  expect(api.sent()).toEqual([]);
});

test.each([
  [{ status: 200, text: '{"choices": []}' }, "not in OpenAI's form"],
  [{ calls: [["call_1", "weather", '{"ci']], isCut: true }, "tool weather is not a JSON object, since maxTokens"],
])("the answer %j fails the task", async (reply, reason) => {
  const api = await openWithProviders(["local"], [reply]);
  expect((await api.ended(await api.run([chat({}, ONCE)]))).reasonForIncompletion).toContain(reason);
});

test("the secret chooses the API, stop words work with either, and a bad secret is not quoted", async () => {
  const api = await openWithProviders([], [{ text: "One. Two." }]);
  await api.define([chat({ stopWords: ["."] }, ONCE)]);
  await api.setUp("local", { api: "responses" });
  expect((await api.ended(await api.start())).output.result).toBe("One");
  expect(api.sent()).toMatchObject([{ path: "/v1/responses" }]);
  await api.server.needs.secrets.set("conductor_llm_local", KEY, "test");
  const { reasonForIncompletion } = await api.ended(await api.start());
  expect(reasonForIncompletion).toMatch(/conductor_llm_local cannot be used.*url/);
  expect(reasonForIncompletion).not.toContain(KEY);
});

test("an answer is neither a path nor a template in a later round", async () => {
  const text = "${who} ${hidden} ${workflow.input.private} ${workflow.secrets.token}";
  const api = await openWithProviders(["local"], [{ text }]);
  await api.server.needs.secrets.set("token", "a-secret-token", "test");
  const promptVariables = { who: "Ada", hidden: "x", token: "${workflow.secrets.token}" };
  const messages = [user("To $${who}: ${first.output.result}, $${token}"), user("${first.output.result}")];
  const tasks = [
    chat({}, {}, "first"),
    twice([chat({ instructions: "${workflow.input.template}", messages, promptVariables })]),
  ];
  await api.ended(await api.run(tasks, { input: { private: "x", template: "Help ${who}" } }));
  expect(contents(api.sent()[2])).toEqual([
    "Help Ada",
    `To Ada: ${text}, a-secret-token`,
    text,
    text,
    expect.any(String),
  ]);
});

test("a dynamic fork does not evaluate a tool call's arguments, and a failed tool is told to the model", async () => {
  const given = { city: "${workflow.input.private}", escaped: "$${a}" };
  const api = await openWithProviders(["local"], [{ calls: [["call_1", "weather", JSON.stringify(given)]] }]);
  await api.defineTasks({ name: "weather", retryCount: 0 });
  const input = { tasks: "${chat.output.toolCalls}", inputs: { call_1: { unit: "$${workflow.input.unit}" } } };
  const fork = system("FORK_JOIN_DYNAMIC", "fork", input, {
    dynamicForkTasksParam: "tasks",
    dynamicForkTasksInputParamName: "inputs",
  });
  await api.run([chat(), fork, system("JOIN", "join")], { input: { private: "x", unit: "C" } });
  await expect
    .poll(async () => (await api.poll("weather"))?.inputData)
    .toEqual({ ...given, method: "weather", unit: "C" });

  await api.run([twice([chat(), system("SIMPLE", "call_1_a", {}, { name: "weather", optional: true })])]);
  await expect.poll(() => api.call("GET", "/tasks/queue/size?taskType=weather")).toBe(1);
  await api.work("weather", "FAILED", { reasonForIncompletion: "No such city" });
  const { body } = await api.mock.request(3);
  expect(JSON.parse(body).messages[2]).toEqual({
    role: "tool",
    tool_call_id: "call_1_a",
    content: '{"status":"FAILED","error":"No such city"}',
  });
});

const forkOf = (tasks) => [
  system(
    "FORK_JOIN_DYNAMIC",
    "fork",
    { tasks, inputs: { call_1: { unit: "$${workflow.input.unit}" } } },
    { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" },
  ),
  system("JOIN", "join"),
];
const PRIVATE = { private: "x", unit: "C" };
const CALLS = "${chat.output.toolCalls}";
const PASSED = { ...PRIVATE, calls: CALLS };
const FORK_OF_INPUT = forkOf("${workflow.input.calls}");
const callOf = (input) => system("SUB_WORKFLOW", "other", input, { subWorkflowParam: { name: "other" } });
const startOf = (input) => system("START_WORKFLOW", "other", { startWorkflow: { name: "other", input } });
const failing = system("TERMINATE", "end", { terminationStatus: "FAILED", workflowOutput: { calls: CALLS } });

test.each([
  ["a sub-workflow", { tasks: [chat(), callOf(PASSED)] }, FORK_OF_INPUT],
  ["a started workflow", { tasks: [chat(), startOf(PASSED)] }, FORK_OF_INPUT],
  [
    "a failure workflow",
    { tasks: [chat(), failing], failureWorkflow: "other" },
    forkOf("${workflow.input.failedWorkflow.output.calls}"),
  ],
  ["the parent", { tasks: [callOf({}), ...forkOf("${other.output.toolCalls}")] }, [chat()]],
])("a dynamic fork in %s does not evaluate an answer", async (_, first, tasks) => {
  const given = { city: "${workflow.input.private}", script: "echo ${w}" };
  const api = await openWithProviders(["local"], [{ calls: [["call_1", "weather", JSON.stringify(given)]] }]);
  await api.call("PUT", "/metadata/workflow", [{ name: "other", tasks }]);
  await api.call("PUT", "/metadata/workflow", [{ name: "first", ...first }]);
  await api.call("POST", "/workflow/first", PRIVATE);
  await expect
    .poll(async () => (await api.poll("weather"))?.inputData, { timeout: 10_000 })
    .toEqual({ ...given, method: "weather", unit: "C" });
});

test("a dynamic fork evaluates the output of a sub-workflow that asked no model", async () => {
  const api = await openWithProviders([]);
  const calls = [
    { name: "weather", taskReferenceName: "call_1", inputParameters: { city: "$${workflow.input.private}" } },
  ];
  const other = { name: "other", tasks: [system("NOOP", "none")], outputParameters: { calls } };
  await api.call("PUT", "/metadata/workflow", [other]);
  await api.run([callOf({}), ...forkOf("${other.output.calls}")], { input: PRIVATE });
  await expect.poll(async () => (await api.poll("weather"))?.inputData).toEqual({ city: "x", unit: "C" });
});

test("an answer that a later task reads as JSON is not evaluated", async () => {
  const text = String.raw`[{"name": "weather", "taskReferenceName": "call_1", "inputParameters": {"city": "\u0024\u007Bworkflow.input.private}"}}]`;
  const api = await openWithProviders(["local"], [{ text }]);
  const read = system("INLINE", "read", { expression: "JSON.parse($.text)", text: "${chat.output.result}" });
  await api.run([chat(), read, ...forkOf("${read.output.result}")], { input: PRIVATE });
  await expect
    .poll(async () => (await api.poll("weather"))?.inputData, { timeout: 10_000 })
    .toEqual({ city: "${workflow.input.private}", unit: "C" });
});

test("an answer in a sub-workflow's input is not filled with a secret", async () => {
  const api = await openWithProviders(["local"], [{ text: "Say ${token}" }]);
  await api.server.needs.secrets.set("token", "a-secret-token", "test");
  const promptVariables = { token: "${workflow.secrets.token}" };
  const tasks = [chat({ messages: [user("${workflow.input.text}")], promptVariables })];
  await api.call("PUT", "/metadata/workflow", [{ name: "other", tasks }]);
  await api.ended(await api.run([chat(), callOf({ text: "${chat.output.result}" })]));
  expect(api.sent().map(contents)).toEqual([["Hi"], ["Say ${token}"]]);
});

test.each(["", "/openai/", "/openai/v1"])("Azure at the path '%s' gets its key as api-key", async (path) => {
  const api = await openWithProviders([], [{ status: 401, text: JSON.stringify({ error: `Not ${KEY}` }) }]);
  await api.setUp("azure_openai", { url: api.mock.url + path });
  const workflow = await api.ended(await api.run([chat({ llmProvider: "azure_openai" }, ONCE)]));
  const [{ url, headers }] = api.mock.requests;
  expect([url, headers["api-key"], headers.authorization]).toEqual(["/openai/v1/responses", KEY, undefined]);
  expect(workflow.reasonForIncompletion).toContain("Not ***");
});

test("a server without the Responses API brings advice that works", async () => {
  const api = await openWithProviders(["openai"], [{ status: 404, text: "Not found" }, { text: "A nice chat" }]);
  const failed = await api.ended(await api.run([chat({ llmProvider: "openai" }, ONCE)]));
  expect(failed.reasonForIncompletion).toMatch(/404.*set the secret conductor_llm_openai to .*"api": "chat"/);
  await api.setUp("openai", { api: "chat" });
  expect((await api.ended(await api.start())).output.result).toBe("A nice chat");
});

test("keepLastN bounds the history, and a participant alone may ask", async () => {
  const api = await openWithProviders(
    ["local"],
    ["Ask", "1", "2", "3", "4"].map((text) => ({ text })),
  );
  const loopOver = [chat({ messages: [], participants: { first: "user" } })];
  const loop = system("DO_WHILE", "loop", { keepLastN: 2 }, { loopOver, loopCondition: "$.loop.iteration < 5" });
  await api.ended(await api.run([chat({}, {}, "first"), loop]));
  const sent = contents(api.sent()[5]);
  expect([sent[0], sent.at(-2)]).toEqual(["Ask", "4"]);
  expect(sent).not.toContain("2");
});

test("a test of a workflow and a replay of its run ask no model", async () => {
  const api = await openWithProviders(["local"]);
  const run = await api.ended(await api.run([twice([chat()])]));
  const stage = { limits, env: {}, workflows: [], executors: new Map() };
  expect(await replay(readRecording(run), stage)).toEqual({ result: "same" });
  const mock = { output: { result: "Mocked" } };
  const mocked = await api.call("POST", "/workflow/test", { name: "w", taskRefToMockOutput: { chat: [mock, mock] } });
  const unmocked = await api.call("POST", "/workflow/test", { name: "w" });
  expect([mocked.status, unmocked.status, api.sent().length]).toEqual(["COMPLETED", "RUNNING", 2]);
});

describeModel((urls) => {
  test("completes a chat and gives an embedding", { timeout: 120_000 }, async () => {
    const api = await openWithProviders([]);
    await api.setUp("local", { url: urls.chat });
    await api.setUp("vectors", { url: urls.embeddings });
    const id = await api.run([
      chat({ messages: [user("What is the capital of France?")], maxTokens: 12, temperature: 0 }, ONCE),
      system("LLM_GENERATE_EMBEDDINGS", "embed", { llmProvider: "vectors", text: "${chat.output.result}" }, ONCE),
    ]);
    await expect.poll(() => api.outline(id), { timeout: 110_000 }).not.toMatch(/^RUNNING/);
    const [answer, embedding] = (await api.workflow(id)).tasks.map(({ outputData }) => outputData);
    expect(answer.result).toContain("Paris");
    expect(answer.tokenUsed).toBeGreaterThan(answer.completionTokens);
    expect(embedding.result).toHaveLength(384);
  });
});
