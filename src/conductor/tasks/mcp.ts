import type { StepContext } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Module } from "../modules.ts";
import type { TaskType } from "../rows/node.ts";
import { ROW_STATE } from "../rows/row-state.ts";
import { aiRetryDelayMs, noteQuotedPaths } from "./ai.ts";
import { moduleType } from "./module.ts";

export function mcpType(type: Module): TaskType {
  const module = moduleType(type);
  // Conductor gives the type as the row's taskDefName too.
  const takeOver = (step: StepContext, attempt: Attempt): void => ROW_STATE.set(step, attempt, { taskType: type });
  return {
    ...module,
    compile(site) {
      const usual = module.compile(site);
      return {
        ...usual,
        takeOver,
        prepare(step, attempt) {
          if (site.surroundings.modules.has(type)) takeOver(step, attempt);
          usual.prepare?.(step, attempt);
        },
        resume(step, attempt, cue) {
          if (cue.type === "executed") noteQuotedPaths(step, cue.outcome);
          usual.resume?.(step, attempt, cue);
        },
        // A tool that may have acted is called again only where someone has asked for retries.
        retryDelayMs: (failed, usualMs) =>
          failed.cause === "lost" && type === "CALL_MCP_TOOL" ? usualMs : aiRetryDelayMs(site.task, failed, usualMs),
      };
    },
  };
}
