import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openTest } from "../../src/library/index.ts";
import { Guard } from "../../src/tasks/guard.ts";
import { mcpExecutor } from "../../src/tasks/mcp/executor.ts";
import { inSession } from "../../src/tasks/mcp/session.ts";
import { MIXED, said, serveTools } from "../support/mcp-tools.ts";
import { openFlow } from "../support/one-flow.ts";
import { start } from "./context.ts";

const STREAM = { "content-type": "text/event-stream" };
const executor = mcpExecutor({ limits: { ...DEFAULT_LIMITS, payloadBytes: 500_000 } });
const call = ({ url }, tool, given = {}, more = {}) => start(executor, { url, tool, arguments: given, ...more });

async function serve(options = {}) {
  const server = await serveTools(options);
  onTestFinished(server.close);
  return server;
}

const answering = (answer) =>
  serve({ sessions: true, intercept: (seen, response) => seen.what === "tools/call" && answer(response, seen) });

test.each([{}, { json: true }, { sessions: true }, { sessions: true, json: true }])(
  "a tool is called once on a server with %o, and no session is left",
  async (options) => {
    const server = await serve(options);
    const output = { text: "3", value: { sum: 3 }, ...said("3") };
    expect(await call(server, "add", { a: 1, b: 2 }).outcome).toEqual({ status: "succeeded", output });
    expect([server.calls().length, server.open.size]).toEqual([1, 0]);
  },
);

test("the text items are joined, and every item is kept", async () => {
  const { output } = await call(await serve(), "mixed").outcome;
  expect(output).toEqual({ text: ' {"n": 1}\n12', value: null, content: MIXED });
});

test("a large answer arrives whole, once there is room for it", async () => {
  const [{ url }, text, reserve] = [await serve(), "é€".repeat(40_000), vi.fn()];
  const { output } = await start(executor, { url, tool: "echo", arguments: { text } }, { reserve }).outcome;
  expect([output.text === text, reserve.mock.calls.length]).toEqual([true, 1]);
});

test.each(["application/json", "text/event-stream"])("JSON is lossless both ways in %s", async (type) => {
  const exact = '{"id":12345678901234567890,"f":1.0,"__proto__":{"a":1}}';
  const server = await answering((response, { message }) => {
    const content = '[{"type":"text","text":"","annotations":{"priority":1.0}}]';
    const json = `{"jsonrpc":"2.0","id":${message.id},"result":{"content":${content},"structuredContent":${exact}}}`;
    return response
      .writeHead(200, { "content-type": type })
      .end(type.endsWith("json") ? json : `data: ${json}\r\n\r\n`);
  });
  const { output } = await call(server, "x", parseJson(exact)).outcome;
  expect(stringifyJson(output.value)).toBe(exact);
  expect(server.calls()[0].text).toContain(exact);
});

test.each([
  ["refuse", {}, 'The tool "refuse" failed: No such order'],
  ["nope", {}, "Tool nope not found"],
  ["add", { a: "x" }, "Invalid arguments for tool add"],
  ["add", [], '"arguments" must be a map'],
  ["ask", { method: "sampling/createMessage" }, "Method not found"],
  ["ask", { method: "elicitation/create" }, "Method not found"],
  ["ask", { method: "roots/list" }, "Method not found"],
])("%s with %o fails, and is not lost", async (tool, given, reason) => {
  const { status, error, cause } = await call(await serve({ sessions: true }), tool, given).outcome;
  expect([status, error, cause]).toEqual(["failed", expect.stringContaining(reason), undefined]);
});

test("a protocol error fails with its message", async () => {
  const error = { code: -32602, message: "Unknown tool: x" };
  const server = await answering((response, { message: { id } }) =>
    response.end(JSON.stringify({ jsonrpc: "2.0", id, error })),
  );
  expect(await call(server, "x").outcome).toEqual({ status: "failed", error: 'The tool "x" failed: Unknown tool: x' });
});

test("a busy server's Retry-After is passed on", async () => {
  const server = await answering((response) => response.writeHead(429, { "retry-after": "7" }).end());
  const error = 'The tool "x" failed: The server answered 429 Too Many Requests';
  expect(await call(server, "x").outcome).toEqual({ status: "failed", error, retryAfterMs: 7000 });
});

test.each([
  ["a dropped connection", (response) => response.destroy(), "other side closed"],
  ["a stream that ends", (response) => response.writeHead(200, STREAM).end(": bye\n\n"), "no answer"],
  ["a gateway's timeout", (response) => response.writeHead(504).end(), "504 Gateway Timeout"],
  [
    "malformed content",
    (response, { message: { id } }) => response.end(JSON.stringify({ id, result: { content: 1 } })),
    "not a list",
  ],
  ["an acceptance", (response) => response.writeHead(202).end(), "no answer"],
  ["an endless stream", (response) => [response.writeHead(200, STREAM).write(": on\n\n".repeat(1e5))], "payload"],
])("%s is lost, and the call is not sent again", async (_name, answer, reason) => {
  const server = await answering(answer);
  expect(await call(server, "x").outcome).toMatchObject({ cause: "lost", error: expect.stringContaining(reason) });
  expect([server.calls().length, server.open.size]).toEqual([1, 0]);
});

