import { executorKind } from "../../engine/kinds/queued.ts";
import { ANYTHING, about, mapOf, OBJECT, STRING, settings } from "../../expressions/shapes.ts";
import { combine, eachValue } from "../values/values.ts";
import { checkUrl, repeatable } from "./http.ts";
import type { Verb } from "./verb.ts";

export const mcp: Verb = {
  takesSecrets: true,
  shape: () =>
    about(
      "Calls a tool of an MCP server. It fails if the tool reports an error.",
      settings(
        { url: about("The server's http or https URL.", STRING), tool: about("The tool's name.", STRING) },
        {
          headers: about("Request headers, by name.", mapOf(ANYTHING)),
          arguments: about("What the tool is given.", OBJECT),
        },
      ),
    ),
  compile(setting, { values }, task) {
    const [url, headers, tool, given] = ["url", "headers", "tool", "arguments"].map((key) => setting.get(key));
    if (url) checkUrl(url);
    const input = combine({
      url: url && values.text(url),
      headers: headers && eachValue(headers, (field) => repeatable(field, values)),
      tool: tool && values.text(tool),
      arguments: values.object(given),
      hasTimeout: task.get("timeout") && (() => true),
    });
    return { kind: executorKind("mcp", input) };
  },
};
