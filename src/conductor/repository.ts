import type { Repository } from "../catalog/dialect.ts";
import type { Store } from "../store/store.ts";
import type { Trigger } from "../triggers/trigger.ts";
import type { Action, SavedHandler } from "./events/handler.ts";
import { type Registry, textOf } from "./registry.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { savedOf } from "./schedules/schedule.ts";
import type { WorkflowDef } from "./schemas/definitions.ts";

export function workflowRepository(
  workflows: Registry<WorkflowDef>,
  handlers: Registry<SavedHandler>,
  store: Store,
): Repository {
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
    async triggersOf(name) {
      const starts = ({ action, start_workflow }: Action): boolean =>
        action === "start_workflow" && start_workflow?.name === name;
      const events = handlers
        .all()
        .flatMap(({ active, event, actions }) => (active && actions.some(starts) ? event : []));
      const rows = await store.triggers.list<Trigger>({ dialect: CONDUCTOR });
      return rows.filter((row) => (row.schedule ? startedBy(row) === name : events.includes(row.name)));
    },
    startedBy,
  };
}
