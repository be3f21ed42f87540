import { createRequire } from "node:module";
import type { Outcome } from "../../engine/run.ts";
import { type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { readJson } from "../../expressions/read-json.ts";
import type { Executor } from "../../tasks/executor.ts";
import { ScriptRunner } from "../../tasks/script/script.ts";
import { POOL_SIZE, ThreadPool } from "../../tasks/thread-pool.ts";
import { asMap } from "../rows/rows.ts";
import { isJavaScript, scriptRequest } from "../scripts.ts";
import { EXECUTOR_NAMES } from "../tasks/executed.ts";
import type { JqJob, JqReply } from "./jq-thread.ts";

/** More than there are threads, so that the next jobs are claimed while these run. */
const SCRIPT_SLOTS = POOL_SIZE * 16;

function failure(error: string, final = false): Outcome {
  return { status: "failed", error, final, output: { error } };
}

/** The executors that only compute, by name. Tests and replays run these and no others. */
export function scriptExecutors(limits: Limits): Record<string, Executor> {
  const runner = new ScriptRunner(limits);
  async function run(source: string, input: JsonObject, signal: AbortSignal, isErrorFinal: boolean): Promise<Outcome> {
    const result = await runner.run(scriptRequest(source, input), signal);
    if (result.kind === "aborted") return { status: "canceled" };
    if (result.kind === "failed") return failure(result.error, isErrorFinal && !result.limit);
    return { status: "succeeded", output: { result: result.value ?? null } };
  }
  const executor = (work: (input: JsonObject, signal: AbortSignal) => Promise<Outcome>): Executor => ({
    slots: SCRIPT_SLOTS,
    repeatable: true,
    run: (input, signal) => work(asMap(input), signal),
    close: () => runner.close(),
  });

  return {
    [EXECUTOR_NAMES.INLINE]: executor(async (input, signal) => {
      const { expression } = input;
      const evaluatorType = input.evaluatorType ?? "javascript";
      if (typeof expression !== "string" || !expression.trim())
        return failure("Empty 'expression' in the INLINE task's input", true);
      if (evaluatorType === "value-param")
        return { status: "succeeded", output: { result: member(input, expression) ?? null } };
      return isJavaScript(evaluatorType)
        ? run(expression, input, signal, true)
        : failure(`Unknown evaluator '${evaluatorType}' in INLINE task.`, true);
    }),
    [EXECUTOR_NAMES.LAMBDA]: executor(async (input, signal) => {
      const { scriptExpression: body } = input;
      if (typeof body !== "string" || !body.trim())
        return { status: "failed", error: "Empty 'scriptExpression' in the LAMBDA task's input" };
      return run(`(function () {${body}\n})()`, input, signal, false);
    }),
    [EXECUTOR_NAMES.JSON_JQ_TRANSFORM]: jqExecutor(limits),
  };
}

function jqExecutor(limits: Limits): Executor {
  const pool = new ThreadPool<JqJob, JqReply>(createRequire(import.meta.url).resolve("#jq-thread"), limits);
  return {
    slots: SCRIPT_SLOTS,
    repeatable: true,
    async run(input, signal) {
      const query = member(input, "queryExpression");
      if (typeof query !== "string")
        return { status: "failed", error: "Missing 'queryExpression' in input parameters" };
      const result = await pool.run({ query, json: stringifyJson(input) }, signal);
      if (result.kind === "timeout") return failure(overLimit("The query's time", "scriptMs", limits));
      if (result.kind === "aborted") return { status: "canceled" };
      if (result.kind === "crashed") return failure(`jq failed: ${result.message}`);
      if ("error" in result.reply) return failure(result.reply.error);
      const resultList = await readJson(result.reply.list, "The query's result", limits).catch((error: Error) => error);
      if (!Array.isArray(resultList)) return failure((resultList as Error).message);
      return { status: "succeeded", output: { result: resultList[0] ?? null, resultList } };
    },
    close: () => pool.close(),
  };
}
