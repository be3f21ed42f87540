import type { Limits } from "../expressions/limits.ts";
import type { DialectSettings } from "../service/dialect-api.ts";
import type { Needs } from "../service/needs.ts";
import type { Executor } from "../tasks/executor.ts";
import { STORED_KINDS } from "../triggers/table.ts";
import { ConductorDialect } from "./dialect.ts";
import { EVENT_KIND, eventKind } from "./events/triggers.ts";
import { eventExecutor } from "./executors/event.ts";
import { conductorHttpExecutor } from "./executors/http.ts";
import { jdbcExecutor } from "./executors/jdbc.ts";
import { kafkaPublishExecutor } from "./executors/kafka-publish.ts";
import { llmExecutor } from "./executors/llm.ts";
import { CALL_TOOL, conductorMcpExecutor, LIST_TOOLS } from "./executors/mcp.ts";
import { scriptExecutors } from "./executors/scripts.ts";
import { LLM_TYPES } from "./llm/provider.ts";
import { readModules } from "./modules.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { takeFromWorkers } from "./take-from-workers.ts";
import { EXECUTOR_NAMES } from "./tasks/executed.ts";

/** Throws if the settings are not valid, which is before there is a store to close. */
export function conductorInstaller({ conductorModules }: DialectSettings = {}): (needs: Needs) => void {
  const modules = readModules(conductorModules);
  STORED_KINDS.set(EVENT_KIND, eventKind);
  return (needs) => needs.definitions.register(new ConductorDialect(needs, process.env, modules));
}

/** What a server does once its store is open. */
export async function startConductor(server: Needs): Promise<void> {
  const { eventTriggers } = server.definitions.dialect(CONDUCTOR) as ConductorDialect;
  await server.runs.onceWritable(
    () => eventTriggers.declareMissing(),
    () => {},
  );
  takeFromWorkers(server);
}

export function conductorExecutors(limits: Limits): Record<string, Executor> {
  return {
    ...scriptExecutors(limits),
    [EXECUTOR_NAMES.HTTP]: conductorHttpExecutor(limits),
    [EXECUTOR_NAMES.JDBC]: jdbcExecutor(limits),
    [EXECUTOR_NAMES.KAFKA_PUBLISH]: kafkaPublishExecutor(),
    [EXECUTOR_NAMES.LIST_MCP_TOOLS]: conductorMcpExecutor(LIST_TOOLS, limits),
    [EXECUTOR_NAMES.CALL_MCP_TOOL]: conductorMcpExecutor(CALL_TOOL, limits),
    ...Object.fromEntries(LLM_TYPES.map((type) => [EXECUTOR_NAMES[type], llmExecutor(type, limits)])),
    [EXECUTOR_NAMES.EVENT]: eventExecutor(),
  };
}

export const CONDUCTOR_PARTS = { installer: conductorInstaller, start: startConductor, executors: conductorExecutors };
