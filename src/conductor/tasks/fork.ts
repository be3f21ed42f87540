import type { Hook, Kind, StepContext } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import { forkKind } from "../../engine/kinds/split.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { NO_LIMITS } from "../../expressions/limits.ts";
import type { NodeTable, Site, TaskNode, TaskType } from "../rows/node.ts";
import { inputOf, ROW_STATE } from "../rows/row-state.ts";
import { asMap } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { childrenOf, type ForkPlan, planFork } from "./fork-children.ts";

export const PLAN = new KindState<{ plan?: ForkPlan }>({});

function fork(branches: Hook<Iterable<TaskNode | undefined>>): Kind {
  return forkKind((step, attempt) => {
    const firsts = branches(step, attempt);
    ROW_STATE.set(step, attempt, { hasChildren: true });
    return firsts;
  });
}

function demandJoin({ task, next }: Site): void {
  if (next?.task.type !== "JOIN") throw new Error(`The fork ${task.taskReferenceName} is not followed by a JOIN task`);
}

export const FORK_JOIN: TaskType = {
  rowName: "FORK",
  isNeverRetried: true,
  lacksTaskId: true,
  compile(site) {
    const firsts = site.task.forkTasks.map((tasks) => site.compileList(tasks, undefined));
    return {
      ...fork(() => firsts),
      input(roots) {
        demandJoin(site);
        return site.parameters(roots);
      },
    };
  },
};

/** A compiled branch takes some kilobytes, so those of a wider fork share places and are compiled again when needed. */
const MAX_COMPILED_BRANCHES = 10_000;

interface Branches {
  children: WorkflowTask[];
  tables: { branch: number; nodes: NodeTable }[];
}

export const FORK_JOIN_DYNAMIC: TaskType = {
  ...FORK_JOIN,
  compile(site) {
    const { task, next, surroundings } = site;
    // The children follow from the row's input and its small plan, so they are not stored a second time.
    const made = new WeakMap<ForkPlan, Branches>();
    function branchesOf(attempt: Attempt): Branches {
      const { plan } = PLAN.of(attempt);
      const branches = (plan && made.get(plan)) || {
        children: plan ? childrenOf(task, inputOf(attempt), plan, NO_LIMITS) : [],
        tables: [],
      };
      if (plan) made.set(plan, branches);
      return branches;
    }
    function branchNodes(attempt: Attempt, branch: number): NodeTable {
      const { children, tables } = branchesOf(attempt);
      const place = branch % MAX_COMPILED_BRANCHES;
      if (tables[place]?.branch !== branch)
        tables[place] = { branch, nodes: site.compileApart(children.slice(branch, branch + 1), next?.name) };
      return tables[place].nodes;
    }
    function plan(step: StepContext, attempt: Attempt, input: JsonObject): void {
      demandJoin(site);
      const isFirst = site
        .refsOfType("FORK_JOIN_DYNAMIC")
        .every((ref) => (step.latest(ref)?.seq ?? attempt.seq) === attempt.seq);
      const plan = planFork(task, input, isFirst, surroundings);
      const children = childrenOf(task, input, plan, step.limits);
      const refs = new Set([task.taskReferenceName, next?.name]);
      for (const { taskReferenceName: ref } of children) {
        if (refs.has(ref) || step.latestInScope(ref, attempt.token))
          throw new Error(`The dynamic fork would repeat the task reference name ${ref}`);
        refs.add(ref);
      }
      made.set(plan, { children, tables: [] });
      PLAN.set(step, attempt, { plan });
    }
    function* firstNodes(attempt: Attempt): Generator<TaskNode | undefined> {
      for (const [branch, child] of branchesOf(attempt).children.entries())
        yield branchNodes(attempt, branch).get(child.taskReferenceName);
    }
    return {
      ...fork((step, attempt) => {
        if (!PLAN.of(attempt).plan) plan(step, attempt, inputOf(attempt));
        return firstNodes(attempt);
      }),
      branchNodes,
      children: (attempt) => branchesOf(attempt).children,
      input(roots, step, attempt) {
        const input = site.parameters(roots);
        plan(step, attempt, input);
        return input;
      },
      shownInput(_, attempt) {
        const { children } = branchesOf(attempt);
        return {
          forkedTasks: children.map((child) => child.taskReferenceName),
          forkedTaskDefs: children as Json[],
          ...asMap(attempt.input),
        };
      },
    };
  },
};
