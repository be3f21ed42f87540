import type { Level, Outline, TaskOutline, Way } from "../../engine/outline.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { inputOf } from "../rows/row-state.ts";
import type { WorkflowDef, WorkflowTask } from "../schemas/definitions.ts";
import { listsIn, tasksIn } from "../schemas/walk.ts";

const ROLES: Record<string, TaskOutline["role"]> = {
  ...{ WAIT: "wait", HUMAN: "approval", DO_WHILE: "container", JOIN: "join", EXCLUSIVE_JOIN: "join" },
  ...{ FORK_JOIN: "fork", FORK_JOIN_DYNAMIC: "maker" },
};
const REFERENCE = /\$\{([^.{}$\s]+)\./g;

export function outlineWorkflow(def: WorkflowDef): Outline {
  const refs = new Set(Array.from(tasksIn(def.tasks), (task) => task.taskReferenceName));
  const readsIn = (text: string): string[] =>
    Array.from(text.matchAll(REFERENCE), ([, ref = ""]) => ref).filter((ref) => refs.has(ref));

  /** The cases of a SWITCH are in its own level, since their token is its token. */
  function outlineLevel(lists: WorkflowTask[][]): Level {
    const tasks = new Map<string, TaskOutline>();
    const outlineList = (list: WorkflowTask[], after: Way[]): Way[] =>
      list.reduceRight((next, task): Way[] => [{ on: "completed", to: outlineTask(task, next) }], after);

    function outlineTask(task: WorkflowTask, next: Way[]): TaskOutline {
      const { decisionCases, defaultCase, forkTasks, loopOver, description, retryCount, taskDefinition, ...own } = task;
      const { taskReferenceName: name, ...asked } = own;
      const [role, inner] = [ROLES[task.type] ?? "work", listsIn(task).map(([, list]) => list)];
      const { inputTemplate, concurrentExecLimit, rateLimitPerFrequency, rateLimitFrequencyInSeconds } =
        taskDefinition ?? {};
      const text = stringifyJson([
        asked,
        { inputTemplate, concurrentExecLimit, rateLimitPerFrequency, rateLimitFrequencyInSeconds },
      ]);
      const isSwitch = role === "work" && inner.length > 0;
      const made: TaskOutline = {
        ...{ id: name, name, type: task.type, role, text, sets: [] },
        callText:
          own.subWorkflowParam &&
          stringifyJson({ ...asked, subWorkflowParam: { ...own.subWorkflowParam, version: null } }),
        form: formOf(task, role),
        retry: stringifyJson([retryCount ?? null, taskDefinition ?? null]),
        ways: isSwitch
          ? inner.flatMap((list, at) => outlineList(list, next).map((way) => ({ ...way, if: hasChosen(task, at) })))
          : next,
        levels: new Map(isSwitch || inner.length === 0 ? [] : [[0, outlineLevel(inner)]]),
        reads: [...readsIn(text), ...(task.type === "JOIN" ? task.joinOn.filter((ref) => refs.has(ref)) : [])],
      };
      tasks.set(name, made);
      return made;
    }
    const entry = lists.flatMap((list) => outlineList(list, []));
    return { tasks, entry: () => entry };
  }
  return {
    levels: new Map([[0, outlineLevel([def.tasks])]]),
    reads: readsIn(stringifyJson(def.outputParameters)),
    sets: [],
  };
}

/** The default case is last. It is also taken to hold for a SWITCH that has not run. */
function hasChosen({ taskReferenceName, decisionCases }: WorkflowTask, index: number): Way["if"] {
  const value = Object.keys(decisionCases)[index];
  return (step, token) => {
    const row = step.latestInScope(taskReferenceName, token);
    return value === undefined || (row !== undefined && inputOf(row).case === value);
  };
}

/** A SWITCH keeps its choice by number, and a dynamic fork finds its children again by these names. */
function formOf(task: WorkflowTask, role: TaskOutline["role"]): string {
  const {
    dynamicForkTasksParam = null,
    dynamicForkTasksInputParamName = null,
    dynamicForkJoinTasksParam = null,
  } = task;
  const names = [dynamicForkTasksParam, dynamicForkTasksInputParamName, dynamicForkJoinTasksParam];
  return stringifyJson(role === "maker" ? names : Object.keys(task.decisionCases));
}
