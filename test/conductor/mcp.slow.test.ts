import { expect, onTestFinished, test } from "vitest";
import { said, serveTools } from "../support/mcp-tools.ts";
import { openConductor } from "./api.ts";
import { system } from "./shapes.ts";

const [LIST, CALL] = ["LIST_MCP_TOOLS", "CALL_MCP_TOOL"];

async function serve(options = {}) {
  const server = await serveTools(options);
  onTestFinished(server.close);
  return server;
}

/** Knows nothing of `initialize`, which Conductor never sends. */
function bare(answer) {
  return serve({
    intercept({ what, message: { id, params } }, response) {
      const reply = what === "initialize" ? { error: { code: -32601, message: "No" } } : answer(params);
      return reply.status
        ? response.writeHead(reply.status).end("busy")
        : response.end(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
    },
  });
}

async function rowsOf(type, { url }, input = {}, fields = {}) {
  const api = await openConductor({ conductorModules: ["mcp"] });
  const id = await api.run([system(type, "t", { mcpServer: url, ...input }, fields)]);
  await expect.poll(async () => (await api.workflow(id)).status, { timeout: 20_000 }).not.toBe("RUNNING");
  return (await api.workflow(id)).tasks;
}

const text = (text, parsed = text) => ({ type: "text", text, parsed });

// The outputs and the words are those of Conductor 3.32.1, but for what docs/conductor.md lists.
test.each([
  ["add", { content: [text("3")] }],
  ["refuse", { content: [text("No such order")], isError: true }],
  ["nope", { content: [text("MCP error -32602: Tool nope not found")], isError: true }],
  [
    "mixed",
    {
      content: [
        text(' {"n": 1}', { n: 1 }),
        { type: "image", data: "aGk=", mimeType: "image/png" },
        text("12"),
        { type: "resource", resource: { uri: "file:///a.txt", text: "inside" } },
      ],
    },
  ],
])("a call of %s completes", async (method, output) => {
  const server = await serve({ sessions: true });
  const [row] = await rowsOf(CALL, server, { method, arguments: { a: 1, b: 2 }, headers: { "X-N": 5 } });
  expect([row.status, row.taskDefName, row.outputData]).toEqual(["COMPLETED", CALL, output]);
  expect(server.calls().map(({ headers }) => headers["x-n"])).toEqual(["5"]);
});

test("text that only begins like JSON stays text", async () => {
  const server = await bare(() => ({ result: { ...said("[1,", ""), isError: false } }));
  const [{ outputData }] = await rowsOf(CALL, server, { method: "x" });
  expect(outputData).toEqual({ content: [text("[1,"), text("")], isError: false });
});

test("every page of tools is listed, with the keywords that Conductor keeps", async () => {
  const kept = { type: "object", properties: { p: { title: "P" } }, additionalProperties: false };
  const first = { tools: [{ name: "a", title: "A", inputSchema: { ...kept, title: "T" } }], nextCursor: "2" };
  const last = { name: "b", description: "B", inputSchema: { type: "object" } };
  const [{ outputData }] = await rowsOf(LIST, await bare((params) => ({ result: params ? { tools: [last] } : first })));
  expect(outputData).toEqual({ tools: [{ name: "a", inputSchema: kept }, last] });
});

const error = { code: -32602, message: "Unknown tool: x", data: { a: 1 } };

test.each([
  [CALL, { status: 503 }, "call MCP tool 'x' on URL: HTTP 503 error from MCP server: busy"],
  [CALL, { error }, `call MCP tool 'x' on URL: ${JSON.stringify(error)}`],
  [LIST, { error }, `list MCP tools from URL: JSON-RPC error: ${JSON.stringify(error)}`],
])("%s fails on %j, and heeds a retryCount of 0", async (type, reply, words) => {
  const server = await bare(() => reply);
  const rows = await rowsOf(type, server, { method: "x" }, { taskDefinition: { name: "t", retryCount: 0 } });
  const reasonForIncompletion = `Task execution failed: Failed to ${words.replace("URL", server.url)}`;
  expect(rows).toMatchObject([{ status: "FAILED", reasonForIncompletion }]);
});

test("with no definition, a refused call is tried again after 2 s", async () => {
  const [api, { url }] = [await openConductor({ conductorModules: ["mcp"] }), await bare(() => ({ status: 503 }))];
  const id = await api.run([system(CALL, "t", { mcpServer: url, method: "x" })]);
  await expect.poll(() => api.outline(id), { timeout: 20_000 }).toBe("RUNNING t:FAILED t:SCHEDULED");
  expect((await api.workflow(id)).tasks[1].callbackAfterSeconds).toBe(2);
});

test.each([
  ["a dropped connection", (response) => response.destroy()],
  ["a gateway's timeout", (response) => response.writeHead(504).end()],
])("with no definition, a call that ends in %s is not sent again", async (_name, answer) => {
  const server = await serve({ intercept: ({ what }, response) => what === "tools/call" && answer(response) });
  expect(await rowsOf(CALL, server, { method: "x" })).toMatchObject([{ status: "TIMED_OUT" }]);
  expect(server.calls()).toHaveLength(1);
});

test("without the module, the task is left to a worker", async () => {
  const [api, { url, requests }] = [await openConductor(), await serve()];
  const id = await api.run([system(CALL, "t", { mcpServer: url, method: "mixed" })]);
  const { text } = await api.server.request("GET", `/v1/runs/${id}/why`);
  expect(text).toContain("Baton runs it itself with --conductor-modules CALL_MCP_TOOL");
  await api.work(CALL);
  expect([await api.outline(id), requests]).toEqual(["COMPLETED t:COMPLETED", []]);
});

test("a test of a workflow calls no server", async () => {
  const [api, { url, requests }] = [await openConductor({ conductorModules: ["mcp"] }), await serve()];
  await api.define([system(LIST, "l", { mcpServer: url }), system(CALL, "c", { mcpServer: url, method: "mixed" })]);
  const taskRefToMockOutput = { l: [{ status: "COMPLETED", output: { tools: [] } }] };
  const { tasks } = await api.call("POST", "/workflow/test", { name: "w", taskRefToMockOutput });
  expect([tasks.map(({ status }) => status), requests]).toEqual([["COMPLETED", "SCHEDULED"], []]);
});

test("a path in a tool's answer stays text in the children of a dynamic fork", async () => {
  const path = `\${workflow.input.hidden}`;
  const child = { name: "c", taskReferenceName: "c", inputParameters: { path } };
  const { url } = await bare(() => ({ result: said(JSON.stringify([child])) }));
  const api = await openConductor({ conductorModules: ["mcp"] });
  const children = { tasks: `\${t.output.content[0].parsed}`, inputs: { c: {} } };
  const params = { dynamicForkTasksParam: "tasks", dynamicForkTasksInputParamName: "inputs" };
  const tasks = [
    system(CALL, "t", { mcpServer: url, method: "x" }),
    system("FORK_JOIN_DYNAMIC", "f", children, params),
  ];
  const id = await api.run([...tasks, system("JOIN", "j", {})], { input: { hidden: "seen" } });
  await expect.poll(() => api.outline(id), { timeout: 20_000 }).toContain("c:SCHEDULED");
  expect((await api.poll("c")).inputData).toEqual({ path });
});
