import type { Hook, Kind, Node, StepContext } from "../../engine/kind.ts";
import { type Branches, forkKind } from "../../engine/kinds/fork.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { NO_LIMITS } from "../../expressions/limits.ts";
import type { NodeTable, Site, TaskType } from "../rows/node.ts";
import { inputOf, ROW_STATE } from "../rows/row-state.ts";
import { asMap, type Children } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { childrenOf, type ForkPlan, listOf, planFork } from "./fork-children.ts";

export const PLAN = new KindState<{ plan?: ForkPlan }>({});

function fork(branches: Hook<Branches>): Kind {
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

/** So many children are checked before any begins. The rest are checked as their branches open. */
const CHECKED_AT_ONCE = 500;

interface Made {
  children: Children;
  tables: { branch: number; nodes: NodeTable }[];
}

export const FORK_JOIN_DYNAMIC: TaskType = {
  ...FORK_JOIN,
  compile(site) {
    const { task, next, surroundings } = site;
    // The children follow from the row's input and its small plan, so they are not stored a second time.
    const made = new WeakMap<ForkPlan, Made>();
    function branchesOf(attempt: Attempt): Made {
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
        tables[place] = { branch, nodes: site.compileApart([children.at(branch) ?? []].flat(), next?.name) };
      return tables[place].nodes;
    }
    function plan(step: StepContext, attempt: Attempt, input: JsonObject): void {
      demandJoin(site);
      const isFirst = site
        .refsOfType("FORK_JOIN_DYNAMIC")
        .every((ref) => (step.latest(ref)?.seq ?? attempt.seq) === attempt.seq);
      const plan = planFork(task, input, isFirst, surroundings);
      const children = childrenOf(task, input, plan, step.limits);
      const refs = new Set<string>();
      for (let branch = 0; branch < Math.min(children.length, CHECKED_AT_ONCE); branch++)
        refs.add(newRef(step, attempt, children.at(branch), refs));
      made.set(plan, { children, tables: [] });
      PLAN.set(step, attempt, { plan });
    }
    function newRef(step: StepContext, { token }: Attempt, child?: WorkflowTask, taken?: Set<string>): string {
      const ref = child?.taskReferenceName ?? "";
      if (ref === task.taskReferenceName || ref === next?.name || taken?.has(ref) || step.latestInScope(ref, token))
        throw new Error(`The dynamic fork would repeat the task reference name ${ref}`);
      return ref;
    }
    return {
      ...fork((step, attempt) => {
        if (!PLAN.of(attempt).plan) plan(step, attempt, inputOf(attempt));
        const { children } = branchesOf(attempt);
        function at(branch: number): Node | undefined {
          const child = children.at(branch);
          if (branch >= CHECKED_AT_ONCE) newRef(step, attempt, child);
          return branchNodes(attempt, branch).get(child?.taskReferenceName ?? "");
        }
        return { length: children.length, at };
      }),
      branchNodes,
      children: (attempt) => branchesOf(attempt).children,
      input(roots, step, attempt) {
        const input = site.parameters(roots);
        plan(step, attempt, input);
        return input;
      },
      shownInput(_, attempt) {
        const children = listOf(branchesOf(attempt).children);
        return {
          forkedTasks: children.map((child) => child.taskReferenceName),
          forkedTaskDefs: children as Json[],
          ...asMap(attempt.input),
        };
      },
    };
  },
};
