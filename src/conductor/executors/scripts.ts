import type { Outcome } from "../../engine/run.ts";
import { type JsonObject, member } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../../tasks/executor.ts";
import { ScriptRunner } from "../../tasks/script/script.ts";
import { POOL_SIZE } from "../../tasks/thread-pool.ts";
import { asMap } from "../rows/rows.ts";
import { isJavaScript, scriptRequest } from "../scripts.ts";

/** More than there are threads, so that the next jobs are claimed while these run. */
export const SCRIPT_SLOTS = POOL_SIZE * 16;

export function failure(error: string, final = false): Outcome {
  return { status: "failed", error, final, output: { error } };
}

export function scriptExecutors(limits: Limits): { inline: Executor; lambda: Executor } {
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
    inline: executor(async (input, signal) => {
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
    lambda: executor(async (input, signal) => {
      const { scriptExpression: body } = input;
      if (typeof body !== "string" || !body.trim())
        return { status: "failed", error: "Empty 'scriptExpression' in the LAMBDA task's input" };
      return run(`(function () {${body}\n})()`, input, signal, false);
    }),
  };
}
