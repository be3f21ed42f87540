import type { TaskType } from "../graph/node.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { WORKER } from "./worker.ts";

const TYPES = new Map<string, TaskType>([["SIMPLE", WORKER]]);

export function typeOf(task: WorkflowTask): TaskType {
  return TYPES.get(task.type) ?? WORKER;
}

export function isKnownType(type: string): boolean {
  return TYPES.has(type);
}
