import { expect, test } from "vitest";
import { assess, titleOf, verdictOf } from "../../../src/conductor/import/assess.ts";
import { DEFAULT_LIMITS } from "../../../src/expressions/limits.ts";
import { choice, handler, inline, schedule, task, workflow } from "./definitions.ts";

const assessed = (inventory, allowed = []) => assess(inventory, DEFAULT_LIMITS, allowed);
const verdicts = (inventory, allowed = []) =>
  Object.fromEntries(assessed(inventory, allowed).map((item) => [titleOf(item), verdictOf(item)]));
const loop = (name, ...loopOver) => task(name, "DO_WHILE", {}, { loopCondition: "false", loopOver });
const call = (name, subWorkflowParam) => task(name, "SUB_WORKFLOW", {}, { subWorkflowParam });
const inTask = (one) => ({ workflow: [workflow("w", [one])] });
const inWorkflow = (rest) => ({ workflow: [workflow("w", undefined, rest)] });
const LLM = task("t", "LLM_INDEX_TEXT");

test.each([
  ["LLM_INDEX_TEXT", inTask(loop("l", choice("c", "1", {}, { 1: [LLM] })))],
  ["MCP", inTask(call("c", { workflowDefinition: workflow("inner", [task("t", "MCP")]) }))],
  ["MCP", inTask(task("t", "FORK_JOIN_DYNAMIC", { forkTaskInputs: [], forkTaskType: "MCP" }))],
  ["AGENT", inTask(task("t", "AGENT"))],
  ["LLM_CHAT_COMPLETE", inTask(task("t", "LLM_CHAT_COMPLETE", { llmProvider: "anthropic" }))],
  ["LLM_CHAT_COMPLETE", inTask(task("t", "LLM_CHAT_COMPLETE", { llmProvider: "openai", voice: "low" }))],
  ["python", inTask(inline("t", "1", { evaluatorType: "python" }))],
  ["python", { handler: [handler("h", "conductor:w:e", "w", { evaluatorType: "python", condition: "True" })] }],
  ["java", inTask(inline("t", "Java.type('java.util.UUID').randomUUID()"))],
  ["java", inTask(choice("t", "$.a.equals('b') ? 1 : 2", {}, { 1: [] }))],
  ["azure", inTask(task("t", "EVENT", {}, { sink: "azure:orders" }))],
  ["nats_stream", { handler: [handler("h", "nats_stream:orders", "w")] }],
  ["start_agent", { handler: [handler("h", "conductor:w:e", "w", { actions: [{ action: "start_agent" }] })] }],
  ["environment", inTask(loop("l", task("t", "SIMPLE", { at: "x ${DB_HOST}" })))],
  ["runtimeMetadata", { task: [{ name: "t", runtimeMetadata: ["TOKEN"] }] }],
])("%s is refused by name, and let in by it", (feature, inventory) => {
  expect(assessed(inventory)[0].findings).toMatchObject([{ level: "unsupported", feature }]);
  expect(Object.values(verdicts(inventory, [feature.toUpperCase()]))).toEqual(["differs"]);
});

