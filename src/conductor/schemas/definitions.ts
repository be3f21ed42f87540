import { type Json, member } from "../../expressions/json.ts";
import { DEFAULT_LIMITS, type Limits, overLimit, payloadProblem } from "../../expressions/limits.ts";
import { atOnce, type Sliced } from "../../expressions/slices.ts";
import { Guard } from "../../tasks/guard.ts";
import { readShape } from "./fields.ts";
import { hostViolations } from "./host-uses.ts";
import { Invalid, refuseAny } from "./invalid.ts";
import { referenceNameViolations, taskDefViolations, workflowViolations } from "./rules.ts";
import type { TaskDef, WorkflowDef, WorkflowTask } from "./shapes.ts";
import { taskDefShape, workflowDefShape, workflowTaskShape } from "./shapes.ts";
import { countCode, countTasks } from "./walk.ts";

export type { TaskDef, WorkflowDef, WorkflowTask };

/** What the rules need to know of the server. */
export interface DefinitionContext {
  limits: Limits;
  taskDef(name: string): TaskDef | undefined;
  /** The namespace that it is for, if that is not allowed the server's host. */
  readonly guarded?: string;
}

const EMPTY_SERVER: DefinitionContext = { limits: DEFAULT_LIMITS, taskDef: () => undefined };

export function readWorkflowDef(json: Json | undefined, context: DefinitionContext = EMPTY_SERVER): WorkflowDef {
  atOnce(refuseOversize(json, context.limits));
  const workflow = readShape(workflowDefShape, json);
  refuseAny(workflowViolations(workflow, (name) => context.taskDef(name)));
  if (context.guarded) refuseAny(hostViolations(json, new Guard(context.guarded)));
  return workflow;
}

export function readTaskDef(json: Json | undefined): TaskDef {
  const taskDef = readShape(taskDefShape, json);
  refuseAny(taskDefViolations(taskDef));
  return taskDef;
}

/** Reads a task from a run's data, such as a dynamic fork's child. As on Conductor, its type's rules are not applied. */
export function readWorkflowTask(json: Json | undefined, limits: Limits = DEFAULT_LIMITS): WorkflowTask {
  atOnce(refuseOversize(json, limits, json));
  const task = readShape(workflowTaskShape, json);
  refuseAny(referenceNameViolations(task, ""));
  return task;
}

// Before reading, which recurses as deep as the definition nests and spends far more on a task than counting does.
export function* refuseOversize(json: Json | undefined, limits: Limits, tasks = member(json, "tasks")): Sliced<void> {
  const problem = payloadProblem("The definition", json ?? null, limits);
  if (problem) refuse("", problem);
  if (countTasks(tasks) > limits.tasks) refuse("tasks", overLimit("The number of tasks", "tasks", limits));
  yield* refuseTooMuchCode([json ?? null], limits);
}

/** Takes one definition, whole or in pieces. */
export function* refuseTooMuchCode(pieces: Iterable<Json>, limits: Limits): Sliced<void> {
  let count = 0;
  for (const piece of pieces) {
    count += yield* countCode(piece);
    if (count > limits.symbols)
      refuse("", overLimit("The number of words and signs in expressions", "symbols", limits));
    yield;
  }
}

function refuse(path: string, message: string): never {
  throw new Invalid([{ path, message }]);
}

export function classifierOf({ metadata }: WorkflowDef): string {
  const classifier = member(metadata, "classifier");
  if (typeof classifier === "string") return classifier;
  return "agent_sdk" in metadata || "agentDef" in metadata ? "agent" : "workflow";
}
