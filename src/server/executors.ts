import type { Limits } from "../expressions/limits.ts";
import { commandExecutor } from "../tasks/command.ts";
import type { Executor } from "../tasks/executor.ts";
import { httpExecutor } from "../tasks/http.ts";
import { scriptExecutor } from "../tasks/script.ts";

/** The executors that a flow's verbs name. */
export function flowExecutors(workDir: string, limits: Limits): Record<string, Executor> {
  return {
    command: commandExecutor({ workDir, limits }),
    http: httpExecutor({ limits }),
    script: scriptExecutor({ limits }),
  };
}
