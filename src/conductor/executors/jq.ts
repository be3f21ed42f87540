import { createRequire } from "node:module";
import { member, parseJson, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../../tasks/executor.ts";
import { ThreadPool } from "../../tasks/thread-pool.ts";
import type { JqJob, JqReply } from "./jq-thread.ts";
import { failure, SCRIPT_SLOTS } from "./scripts.ts";

export function jqExecutor(limits: Limits): Executor {
  const pool = new ThreadPool<JqJob, JqReply>(createRequire(import.meta.url).resolve("#jq-thread"), limits);
  return {
    slots: SCRIPT_SLOTS,
    repeatable: true,
    async run(input, signal) {
      const query = member(input, "queryExpression");
      if (typeof query !== "string")
        return { status: "failed", error: "Missing 'queryExpression' in input parameters" };
      const result = await pool.run({ query, json: stringifyJson(input) }, signal);
      if (result.kind === "aborted") return { status: "canceled" };
      if (result.kind === "crashed") return failure(`jq failed: ${result.message}`);
      if ("error" in result.reply) return failure(result.reply.error);
      const resultList = result.reply.lines.map(parseJson);
      return { status: "succeeded", output: { result: resultList[0] ?? null, resultList } };
    },
    close: () => pool.close(),
  };
}
