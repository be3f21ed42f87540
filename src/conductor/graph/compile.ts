import { attemptId } from "../../engine/ids.ts";
import type { Action, Edge, Evaluate, Kind, StepContext, StepView } from "../../engine/kind.ts";
import { isOpening } from "../../engine/kinds/fork.ts";
import type { Attempt, Outcome } from "../../engine/run.ts";
import { isObject, type JsonObject } from "../../expressions/json.ts";
import { withTemplate } from "../bind.ts";
import { schemaCheck } from "../json-schema.ts";
import { compileParameters, type Roots } from "../paths/parameters.ts";
import { isSkipped, setExtra } from "../rows/extra.ts";
import type { Behaviour, NodeTable, Site, Surroundings, TaskNode, TaskType } from "../rows/node.ts";
import { hasRetriesLeft, retryDelaySeconds, taskDeadline, totalDeadlineMs } from "../rows/policies.ts";
import { rootsOf } from "../rows/roots.ts";
import { ROW_STATE } from "../rows/row-state.ts";
import { endStatus, failureReason, rowsOf } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { revealer } from "../secrets.ts";
import { typeOf } from "../tasks/types.ts";

export interface Compilation {
  surroundings: Surroundings;
  refsOfType(type: string): string[];
  /** The tasks were made while the run went, so nothing in them is an author's. */
  isFromData?: boolean;
}

/** Turns a list of tasks into a chain of nodes, from its end backwards, so that each knows what follows it. */
export function compileTasks(
  tasks: readonly WorkflowTask[],
  context: Compilation,
): { first: TaskNode | undefined; nodes: NodeTable } {
  const nodes = new Map<string, TaskNode>();
  const watches: [watcher: string, watched: string][] = [];

  function compileList(list: readonly WorkflowTask[], after: TaskNode | undefined): TaskNode | undefined {
    return list.reduceRight<TaskNode | undefined>((next, task) => compileTask(task, next), after);
  }

  function compileApart(list: readonly WorkflowTask[], watcher: string | undefined): NodeTable {
    const apart = compileTasks(list, { ...context, isFromData: true }).nodes;
    if (watcher !== undefined) for (const node of apart.values()) node.notifies.push(watcher);
    return apart;
  }

  function compileTask(task: WorkflowTask, next: TaskNode | undefined): TaskNode {
    const { taskReferenceName: name, taskDefinition: def } = task;
    const { surroundings, refsOfType } = context;
    const type = typeOf(task);
    const template = (type.usesTemplate && def?.inputTemplate) || {};
    // The template gives the keys that the parameters lack, and its own unresolved value to those that resolve to null.
    const written = withTemplate(task.inputParameters, template);
    // Parsing the paths of thousands of tasks at once would keep other runs waiting.
    let resolve: ((roots: Roots) => JsonObject) | undefined;
    const parameters = (roots: Roots): JsonObject => {
      resolve ??= compileParameters(written);
      return withTemplate(resolve(roots), template);
    };
    const watch = (refs: Iterable<string>): void => {
      for (const ref of refs) watches.push([name, ref]);
    };
    const site: Site = { task, next, surroundings, parameters, compileList, compileApart, refsOfType, watch };
    const behaviour = type.compile(site);
    const node: TaskNode = {
      name,
      task,
      type,
      behaviour,
      kind: { ...kindOf(site, type, behaviour), reveal: context.isFromData ? undefined : revealer(written) },
      edges: [...(behaviour.edges ?? []), ...edgesOf(task, type, next)],
      notifies: [],
      leaseMs: def && Math.max(def.responseTimeoutSeconds, 0) * 1000,
      deadline: def && ((attempt, run) => taskDeadline(def, attempt, run)),
      retryDelayMs(failed, step) {
        const usualMs = retryDelayMs(task, type, failed, step);
        return behaviour.retryDelayMs ? behaviour.retryDelayMs(failed, usualMs) : usualMs;
      },
    };
    nodes.set(name, node);
    return node;
  }

  const first = compileList(tasks, undefined);
  for (const [watcher, watched] of watches) nodes.get(watched)?.notifies.push(watcher);
  return { first, nodes };
}

function retryDelayMs(task: WorkflowTask, type: TaskType, failed: Attempt, step: StepView): number | undefined {
  const def = task.taskDefinition;
  if (!def || type.isNeverRetried || !hasRetriesLeft(task, failed)) return undefined;
  if (step.nowMs >= totalDeadlineMs(def, failed, step)) return undefined;
  return type.delays ? retryDelaySeconds(def, failed.retries) * 1000 + (step.seed() % (def.backoffJitterMs + 1)) : 0;
}

