import type { Outcome } from "../../engine/run.ts";
import { type Json, stringifyJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { readJson } from "../../expressions/read-json.ts";
import type { Executor, ExecutorContext } from "../executor.ts";
import { POOL_SIZE, ThreadPool } from "../thread-pool.ts";
import type { ScriptReply } from "./thread.ts";

/** `limit` is true when time, memory or stack ran out. */
type ScriptResult =
  | { kind: "returned"; value: Json | undefined }
  | { kind: "failed"; error: string; limit: boolean }
  | { kind: "aborted" };

/** Runs `{ code, globals }` in the sandbox on other threads, which start on first use. */
export class ScriptRunner {
  private readonly pool: ThreadPool<string, ScriptReply>;

  constructor(private readonly limits: Limits) {
    this.pool = new ThreadPool("#script-thread", limits);
  }

  get slots(): number {
    return this.pool.slots;
  }

  async run(
    input: Json,
    signal: AbortSignal,
    { giveBack, reserve }: Partial<ExecutorContext> = {},
  ): Promise<ScriptResult> {
    const result = await this.pool.run(stringifyJson(input), signal, giveBack);
    if (result.kind === "aborted") return result;
    if (result.kind === "timeout")
      return { kind: "failed", error: overLimit("The script's time", "scriptMs", this.limits), limit: true };
    if (result.kind === "crashed") throw new Error(`The script's thread failed: ${result.message}`);
    const { reply } = result;
    if ("error" in reply) return { kind: "failed", ...reply };
    await reserve?.(reply.json?.length ?? 0);
    const value = reply.json === undefined ? undefined : await readJson(reply.json, "The script's result", this.limits);
    return { kind: "returned", value };
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}

export function outcomeOfScript(result: ScriptResult): Outcome {
  if (result.kind === "aborted") return { status: "canceled" };
  if (result.kind === "failed") return { status: "failed", error: result.error };
  return { status: "succeeded", output: result.value === undefined ? {} : result.value };
}

export function scriptExecutor({ limits }: { limits: Limits }): Executor {
  const runner = new ScriptRunner(limits);
  return {
    slots: POOL_SIZE,
    repeatable: true,
    run: async (input, signal, { reserve }) => outcomeOfScript(await runner.run(input, signal, { reserve })),
    close: () => runner.close(),
  };
}
