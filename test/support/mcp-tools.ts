import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

export const said = (...texts) => ({ content: texts.map((text) => ({ type: "text", text })) });

export const MIXED = [
  { type: "text", text: ' {"n": 1}' },
  { type: "image", data: "aGk=", mimeType: "image/png" },
  { type: "text", text: "12" },
  { type: "resource", resource: { uri: "file:///a.txt", text: "inside" } },
];

function withTools(events) {
  const server = new McpServer({ name: "tools", version: "1" });
  const add = { description: "Adds.", inputSchema: { a: z.number(), b: z.number() } };
  server.registerTool("add", add, ({ a, b }) => ({ ...said(`${a + b}`), structuredContent: { sum: a + b } }));
  server.registerTool("echo", { inputSchema: { text: z.string() } }, ({ text }) => said(text));
  server.registerTool("mixed", {}, () => ({ content: MIXED }));
  server.registerTool("refuse", {}, () => ({ ...said("No such order"), isError: true }));
  server.registerTool("hang", {}, async ({ signal }) => {
    events.emit("hanging");
    await once(signal, "abort");
    events.emit("stopped");
    return said();
  });
  server.registerTool("ask", { inputSchema: { method: z.string() } }, ({ method }, { sendRequest }) =>
    sendRequest({ method, params: {} }, ResultSchema).then(() => said("answered")),
  );
  server.registerTool("later", {}, ({ closeSSEStream }) => {
    closeSSEStream();
    return said("done");
  });
  return server;
}

/** A server on the official SDK. `intercept` may answer a request in its place, and then gives a true value. */
export async function serveTools({ sessions = false, json = false, resumable = false, intercept = undefined } = {}) {
  const [events, requests, open] = [new EventEmitter(), [], new Map()];
  async function connect() {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: sessions ? randomUUID : undefined,
      enableJsonResponse: json,
      ...(resumable && { eventStore: new InMemoryEventStore(), retryInterval: 1 }),
      onsessioninitialized: (id) => void open.set(id, transport),
      onsessionclosed: (id) => void open.delete(id),
    });
    await withTools(events).connect(transport);
    return transport;
  }
  const http = createServer(async (request, response) => {
    const text = await readText(request);
    const message = text ? JSON.parse(text) : undefined;
    const seen = { what: message?.method ?? request.method, message, text, url: request.url, headers: request.headers };
    requests.push(seen);
    if (intercept?.(seen, response)) return;
    const transport = open.get(request.headers["mcp-session-id"]) ?? (await connect());
    await transport.handleRequest(request, response, message);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    events,
    requests,
    open,
    calls: () => requests.filter(({ what }) => what === "tools/call"),
    close: () => void http.close().closeAllConnections(),
  };
}
