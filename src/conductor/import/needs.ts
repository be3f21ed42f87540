import { asNumber, isObject, type Json, member } from "../../expressions/json.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { tasksIn } from "../schemas/walk.ts";

/** A definition that another names. Without a version it is the latest. */
export type Need = { kind: "task" | "workflow"; name: string; version?: number };

export function needOf(name: Json | undefined, version: Json | undefined): Need[] {
  return typeof name === "string" ? [{ kind: "workflow", name, version: asNumber(version) || undefined }] : [];
}

export function needsOf(def: WorkflowDef): Need[] {
  const needs = needOf(def.failureWorkflow, def.failureWorkflowVersion);
  for (const { name, type, taskDefinition, inputParameters: input, subWorkflowParam: call } of tasksIn(def.tasks)) {
    if (!taskDefinition) needs.push({ kind: "task", name });
    if (type === "START_WORKFLOW")
      needs.push(...needOf(member(input.startWorkflow, "name"), member(input.startWorkflow, "version")));
    if (type === "FORK_JOIN_DYNAMIC") {
      needs.push(...needOf(input.forkTaskWorkflow, Number(input.forkTaskWorkflowVersion)));
      if (typeof input.forkTaskName === "string") needs.push({ kind: "task", name: input.forkTaskName });
    }
    if (type !== "SUB_WORKFLOW" || !call) continue;
    if (isObject(call.workflowDefinition)) needs.push(...needsOf(call.workflowDefinition as WorkflowDef));
    else needs.push(...needOf(call.name, call.version));
  }
  return needs;
}
