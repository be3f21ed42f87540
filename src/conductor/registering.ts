// What saving workflows and task definitions takes, whether by Conductor's routes or by a deploy.

import { inSlices, type Sliced } from "../expressions/slices.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { AnonymousAccess } from "./anonymous.ts";
import { limitCopies } from "./bind.ts";
import { isLlmType, secretToSet } from "./llm/provider.ts";
import { isModule } from "./modules.ts";
import { type Registry, textOf } from "./registry.ts";
import type { Surroundings } from "./rows/node.ts";
import type { TaskDef, WorkflowDef } from "./schemas/definitions.ts";
import { tasksIn } from "./schemas/walk.ts";
import { isSystemType } from "./tasks/names.ts";

/** One transaction saves them all, and everyone else waits for it. */
const MAX_SAVED = 5000;

export interface Registered {
  workflows: Registry<WorkflowDef>;
  taskDefs: Registry<TaskDef>;
  surroundings: Surroundings;
  anonymous: AnonymousAccess;
  warn(message: string): void;
}

export function demandFew(items: unknown[]): void {
  if (items.length > MAX_SAVED)
    throw new Refusal("invalid", `Cannot save more than ${MAX_SAVED} definitions. Please use multiple requests.`);
}

/** A task definition that grows makes the runs of its workflows grow with it. */
export function demandCopiable({ workflows, surroundings }: Registered, defs: TaskDef[]): Promise<void> {
  const size = (def: TaskDef | undefined): number => textOf(def).length;
  // Ten thousand copies of 4 KiB are within the limit.
  const grown = defs.filter((def) => size(def) > Math.max(4096, size(surroundings.taskDef(def.name))));
  const byName = new Map(grown.map((def) => [def.name, def]));
  function* eachWorkflow(): Sliced<void> {
    for (const flow of grown.length > 0 ? workflows.names() : []) {
      for (const def of workflows.versions(flow))
        limitCopies(def, surroundings, def, (name) => byName.get(name) ?? surroundings.taskDef(name));
      yield;
    }
  }
  return inSlices(eachWorkflow());
}

export function newTaskDef(def: TaskDef, nowMs: number): TaskDef {
  // Conductor names the calling application here, and never knows one.
  return { ...def, createdBy: "", createTime: nowMs, updatedBy: undefined, updateTime: 0 };
}

/** A workflow as it is to be saved. */
export function nextWorkflow(
  conductor: Registered,
  def: WorkflowDef,
  nowMs: number,
  taskDef?: Surroundings["taskDef"],
): WorkflowDef {
  const before = conductor.workflows.get(def.name, def.version);
  limitCopies(def, conductor.surroundings, before, taskDef);
  const tasks = [...tasksIn(def.tasks)];
  const unserved = tasks.filter(
    (task) => isLlmType(task.type) && !conductor.surroundings.hasProvider(task.inputParameters),
  );
  for (const secret of new Set(unserved.map(secretToSet)))
    conductor.warn(`LLM tasks of ${def.name} wait for a worker unless the secret ${secret} sets up their provider.`);
  for (const type of new Set(tasks.map((task) => task.type))) {
    if (type === "SIMPLE" || isLlmType(type) || isSystemType(type) || conductor.surroundings.modules.has(type))
      continue;
    const unless = isModule(type) ? " unless --conductor-modules names it" : "";
    conductor.warn(
      `Baton does not run tasks of type ${type}${unless}. Those of ${def.name} wait for a worker on the queue ${type}.`,
    );
  }
  return { ...def, createTime: before?.createTime ?? nowMs, updateTime: before ? nowMs : def.updateTime };
}
