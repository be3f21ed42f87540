import { leave } from "../../engine/routing.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import { NO_LIMITS } from "../../expressions/limits.ts";
import { inputOf, type NodeTable, type Site, setState, stateOf, type TaskNode, type TaskType } from "../rows/node.ts";
import { asMap } from "../rows/rows.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { childrenOf, type ForkPlan, planFork } from "./fork-children.ts";
import { DONE } from "./instant.ts";

/** The fork's own token goes on to the JOIN at once, after the branches have theirs. */
function fork(turn: Turn, attempt: Attempt, count: number, firstOf: (branch: number) => TaskNode | undefined): void {
  setState(attempt, { hasChildren: true });
  turn.finish(attempt, DONE);
  for (let branch = 0; branch < count; branch++) {
    const first = firstOf(branch);
    if (first) turn.branch(attempt, branch, first);
  }
  leave(turn, attempt);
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
      eager: true,
      input(roots) {
        demandJoin(site);
        return site.parameters(roots);
      },
      enter: (turn, attempt) => fork(turn, attempt, firsts.length, (branch) => firsts[branch]),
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
      const { plan } = stateOf(attempt);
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
    function plan(turn: Turn, attempt: Attempt, input: JsonObject): void {
      demandJoin(site);
      const isFirst = site
        .refsOfType("FORK_JOIN_DYNAMIC")
        .every((ref) => (turn.latest(ref)?.seq ?? attempt.seq) === attempt.seq);
      const plan = planFork(task, input, isFirst, surroundings);
      const children = childrenOf(task, input, plan, turn.limits);
      const refs = new Set([task.taskReferenceName, next?.name]);
      for (const { taskReferenceName: ref } of children) {
        if (refs.has(ref) || turn.latestInScope(ref, attempt.token))
          throw new Error(`The dynamic fork would repeat the task reference name ${ref}`);
        refs.add(ref);
      }
      made.set(plan, { children, tables: [] });
      setState(attempt, { plan });
    }
    return {
      eager: true,
      branchNodes,
      children: (attempt) => branchesOf(attempt).children,
      input(roots, turn, attempt) {
        const input = site.parameters(roots);
        plan(turn, attempt, input);
        return input;
      },
      enter(turn, attempt) {
        if (!stateOf(attempt).plan) plan(turn, attempt, inputOf(attempt));
        const { children } = branchesOf(attempt);
        fork(turn, attempt, children.length, (branch) =>
          branchNodes(attempt, branch).get(children[branch]?.taskReferenceName ?? ""),
        );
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
