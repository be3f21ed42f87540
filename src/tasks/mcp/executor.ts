import { isObject, type Json, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../executor.ts";
import { DEFAULT_TIMEOUTS, pairsOf } from "../http/http.ts";
import { inputText } from "../input-text.ts";

type McpInput = { url: Json; headers?: JsonObject; tool: Json; arguments?: Json; hasTimeout?: boolean };

export function mcpExecutor({ limits }: { limits: Limits }): Executor {
  return {
    slots: limits.httpSlots,
    repeatable: false,
    async run(input, signal, { reserve, guard }) {
      const { url, headers, tool, arguments: given = {}, hasTimeout } = input as McpInput;
      if (!isObject(given)) return { status: "failed", error: '"arguments" must be a map' };
      const { contentOf, inSession } = await import("./session.ts");
      const name = inputText(tool);
      const describe = ({ message }: { message: string }): string => `The tool "${name}" failed: ${message}`;
      const timeouts = hasTimeout ? undefined : DEFAULT_TIMEOUTS;
      const options = { limits, signal, reserve, guard: await guard?.(), describe, ...timeouts };
      return inSession({ url: inputText(url), headers: pairsOf(headers) }, options, async (ask) => {
        const result = await ask("tools/call", { name, arguments: given });
        const content = contentOf(result);
        const text = content.flatMap((item) => (item.type === "text" ? inputText(item.text ?? "") : [])).join("\n");
        const output = { text, value: result.structuredContent ?? null, content };
        if (result.isError !== true) return { status: "succeeded", output };
        return { status: "failed", output, error: describe({ message: text || "It gave no reason" }) };
      });
    },
  };
}
