import type { WorkflowTask } from "./types.ts";

/** The lists of tasks directly inside one, by field. Lists that its type does not use never run, so are left out. */
export function listsIn(task: WorkflowTask): [field: string, tasks: WorkflowTask[]][] {
  switch (task.type) {
    case "SWITCH":
    case "DECISION":
      return [
        ...Object.entries(task.decisionCases).map(([key, tasks]): [string, WorkflowTask[]] => [
          `decisionCases.${key}`,
          tasks,
        ]),
        ["defaultCase", task.defaultCase],
      ];
    case "FORK_JOIN":
      return task.forkTasks.map((tasks, index) => [`forkTasks[${index}]`, tasks]);
    case "DO_WHILE":
      return [["loopOver", task.loopOver]];
    default:
      return [];
  }
}

/** Every task at any depth, each before those inside it. An inline sub-workflow is another flow, and is not entered. */
export function* tasksIn(tasks: readonly WorkflowTask[]): Generator<WorkflowTask> {
  for (const task of tasks) {
    yield task;
    for (const [, inner] of listsIn(task)) yield* tasksIn(inner);
  }
}
