import type { Json } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Edge, Hook, Kind, Node, StepContext } from "../kind.ts";
import { type Attempt, CANCELED, type Outcome, outcomeOf } from "../run.ts";
import { KindState } from "./kind-state.ts";

export interface Branch extends Pick<Edge, "if" | "set"> {
  readonly to: Node;
  /** Whether the split waits for it: it has a path to the join, or there is no join. */
  readonly counts: boolean;
}

/** `reached` is whether a branch ran into the join of a split further out, and `isWhole` whether all began. */
type Tally = { open: number; arrived: number; failed: number; reached: boolean; isWhole?: boolean };

const TALLY = new KindState<Tally>({ open: 0, arrived: 0, failed: 0, reached: false });

function reachedJoin(last: Attempt): boolean {
  // The branch may have ended at another kind of task, whose state is no tally.
  return last.exit === "joined" || (last.exit === "ended" && TALLY.of(last).reached === true);
}

/**
 * Gives each satisfied branch a token, and holds its own until enough of them have ended. Its one edge leads to its
 * join, if it has one. `need` is how many must reach the join with success; without it, none may fail.
 */
export function splitKind(branches: readonly Branch[], need?: number): Kind {
  const waitsFor = (branch: number): boolean => branches[branch]?.counts === true;

  function cancelBranches(step: StepContext, split: Attempt, chosen: (branch: number) => boolean): void {
    for (const holder of step.holders(split.token)) {
      const tokens = [holder, ...step.splitsAbove(holder.token)].map(({ token }) => token);
      if (tokens.some((token) => token.split === split.seq && chosen(token.branch))) step.stop(holder, CANCELED, true);
    }
  }

  function result(step: StepContext, split: Attempt): Outcome {
    const { arrived, failed } = TALLY.of(split);
    const lasts = branches
      .flatMap(({ counts }, branch) => (counts && step.lastOf({ ...split.token, split: split.seq, branch })) || [])
      .filter((last) => last.exit !== "dropped");
    const output = Object.fromEntries(lasts.map((last): [string, Json] => [last.task, last.output]));
    if (need === undefined ? failed === 0 : arrived >= need) return { status: "succeeded", output };
    const culprit = lasts.find((last) => last.status !== "succeeded");
    const shortfall = need === undefined ? [] : [`${arrived} of the ${need} branches needed succeeded`];
    const blame = culprit ? [`"${culprit.task}" failed: ${culprit.error ?? culprit.status}`] : [];
    return { status: "failed", output, error: [...shortfall, ...blame].join("; ") };
  }

  function enter(step: StepContext, split: Attempt): void {
    step.update(split, { state: undefined });
    if (step.splitsAbove(split.token).length >= step.limits.nesting) {
      throw new RangeError(overLimit("The depth of splits", "nesting", step.limits));
    }
    // All are judged on the same variables, before any of them sets one.
    const taken = [...branches.entries()].filter(([, branch]) => branch.if?.(step, split.token) ?? true);
    step.cross(
      split.seq,
      taken.map(([index]) => index),
    );
    for (const [, { set }] of taken) if (set) step.setVars(set(step, split.token));
    for (const [index, { to, counts }] of taken) {
      if (split.status !== "running" || split.cleaning) return;
      const isEmpty = to.joins === split.task;
      // Counted only once it exists: a branch that the fan-out limit refuses would be waited for in vain.
      if (!isEmpty) step.branch(split, index, to);
      const { open, arrived } = TALLY.of(split);
      TALLY.set(step, split, { open: open + Number(counts && !isEmpty), arrived: arrived + Number(isEmpty) });
    }
    TALLY.set(step, split, { isWhole: true });
    const { open, arrived } = TALLY.of(split);
    if (open === 0) step.finish(split, result(step, split));
    else if (need !== undefined && arrived >= need) cancelBranches(step, split, waitsFor);
  }

  return {
    enter,
    waitsFor,

    branchEnds: (step, split) =>
      branches.flatMap(({ counts }, branch) => {
        const last = step.lastOf({ ...split.token, split: split.seq, branch });
        return last ? { last, isSide: !counts } : [];
      }),

    resume(step, split, cue) {
      if (cue.type !== "branchEnded" || !waitsFor(cue.last.token.branch)) return;
      const { last } = cue;
      const before = TALLY.of(split);
      const reached = reachedJoin(last);
      const hasArrived = reached && last.status === "succeeded";
      const tally: Tally = {
        open: before.open - 1,
        arrived: before.arrived + Number(hasArrived),
        failed: before.failed + Number(last.status !== "succeeded"),
        reached: before.reached || reached,
      };
      TALLY.set(step, split, tally);
      if (tally.open === 0) step.finish(split, split.stopping ? CANCELED : result(step, split));
      else if (hasArrived && tally.arrived === need) cancelBranches(step, split, waitsFor);
    },

    again(step, split) {
      if (!TALLY.of(split).isWhole) {
        enter(step, split);
        return;
      }
      // The branches that had arrived stay counted.
      const tally = { ...TALLY.of(split), open: 0, failed: 0 };
      const hasEnough = need !== undefined && tally.arrived >= need;
      TALLY.set(step, split, tally);
      for (const [branch, { counts }] of branches.entries()) {
        const last = step.lastOf({ ...split.token, split: split.seq, branch });
        if (last && !(counts && hasEnough) && step.putBack(last) === "own" && counts) tally.open++;
        TALLY.set(step, split, tally);
      }
      if (tally.open === 0) step.finish(split, result(step, split));
    },

    cancel(step, split) {
      cancelBranches(step, split, () => true);
      return TALLY.of(split).open === 0;
    },
  };
}

/** Gives each branch a token, and waits for none: its own token goes on at once, after theirs. */
export function forkKind(branches: Hook<Iterable<Node | undefined>>): Kind {
  return {
    eager: true,
    enter(step, fork) {
      const firsts = branches(step, fork);
      step.finish(fork, { status: "succeeded", output: {} });
      let branch = 0;
      for (const first of firsts) {
        if (first) step.branch(fork, branch, first);
        branch++;
      }
      step.leave(fork);
    },
  };
}

/** Shares the status and output of its split. A token that never passed the split is taken as the only branch. */
export function joinKind(split: string): Kind {
  return {
    enter(step, join) {
      const from = step.attempt(join.from);
      const output = from ? { [from.task]: from.output } : {};
      step.finish(join, from?.task === split ? outcomeOf(from) : { status: "succeeded", output });
    },
  };
}
