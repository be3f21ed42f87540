import type { Limits } from "../expressions/limits.ts";
import type { DialectSettings } from "../service/dialect-api.ts";
import type { Needs } from "../service/needs.ts";
import { Publishers } from "../tasks/brokers/publishers.ts";
import type { Executor } from "../tasks/executor.ts";
import { ConductorDialect } from "./dialect.ts";
import { conductorHttpExecutor } from "./executors/http.ts";
import { jdbcExecutor } from "./executors/jdbc.ts";
import { kafkaPublishExecutor } from "./executors/kafka-publish.ts";
import { scriptExecutors } from "./executors/scripts.ts";
import { readModules } from "./modules.ts";
import { EXECUTOR_NAMES } from "./tasks/executed.ts";

/** Throws if the settings are not valid, which is before there is a store to close. */
export function conductorInstaller({ conductorModules }: DialectSettings = {}): (needs: Needs) => void {
  const modules = readModules(conductorModules);
  return (needs) => needs.definitions.register(new ConductorDialect(needs, process.env, modules));
}

export function conductorExecutors(limits: Limits): Record<string, Executor> {
  return {
    ...scriptExecutors(limits),
    [EXECUTOR_NAMES.HTTP]: conductorHttpExecutor(limits),
    [EXECUTOR_NAMES.JDBC]: jdbcExecutor(limits),
    [EXECUTOR_NAMES.KAFKA_PUBLISH]: kafkaPublishExecutor(limits, new Publishers()),
  };
}
