import type { Repository } from "../catalog/dialect.ts";
import type { Store } from "../store/store.ts";
import type { Trigger } from "../triggers/trigger.ts";
import { type Registry, textOf } from "./registry.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { savedOf } from "./schedules/schedule.ts";
import type { WorkflowDef } from "./schemas/definitions.ts";

export function workflowRepository(workflows: Registry<WorkflowDef>, store: Store): Repository {
  const startedBy = (trigger: Trigger): string => String(savedOf(trigger).schedule.startWorkflowRequest.name);
  return {
    names: () => workflows.names(),
    versions: (name) =>
      workflows.versions(name).map(({ version, description }) => ({ version, description: description ?? null })),
    async read(name, version) {
      const def = workflows.get(name, version);
      const text = textOf(def);
      return text ? { source: text, text, savedAt: def?.updateTime || def?.createTime } : undefined;
    },
    triggersOf: async (name) =>
      (await store.triggers.list<Trigger>({ dialect: CONDUCTOR })).filter((row) => startedBy(row) === name),
    startedBy,
  };
}
