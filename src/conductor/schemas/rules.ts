// What a definition must satisfy beyond its shape.
import { isObject, type Json } from "../../expressions/json.ts";
import { parsePath } from "../paths/parse.ts";
import type { Path } from "../paths/syntax.ts";
import { isBuiltInName } from "../paths/template.ts";
import type { Violation } from "./invalid.ts";
import type { TaskDef, WorkflowDef, WorkflowTask } from "./shapes.ts";
import { type FindTaskDef, typeProblems } from "./type-rules.ts";
import { listsIn } from "./walk.ts";

const TASK_DEF_MINIMUMS = [
  ["retryCount", 0],
  ["responseTimeoutSeconds", 1],
  ["pollTimeoutSeconds", 0],
  ["totalTimeoutSeconds", 0],
  ["backoffScaleFactor", 1],
  ["maxRetryDelaySeconds", 0],
  ["backoffJitterMs", 0],
] as const;

function violation(path: string, message: string, value: string | number): Violation {
  return { path, message, invalidValue: String(value) };
}

export function* taskDefViolations(taskDef: TaskDef): Generator<Violation> {
  const { name, timeoutSeconds, responseTimeoutSeconds, totalTimeoutSeconds } = taskDef;
  if (!name) yield { path: "name", message: "TaskDef name cannot be null or empty" };
  for (const [field, minimum] of TASK_DEF_MINIMUMS) {
    const value = taskDef[field] ?? minimum;
    if (value < minimum) yield violation(field, `TaskDef ${field}: ${value} must be >= ${minimum}`, value);
  }
  if (timeoutSeconds > 0 && responseTimeoutSeconds > timeoutSeconds) {
    const message = `TaskDef: ${name} responseTimeoutSeconds: ${responseTimeoutSeconds} must be less than timeoutSeconds: ${timeoutSeconds}`;
    yield violation("responseTimeoutSeconds", message, responseTimeoutSeconds);
  }
  if (totalTimeoutSeconds > 0 && timeoutSeconds > totalTimeoutSeconds) {
    const message = `TaskDef: ${name} timeoutSeconds: ${timeoutSeconds} must be at most totalTimeoutSeconds: ${totalTimeoutSeconds}`;
    yield violation("timeoutSeconds", message, timeoutSeconds);
  }
}

/** A task in a loop may lack one, and Conductor then names its rows `null__1` and so on. */
export function referenceOf(task: WorkflowTask): string {
  return task.taskReferenceName || "null";
}

export function* referenceNameViolations(task: WorkflowTask, prefix: string): Generator<Violation> {
  if (!task.taskReferenceName) {
    yield { path: `${prefix}taskReferenceName`, message: "WorkflowTask taskReferenceName cannot be empty or null" };
  }
}

export function* workflowViolations(workflow: WorkflowDef, findTaskDef: FindTaskDef): Generator<Violation> {
  if (!workflow.name) yield { path: "name", message: "WorkflowDef name cannot be null or empty" };
  if (workflow.tasks.length === 0) yield { path: "tasks", message: "WorkflowTask list cannot be empty" };
  if (workflow.schemaVersion !== 2) {
    yield violation("schemaVersion", "Only schemaVersion 2 is supported", workflow.schemaVersion);
  }

  const refs = new Set<string>();
  function* listViolations(tasks: WorkflowTask[], listPath: string, isInLoop: boolean): Generator<Violation> {
    for (const [index, task] of tasks.entries()) {
      const path = `${listPath}[${index}]`;
      const ref = isInLoop ? referenceOf(task) : task.taskReferenceName;
      if (!isInLoop) yield* referenceNameViolations(task, `${path}.`);
      if (ref && refs.has(ref)) {
        yield violation(`${path}.taskReferenceName`, `taskReferenceName: ${ref} should be unique across tasks`, ref);
      }
      refs.add(ref);
      // Conductor checks nothing else inside a loop, and definitions that work there depend on it.
      if (!isInLoop) yield* taskViolations(task, path, findTaskDef);
      for (const [field, inner] of listsIn(task)) {
        yield* listViolations(inner, `${path}.${field}`, isInLoop || task.type === "DO_WHILE");
      }
    }
  }
  yield* listViolations(workflow.tasks, "tasks", false);

  // Likewise, it checks the references of top-level tasks only.
  for (const [index, task] of workflow.tasks.entries()) {
    for (const expression of innermostExpressions(task.inputParameters)) {
      const message = expressionProblem(expression, refs);
      if (message) yield violation(`tasks[${index}].inputParameters`, message, expression);
    }
  }
}

function* taskViolations(task: WorkflowTask, path: string, findTaskDef: FindTaskDef): Generator<Violation> {
  if (!task.name) yield { path: `${path}.name`, message: "WorkflowTask name cannot be empty or null" };
  if (task.startDelay < 0) yield violation(`${path}.startDelay`, "startDelay must be >= 0", task.startDelay);
  for (const problem of typeProblems(task, findTaskDef)) {
    yield { path, message: `${problem} for taskType: ${task.type} taskName: ${task.name}` };
  }
}

/** An expression with another inside it is known only at run time. */
function* innermostExpressions(value: Json): Generator<string> {
  if (typeof value === "string") {
    for (const rest of value.split(/(?<!\$)\$\{/).slice(1)) {
      if (rest.includes("}")) yield rest.slice(0, rest.indexOf("}"));
    }
  } else if (Array.isArray(value) || isObject(value)) {
    for (const item of Object.values(value)) yield* innermostExpressions(item);
  }
}

function expressionProblem(expression: string, refs: Set<string>): string | undefined {
  if (isBuiltInName(expression)) return undefined;
  let path: Path | undefined;
  try {
    path = parsePath(expression);
  } catch (error) {
    if (error instanceof RangeError) return error.message;
    throw error;
  }
  if (!path) return `\${${expression}} is not a valid path. Write $\${ for a literal \${`;
  const [first] = path.steps;
  const roots = [expression.split(".", 1)[0] ?? "", ...(first?.kind === "names" ? first.names : [])];
  if (roots.some((root) => root === "workflow" || refs.has(root))) return undefined;
  return `taskReferenceName: ${roots.at(-1)} in \${${expression}} is not defined in workflow definition`;
}
