import { isObject, type Json, type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { readJson, unlessSyntax } from "../../expressions/read-json.ts";
import type { Executor } from "../../tasks/executor.ts";
import type { Ask, Failure } from "../../tasks/mcp/session.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap } from "../rows/rows.ts";

/** What one of the two types does in its session, and how Conductor words its failures. */
interface McpTask {
  problem?(input: JsonObject): string | undefined;
  failedTo(input: JsonObject): string;
  beforeRpcError: string;
  work(ask: Ask, input: JsonObject, limits: Limits): Promise<JsonObject>;
}

/** Conductor's defaults. */
const TIMEOUTS = { connectTimeoutMs: 60_000, readTimeoutMs: 600_000 };
const MAX_PAGES = 1000;
/** The keywords that Conductor keeps at the top of a tool's schema. */
const SCHEMA_KEYS = ["type", "properties", "required", "additionalProperties", "$defs", "definitions"];

export const LIST_TOOLS: McpTask = {
  failedTo: () => "list MCP tools from",
  beforeRpcError: "JSON-RPC error: ",
  async work(ask) {
    const pages: Json[][] = [];
    for (let cursor: Json | undefined = ""; typeof cursor === "string"; ) {
      const { tools, nextCursor }: JsonObject = await ask("tools/list", cursor ? { cursor } : undefined);
      if (!Array.isArray(tools)) throw new Error("Invalid response: 'tools' field is missing or not an array");
      if (pages.push(tools) > MAX_PAGES) throw new Error(`The list of tools has more than ${MAX_PAGES} pages`);
      cursor = nextCursor || undefined;
    }
    const tools = pages.flat().map((tool) => ({
      ...only(tool, ["name", "description"]),
      inputSchema: only(member(tool, "inputSchema"), SCHEMA_KEYS),
    }));
    return { tools };
  },
};

export const CALL_TOOL: McpTask = {
  problem({ method, arguments: given }) {
    if (!method) return 'The input has no "method"';
    return isObject(given ?? {}) ? undefined : '"arguments" must be a map';
  },
  failedTo: ({ method = null }) => `call MCP tool '${javaText(method)}' on`,
  beforeRpcError: "",
  async work(ask, { method = null, arguments: given }, limits) {
    const { contentOf } = await import("../../tasks/mcp/session.ts");
    const result = await ask("tools/call", { name: javaText(method), arguments: given ?? {} });
    const content: Json[] = [];
    for (const item of contentOf(result)) {
      const kept = only(item, ["type", "text", "data", "mimeType", "resource", "uri"]);
      const { type, text } = item;
      content.push(
        type === "text" && typeof text === "string" ? { ...kept, parsed: await parsed(text, limits) } : kept,
      );
    }
    // As on Conductor, a tool's own error completes the task.
    return { content, ...only(result, content.length > 0 ? ["isError"] : ["isError", "structuredContent"]) };
  },
};

export function conductorMcpExecutor(task: McpTask, limits: Limits): Executor {
  return {
    slots: limits.httpSlots,
    repeatable: false,
    async run(given, signal, { reserve, guard }) {
      const input = asMap(given);
      const url = javaText(input.mcpServer ?? null);
      const describe = ({ message, status, body, rpcError }: Failure): string => {
        const refusal = status && `HTTP ${status} error from MCP server: ${body}`;
        const reason = rpcError ? task.beforeRpcError + stringifyJson(rpcError) : refusal || message;
        return `Task execution failed: Failed to ${task.failedTo(input)} ${url}: ${reason}`;
      };
      const problem = input.mcpServer ? task.problem?.(input) : 'The input has no "mcpServer"';
      if (problem) return { status: "failed", error: describe({ message: problem }) };
      const headers = Object.entries(asMap(input.headers)).flatMap(([name, value]): [string, string][] =>
        value === null ? [] : [[name, javaText(value)]],
      );
      const { inSession } = await import("../../tasks/mcp/session.ts");
      // Conductor sends no `initialize`, so a server that was written for it may not know that.
      const options = { limits, signal, reserve, guard: await guard?.(), describe, mayOmitHandshake: true };
      return inSession({ url, headers }, { ...options, ...TIMEOUTS }, async (ask) => ({
        status: "succeeded",
        output: await task.work(ask, input, limits),
      }));
    },
  };
}

/** Conductor leaves out what is null. */
function only(map: Json | undefined, keys: string[]): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, member(map, key) ?? null]).filter(([, value]) => value !== null));
}

/** Only a map or a list counts as JSON. */
async function parsed(text: string, limits: Limits): Promise<Json> {
  return (/^\s*[[{]/.test(text) && (await readJson(text, "The tool's text", limits).catch(unlessSyntax))) || text;
}
