import type { Limits } from "../expressions/limits.ts";
import type { Needs } from "../service/needs.ts";
import type { Executor } from "../tasks/executor.ts";
import { ConductorDialect } from "./dialect.ts";
import { conductorHttpExecutor } from "./executors/http.ts";
import { scriptExecutors } from "./executors/scripts.ts";
import { EXECUTOR_NAMES } from "./tasks/executed.ts";

export function installConductor(needs: Needs): void {
  needs.definitions.register(new ConductorDialect(needs, process.env));
}

export function conductorExecutors(limits: Limits): Record<string, Executor> {
  return { ...scriptExecutors(limits), [EXECUTOR_NAMES.HTTP]: conductorHttpExecutor(limits) };
}
