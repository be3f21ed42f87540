// What each type of task must have.
import { JavaScript } from "../../expressions/javascript.ts";
import { member } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import type { TaskDef, WorkflowTask } from "./shapes.ts";
import { parseWaitDuration, parseWaitUntil } from "./wait-time.ts";

export type FindTaskDef = (name: string) => TaskDef | undefined;

export function typeProblems(task: WorkflowTask, findTaskDef: FindTaskDef): string[] {
  const hasInput = (key: string): boolean => Object.hasOwn(task.inputParameters, key);
  const needsInput = (key: string): string[] => {
    if (hasInput(key)) return [];
    const template = (task.taskDefinition ?? findTaskDef(task.name))?.inputTemplate;
    return unless(member(template, key) !== undefined, `inputParameters.${key} field is required`);
  };

  switch (task.type) {
    case "SWITCH":
      return [
        ...needs(task, "evaluatorType", "expression"),
        ...needsCases(task),
        ...(task.evaluatorType === "javascript" ? syntaxProblems(task.expression) : []),
      ];
    case "DECISION":
      return [
        ...unless(
          (task.caseValueParam ?? task.caseExpression) !== undefined,
          "caseValueParam or caseExpression field is required",
        ),
        ...needsCases(task),
        ...syntaxProblems(task.caseExpression),
      ];
    case "DO_WHILE":
      return [...needs(task, "loopCondition"), ...unless(task.loopOver.length > 0, "loopOver field is required")];
    case "FORK_JOIN":
      return unless(task.forkTasks.length > 0, "forkTasks should have at least one branch");
    case "FORK_JOIN_DYNAMIC":
      return hasInput("forkTaskInputs") ? [] : dynamicForkProblems(task);
    case "DYNAMIC":
      return needs(task, "dynamicTaskNameParam");
    case "EVENT":
      return needs(task, "sink");
    case "SUB_WORKFLOW":
      return needs(task, "subWorkflowParam");
    case "TERMINATE":
      return terminateProblems(task);
    case "WAIT":
      return waitProblems(task);
    case "HTTP":
      return hasInput("uri") || hasInput("method") ? [] : needsInput("http_request");
    case "JSON_JQ_TRANSFORM":
      return needsInput("queryExpression");
    case "KAFKA_PUBLISH":
      return needsInput("kafka_request");
    default:
      return [];
  }
}

function unless(holds: boolean, problem: string): string[] {
  return holds ? [] : [problem];
}

function needs(task: WorkflowTask, ...fields: (keyof WorkflowTask)[]): string[] {
  return fields.flatMap((field) => unless(task[field] !== undefined, `${field} field is required`));
}

function needsCases(task: WorkflowTask): string[] {
  return unless(Object.keys(task.decisionCases).length > 0, "decisionCases should have at least one case");
}

function syntaxProblems(script: string | undefined): string[] {
  try {
    JavaScript.parse(script ?? "", { ecmaVersion: "latest" });
    return [];
  } catch (error) {
    return [`The expression is not valid JavaScript (${error})`];
  }
}

function dynamicForkProblems(task: WorkflowTask): string[] {
  if (task.dynamicForkJoinTasksParam === undefined) {
    return needs(task, "dynamicForkTasksParam", "dynamicForkTasksInputParamName");
  }
  return unless(
    (task.dynamicForkTasksParam ?? task.dynamicForkTasksInputParamName) === undefined,
    "dynamicForkJoinTasksParam cannot be used with dynamicForkTasksParam or dynamicForkTasksInputParamName",
  );
}

function inputText(task: WorkflowTask, key: string): string {
  return javaText(member(task.inputParameters, key) ?? "");
}

function terminateProblems(task: WorkflowTask): string[] {
  return [
    ...unless(!task.optional, "optional cannot be true"),
    ...unless(
      ["COMPLETED", "FAILED", "TERMINATED"].includes(inputText(task, "terminationStatus")),
      "inputParameters.terminationStatus must be COMPLETED, FAILED or TERMINATED",
    ),
  ];
}

function waitProblems(task: WorkflowTask): string[] {
  const duration = inputText(task, "duration");
  const until = inputText(task, "until");
  const mayParse = (text: string, parseTime: (text: string) => number | undefined): boolean =>
    !text.trim() || text.startsWith("${") || parseTime(text) !== undefined;
  return [
    ...unless(!duration.trim() || !until.trim(), "Only one of duration and until may be given"),
    ...unless(mayParse(duration, parseWaitDuration), 'duration must be like "1 day 2 hours 30 minutes 10 seconds"'),
    ...unless(
      mayParse(until, parseWaitUntil),
      'until must be like "2030-12-31", "2030-12-31 23:59" or "2030-12-31 23:59 UTC"',
    ),
  ];
}
