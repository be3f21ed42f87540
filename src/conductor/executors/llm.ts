import type { Limits } from "../../expressions/limits.ts";
import type { Executor } from "../../tasks/executor.ts";
import type { LlmType } from "../llm/provider.ts";
import { asMap } from "../rows/rows.ts";

export function llmExecutor(type: LlmType, limits: Limits): Executor {
  return {
    slots: limits.httpSlots,
    // Each answer is paid for.
    repeatable: false,
    async run(input, signal, context) {
      const { ask } = await import("../llm/ask.ts");
      return ask(type, asMap(input), limits, signal, context);
    },
  };
}