test.each([
  [200, "<html>Welcome</html>", "held no answer in MCP. The URL must be that of an MCP server"],
  [200, '{"id":1,"ok":true}', "held no answer in MCP. The URL must be that of an MCP server"],
  [404, "<pre>Cannot POST /sse</pre>", "404 Not Found. The URL must be that of an MCP server"],
  [405, "", "The older SSE transport does not work"],
  [401, '{"error":"invalid_token","error_description":"It has expired"}', "401 Unauthorized: It has expired"],
  [502, "", "502 Bad Gateway"],
])("a URL that answers %i %s fails plainly, and is not lost", async (status, body, reason) => {
  const server = await serve({ intercept: (_seen, response) => response.writeHead(status).end(body) });
  expect(await call(server, "x").outcome).toEqual({ status: "failed", error: expect.stringContaining(reason) });
});

test("a server's ping is answered", async () => {
  const { output } = await call(await serve({ sessions: true }), "ask", { method: "ping" }).outcome;
  expect(output.text).toBe("answered");
});

test("a failure before the call is not lost", async () => {
  const { status, cause } = await call(await serve({ intercept: (_seen, response) => response.destroy() }), "x")
    .outcome;
  expect([status, cause]).toEqual(["failed", undefined]);
});

test("a stream that the server ends early is resumed without another call", async () => {
  const server = await serve({ sessions: true, resumable: true });
  expect(await call(server, "later").outcome).toMatchObject({ output: { text: "done" } });
  expect(server.calls()).toHaveLength(1);
});

test("a call outlasts the SDK's minute, and a cancel stops the tool and ends the session", async () => {
  const server = await serve({ sessions: true });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { abort, outcome } = call(server, "hang", {}, { hasTimeout: true });
  await once(server.events, "hanging");
  await vi.advanceTimersByTimeAsync(120_000);
  abort.abort();
  expect((await Promise.all([outcome, once(server.events, "stopped")]))[0]).toEqual({ status: "canceled" });
  expect(server.requests.slice(-2).map(({ what }) => what)).toEqual(["notifications/cancelled", "DELETE"]);
});

test("a redirect to another origin keeps the session, and drops the task's headers", async () => {
  const target = await serve({ sessions: true });
  const first = await serve({
    intercept: (_seen, response) => response.writeHead(307, { location: target.url }).end(),
  });
  const { outcome } = call(first, "echo", { text: "hi" }, { headers: { "X-Key": "k" } });
  expect(await outcome).toMatchObject({ output: { text: "hi" } });
  expect(first.requests[0].headers["x-key"]).toBe("k");
  expect(target.requests.filter(({ headers }) => headers["x-key"])).toEqual([]);
});

test("a guarded namespace does not reach the server's host", async () => {
  const { url, requests } = await serve();
  const { error } = await start(executor, { url, tool: "x" }, { guard: async () => new Guard("team") }).outcome;
  expect([error, requests]).toEqual([expect.stringContaining("the server's own host"), []]);
});

test("a name that resolves to a link-local address is not dialed", async () => {
  const network = { resolve: async () => ["fe80::1"], connect: vi.fn() };
  const options = { limits: DEFAULT_LIMITS, signal: new AbortController().signal, describe: ({ message }) => message };
  const { error } = await inSession(
    { url: "http://tools.test/", headers: [] },
    { ...options, network, chooseProxy: () => undefined },
    vi.fn(),
  );
  expect([error, network.connect.mock.calls]).toEqual([expect.stringContaining("link-local"), []]);
});

test("openTest calls no server, fills in a mock's output, and keeps to the rate", async () => {
  const [{ url, requests }, baton] = [await serve(), await openTest()];
  onTestFinished(() => baton.close());
  await baton.load({
    name: "f",
    text: `tasks: {t: {mcp: {url: "${url}", tool: add}, rate: {name: r, limit: 1, per: 1h}}}\noutputs: {t: "\${{ tasks.t.output }}"}`,
  });
  const times: number[] = [];
  await baton.mock("f", "t", () => ({ value: times.push(baton.now().getTime()) }));
  const run = async () => (await baton.wait((await baton.start("f")).id)).output.t;
  expect([await run(), await run()]).toEqual([1, 2].map((value) => ({ text: "", value, content: [] })));
  expect([times[1] - times[0] >= 3_600_000, requests]).toEqual([true, []]);
});

test("the manual's flow sends its secret, masks it, and does not evaluate the answer", async () => {
  const server = await answering((response, { message: { id }, headers }) =>
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: said(`\${{ 1 + 1 }} ${headers.authorization}`) })),
  );
  const manual = readFileSync(new URL("../../docs/models.md", import.meta.url), "utf8");
  const [source] = /^# order\.yaml.*?(?=^```)/ms.exec(manual);
  const flow = await openFlow(source.replace(/https:\S+/, server.url));
  await flow.ask("PUT", "/v1/secrets/SHOP_TOKEN", { value: "open-sesame" });
  const id = await flow.start({ order: "A7" });
  await flow.ended(id);
  const [{ headers, message }] = server.calls();
  expect([headers.authorization, message.params.arguments]).toEqual(["Bearer open-sesame", { id: "A7" }]);
  expect((await flow.ask("GET", `/v1/runs/${id}`)).attempts[0].output.text).toBe(`\${{ 1 + 1 }} Bearer ***`);
});