function kindOf({ task, parameters, surroundings }: Site, type: TaskType, behaviour: Behaviour): Kind {
  const { eager, resume, cancel, depart, holdsBranches } = behaviour;
  const checkInput = schemaCheck("input", task.taskDefinition);

  function enter(step: StepContext, attempt: Attempt): void {
    const error = checkInput?.(attempt.input, step.limits);
    if (ROW_STATE.of(attempt).isSkipped) step.finish(attempt, { status: "succeeded", output: {} });
    else if (error) step.finish(attempt, { status: "failed", error, final: true });
    else behaviour.enter(step, attempt);
  }

  function prepare(step: StepContext, attempt: Attempt): void {
    if (isSkipped(step.head, task)) {
      ROW_STATE.set(step, attempt, { isSkipped: true });
      return;
    }
    const previous = attempt.retries > 0 ? step.attempt(attempt.from) : undefined;
    const taskId = type.lacksTaskId ? undefined : attemptId(step.head.id, attempt.seq);
    const madeFrom = previous ? undefined : firstMadeWith(step, attempt);
    const roots = rootsOf(rowsOf(step), surroundings, { taskId, madeFrom });
    try {
      const input =
        previous && !previous.outdated && isObject(previous.input) && !type.rowName
          ? { ...previous.input, ...parameters(roots) }
          : (behaviour.input?.(roots, step, attempt) ?? parameters(roots));
      step.update(attempt, { input });
    } catch (error) {
      voidRows(step, attempt, madeFrom);
      throw error;
    }

    if (previous) {
      if ((previous.endedAt ?? 0) > (step.head.resumedAt ?? 0)) step.update(attempt, { error: previous.error });
      ROW_STATE.set(step, attempt, {
        firstScheduledAt: ROW_STATE.of(previous).firstScheduledAt ?? previous.createdAt,
        startDelaySeconds:
          task.taskDefinition && attempt.delayMs ? retryDelaySeconds(task.taskDefinition, previous.retries) : 0,
      });
    } else if (type.delays && task.startDelay > 0) {
      step.update(attempt, { delayMs: task.startDelay * 1000 });
      ROW_STATE.set(step, attempt, { startDelaySeconds: task.startDelay });
    }
    if (task.optional || task.permissive) ROW_STATE.set(step, attempt, { isOptional: Boolean(task.optional) });
    if (type.isBrief) ROW_STATE.set(step, attempt, { isBrief: true });
    behaviour.prepare?.(step, attempt);
  }
  return { eager, prepare, enter, resume, cancel, depart, holdsBranches };
}

/** Conductor makes a SWITCH or fork and the first tasks of its branches from one state, so they cannot read each other. */
function firstMadeWith(step: StepContext, attempt: Attempt): number | undefined {
  const from = step.attempt(attempt.from);
  if (!from || !ROW_STATE.of(from).hasChildren) return undefined;
  const isTogether = from.createdAt === attempt.createdAt || isOpening(from);
  return isTogether ? (firstMadeWith(step, from) ?? from.seq) : undefined;
}

/** The rows of a fork that opens in slices stay, since workers may have had them. */
function voidRows(step: StepContext, failed: Attempt, madeFrom = failed.seq): void {
  if (step.splitsAbove(failed.token).some(isOpening)) return;
  for (let seq = madeFrom; seq < failed.seq; seq++) {
    const madeWith = step.attempt(seq);
    if (madeWith) ROW_STATE.set(step, madeWith, { isVoid: true });
  }
}

function edgesOf(task: WorkflowTask, type: TaskType, next: TaskNode | undefined): Edge[] {
  const when =
    (test: (attempt: Attempt) => boolean): Evaluate<boolean> =>
    (step, token) => {
      const attempt = step.latestOfToken(task.taskReferenceName, token);
      return attempt !== undefined && test(attempt);
    };
  const endRun: Action<Outcome> = (step, token) => blame(step, step.latestOfToken(task.taskReferenceName, token));
  // After a retry or rerun a token can come to a task that has run already. It ends there.
  const onward = (on: Edge["on"]): Edge[] =>
    next ? [{ on, if: (step, token) => isToCome(step.latestInScope(next.name, token)), to: next }] : [];

  if (!task.optional && !task.permissive) {
    return [...onward("succeeded"), { on: "any", if: when(({ status }) => status !== "succeeded"), to: endRun }];
  }
  // Retries that are left but were not used mean that the total timeout is spent.
  const isFatal = when(
    (failed) => (failed.cause && failed.final) || (!type.isNeverRetried && hasRetriesLeft(task, failed)),
  );
  return [{ on: "failed", if: isFatal, to: endRun }, ...onward("any")];
}

function isToCome(latest: Attempt | undefined): boolean {
  return !latest || latest.isAhead === true;
}

/** How a run ends for a task's failure. */
function blame(step: StepContext, culprit: Attempt | undefined): Outcome {
  const outcome: Outcome = {
    status: culprit?.status === "canceled" ? "canceled" : "failed",
    cause: culprit?.cause,
    final: true,
  };
  const taskId = attemptId(step.head.id, culprit?.seq ?? 0);
  setExtra(step, { failedTaskId: taskId });
  return { ...outcome, error: failureReason(taskId, endStatus(outcome), culprit?.error) };
}
