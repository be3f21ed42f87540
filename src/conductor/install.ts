import type { Limits } from "../expressions/limits.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Executor } from "../tasks/executor.ts";
import { ConductorDialect } from "./dialect.ts";

export function installConductor(runtime: Runtime): void {
  runtime.definitions.register(new ConductorDialect(runtime, process.env));
}

export function conductorExecutors(_limits: Limits): Record<string, Executor> {
  return {};
}