test.each([
  ["--conductor-modules KAFKA_PUBLISH", inTask(task("t", "KAFKA_PUBLISH", { kafka_request: {} }))],
  ["--conductor-modules JDBC", inTask(task("t", "JDBC"))],
  ["--conductor-modules CALL_MCP_TOOL", inTask(task("t", "CALL_MCP_TOOL"))],
  ["--conductor-modules LIST_MCP_TOOLS", inTask(task("t", "LIST_MCP_TOOLS"))],
  ["conductor_llm_openai is set", inTask(task("t", "LLM_TEXT_COMPLETE", { llmProvider: "openAI" }))],
  ["conductor_llm_PROVIDER", inTask(task("t", "LLM_GENERATE_EMBEDDINGS", { llmProvider: "${workflow.input.by}" }))],
  ["conductor_sqs", inTask(task("t", "EVENT", {}, { sink: "sqs:orders" }))],
  ["conductor_kafka", { handler: [handler("h", "kafka:orders", "w")] }],
  ["conductor_nats", { handler: [handler("h", "jsm:orders:group", "w")] }],
  ["conductor_amqp", { handler: [handler("h", "amqp_exchange:orders?routingKey=new", "w")] }],
  ["conductor_workflow_listener", inWorkflow({ workflowStatusListenerEnabled: true })],
  ["rateLimitConfig", inWorkflow({ rateLimitConfig: { concurrentExecLimit: 1 } })],
  ["inputSchema", inWorkflow({ inputSchema: { data: { type: "object" } } })],
  ["failureWorkflow", inWorkflow({ failureWorkflow: "${workflow.input.undo}" })],
  ["ref__1__2", inTask(loop("outer", loop("inner", task("t"))))],
  ["JSON.stringify", inTask(inline("t", "JSON.stringify($.a)"))],
  ["secret TOKEN", inTask(task("t", "SIMPLE", { a: ["${workflow.secrets.TOKEN}"] }))],
  ["CONDUCTOR_ENV_REGION", inWorkflow({ outputParameters: { a: "${workflow.env.REGION}" } })],
  ["JsonPath", inTask(task("t", "SIMPLE", { a: "${workflow.input.list.max()}" }))],
  ["uri", inTask(task("t", "HTTP", { uri: "/a%20b", method: "GET" }))],
  ["rate limit", { task: [{ name: "t", rateLimitPerFrequency: 5 }] }],
  ["idempotencyKey", { schedule: [schedule("s", "w", { startWorkflowRequest: { name: "w", idempotencyKey: "k" } })] }],
])("a difference in %s is told", (word, inventory) => {
  expect(assessed(inventory)[0].findings).toMatchObject([{ level: "differs", message: expect.stringContaining(word) }]);
});

test("what only looks like a finding is the same", () => {
  const tasks = [
    inline("a", "'x.equals(y) and Java.type' // $.m.keySet()"),
    inline("b", "var set = { remove(item) { return item; } }; set.remove($.m.get('k'))"),
    task("STEP", "SIMPLE", { id: "${CPEWF_TASK_ID}", literal: "$${HOME}" }),
    task("c", "EVENT", { all: "${STEP}" }, { sink: "conductor:done" }),
    call("d", { name: "missing on both" }),
  ];
  expect(assessed({ workflow: [workflow("w", tasks)] })[0].findings).toEqual([]);
});

test("what is not valid is refused with its cause, whatever is allowed, and stops no other", () => {
  const inventory = {
    task: [null, { name: "slow", timeoutSeconds: 5 }],
    workflow: [workflow("empty", []), workflow("fine")],
    schedule: [schedule("never", "fine", { cronExpression: "0 2 * * *" })],
  };
  expect(assessed(inventory, ["undefined"]).map(({ findings }) => findings[0]?.message)).toEqual([
    expect.stringContaining("must be an object"),
    expect.stringContaining("responseTimeoutSeconds"),
    expect.stringContaining("cannot be empty"),
    undefined,
    expect.stringContaining("six fields"),
  ]);
});

test("a refusal reaches all that would fail for it, and older versions warn that they stand in", () => {
  const inventory = {
    task: [{ name: "secretive", runtimeMetadata: ["TOKEN"] }],
    workflow: [
      workflow("a_grandparent", undefined, { failureWorkflow: "parent" }),
      workflow("child", [LLM], { version: 2 }),
      workflow("child"),
      workflow("parent", [call("c", { name: "child" })]),
      workflow("pinned", [call("c", { name: "child", version: 1 })]),
      workflow("user", [task("secretive")]),
    ],
    handler: [handler("h", "conductor:w:e", "parent")],
    schedule: [schedule("s", "a_grandparent")],
  };
  expect(Object.entries(verdicts(inventory)).filter(([, verdict]) => verdict !== "unsupported")).toEqual([
    ["workflow child version 1", "differs"],
    ["workflow pinned version 1", "same"],
  ]);
  expect(Object.values(verdicts(inventory, ["LLM_INDEX_TEXT", "runtimeMetadata"]))).not.toContain("unsupported");
});

test("an entry that is no definition is refused, and stops no other", () => {
  const items = assessed({ task: [null, 7, { name: { toString: 1 } }, { name: "z" }] });
  expect(items.map(verdictOf).sort()).toEqual(["same", "unsupported", "unsupported", "unsupported"]);
});

test("an AMQP parameter that would lose messages is told", () => {
  const { findings } = assessed(
    inTask(task("t", "EVENT", {}, { sink: "amqp_queue:q?durable=true&autoDelete=true" })),
  )[0];
  expect(findings.map(({ message }) => message)).toEqual([
    expect.stringContaining("conductor_amqp"),
    expect.stringContaining("never exclusive"),
  ]);
});
