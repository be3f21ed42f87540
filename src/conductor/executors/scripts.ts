import type { Outcome } from "../../engine/run.ts";
import { type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { readJson } from "../../expressions/read-json.ts";
import type { Executor } from "../../tasks/executor.ts";
import { ScriptRunner } from "../../tasks/script/script.ts";
import { ThreadPool } from "../../tasks/thread-pool.ts";
import { asMap } from "../rows/rows.ts";
import { isJavaScript, scriptRequest } from "../scripts.ts";
import { EXECUTOR_NAMES } from "../tasks/executed.ts";
import type { JqJob, JqReply } from "./jq-thread.ts";

/** Runs a script for the attempt at hand. */
type Run = (source: string, isErrorFinal: boolean) => Promise<Outcome>;

function failure(error: string, final = false): Outcome {
  return { status: "failed", error, final, output: { error } };
}

/** The executors that only compute, by name. Tests and replays run these and no others. */
export function scriptExecutors(limits: Limits): Record<string, Executor> {
  const runner = new ScriptRunner(limits);
  const executor = (work: (input: JsonObject, run: Run) => Promise<Outcome>): Executor => ({
    get slots() {
      return runner.slots;
    },
    repeatable: true,
    onlyComputes: true,
    run: (input, signal, context) =>
      work(asMap(input), async (source, isErrorFinal) => {
        const result = await runner.run(scriptRequest(source, asMap(input)), signal, context);
        if (result.kind === "aborted") return { status: "canceled" };
        if (result.kind === "failed") return failure(result.error, isErrorFinal && !result.limit);
        return { status: "succeeded", output: { result: result.value ?? null } };
      }),
    close: () => runner.close(),
  });

  return {
    [EXECUTOR_NAMES.INLINE]: executor(async (input, run) => {
      const { expression } = input;
      const evaluatorType = input.evaluatorType ?? "javascript";
      if (typeof expression !== "string" || !expression.trim())
        return failure("Empty 'expression' in the INLINE task's input", true);
      if (evaluatorType === "value-param")
        return { status: "succeeded", output: { result: member(input, expression) ?? null } };
      return isJavaScript(evaluatorType)
        ? run(expression, true)
        : failure(`Unknown evaluator '${evaluatorType}' in INLINE task.`, true);
    }),
    [EXECUTOR_NAMES.LAMBDA]: executor(async (input, run) => {
      const { scriptExpression: body } = input;
      if (typeof body !== "string" || !body.trim())
        return { status: "failed", error: "Empty 'scriptExpression' in the LAMBDA task's input" };
      return run(`(function () {${body}\n})()`, false);
    }),
    [EXECUTOR_NAMES.JSON_JQ_TRANSFORM]: jqExecutor(limits),
  };
}

function jqExecutor(limits: Limits): Executor {
  const pool = new ThreadPool<JqJob, JqReply>("#jq-thread", limits);
  return {
    get slots() {
      return pool.slots;
    },
    repeatable: true,
    onlyComputes: true,
    async run(input, signal, { giveBack, reserve }) {
      const query = member(input, "queryExpression");
      if (typeof query !== "string")
        return { status: "failed", error: "Missing 'queryExpression' in input parameters" };
      const result = await pool.run({ query, json: stringifyJson(input) }, signal, giveBack);
      if (result.kind === "timeout") return failure(overLimit("The query's time", "scriptMs", limits));
      if (result.kind === "aborted") return { status: "canceled" };
      if (result.kind === "crashed") return failure(`jq failed: ${result.message}`);
      if ("error" in result.reply) return failure(result.reply.error);
      await reserve(result.reply.list.length);
      const resultList = await readJson(result.reply.list, "The query's result", limits).catch((error: Error) => error);
      if (!Array.isArray(resultList)) return failure((resultList as Error).message);
      return { status: "succeeded", output: { result: resultList[0] ?? null, resultList } };
    },
    close: () => pool.close(),
  };
}
