import type { Hook, Kind, Node, StepContext } from "../../engine/kind.ts";
import { type Branches, forkKind } from "../../engine/kinds/fork.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { NO_LIMITS } from "../../expressions/limits.ts";
import { extraOf } from "../rows/extra.ts";
import type { NodeTable, Site, TaskType } from "../rows/node.ts";
import { inputOf, ROW_STATE } from "../rows/row-state.ts";
import { asMap, type Children } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { childrenOf, type ForkPlan, listOf, planFork, repeatedRef } from "./fork-children.ts";

/** `nextUnchecked` is set while a dynamic fork has children left to check. */
export const PLAN = new KindState<{ plan?: ForkPlan; nextUnchecked?: number }>({});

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

/** So many children are checked as the fork is reached. The rest are checked in slices, before any begins. */
const CHECKED_AT_ONCE = 500;
const WORK_PER_CHILD = 1000;

const NO_CHILDREN: Children = { length: 0, at: () => undefined, refAt: () => "" };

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
        children: plan ? childrenOf(task, inputOf(attempt), plan, NO_LIMITS) : NO_CHILDREN,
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
      const { quotedPaths } = extraOf(step.head);
      const plan = { ...planFork(task, input, isFirst, surroundings), ...(quotedPaths && { quotedPaths }) };
      const children = childrenOf(task, input, plan, step.limits);
      const isWide = children.length > CHECKED_AT_ONCE;
      for (let branch = 0; branch < Math.min(children.length, CHECKED_AT_ONCE); branch++)
        checkRef(step, attempt, children.at(branch));
      made.set(plan, { children, tables: [] });
      PLAN.set(step, attempt, isWide ? { plan, nextUnchecked: CHECKED_AT_ONCE } : { plan });
    }
    function checkRef(step: StepContext, { token }: Attempt, child: WorkflowTask | undefined): void {
      const ref = child?.taskReferenceName ?? "";
      if (ref === task.taskReferenceName || ref === next?.name || step.latestInScope(ref, token))
        throw repeatedRef(ref);
    }
    function checkMore(step: StepContext, attempt: Attempt, children: Children): boolean {
      let branch = PLAN.of(attempt).nextUnchecked;
      if (branch === undefined) return true;
      try {
        for (; branch < children.length && !step.isSpent; branch++) {
          step.work += WORK_PER_CHILD;
          checkRef(step, attempt, children.at(branch));
        }
      } catch (error) {
        // Like a narrow fork that is refused, it leaves no row, and a retry makes it anew.
        ROW_STATE.set(step, attempt, { isVoid: true });
        throw error;
      }
      PLAN.set(step, attempt, { nextUnchecked: branch < children.length ? branch : undefined });
      return branch >= children.length;
    }
    return {
      ...fork((step, attempt) => {
        if (!PLAN.of(attempt).plan) plan(step, attempt, inputOf(attempt));
        const { children } = branchesOf(attempt);
        function at(branch: number): Node | undefined {
          const child = children.at(branch);
          // Another fork may have taken the name since it was checked.
          if (children.length > CHECKED_AT_ONCE) checkRef(step, attempt, child);
          return branchNodes(attempt, branch).get(child?.taskReferenceName ?? "");
        }
        return { length: children.length, at, check: () => checkMore(step, attempt, children) };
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
