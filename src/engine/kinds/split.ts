import type { Json } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Edge, Kind, Node } from "../graph.ts";
import { putBack } from "../revive.ts";
import { cross } from "../routing.ts";
import { type Attempt, CANCELED, type Outcome, outcomeOf } from "../run.ts";
import type { Turn } from "../turn.ts";

export interface Branch extends Pick<Edge, "if" | "set"> {
  readonly to: Node;
  /** Whether the split waits for it: it has a path to the join, or there is no join. */
  readonly counts: boolean;
}

/** `reached` is whether a branch ran into the join of a split further out, and `isWhole` whether all began. */
type Tally = { open: number; arrived: number; failed: number; reached: boolean; isWhole?: boolean };

function tallyOf(split: Attempt): Tally {
  return (split.state as Tally | undefined) ?? { open: 0, arrived: 0, failed: 0, reached: false };
}

function reachedJoin(last: Attempt): boolean {
  // The branch may have ended at another kind of task, whose state is no tally.
  return last.exit === "joined" || (last.exit === "ended" && tallyOf(last).reached === true);
}

/**
 * Gives each satisfied branch a token, and holds its own until enough of them have ended. Its one edge leads to its
 * join, if it has one. `need` is how many must reach the join with success; without it, none may fail.
 */
export function splitKind(branches: readonly Branch[], need?: number): Kind {
  function cancelBranches(turn: Turn, split: Attempt, chosen: (branch: number) => boolean): void {
    for (const holder of turn.holders(split.token)) {
      const tokens = [holder, ...turn.splitsAbove(holder.token)].map(({ token }) => token);
      if (tokens.some((token) => token.split === split.seq && chosen(token.branch))) turn.stop(holder, CANCELED, true);
    }
  }

  function result(turn: Turn, split: Attempt): Outcome {
    const { arrived, failed } = tallyOf(split);
    const lasts = branches
      .flatMap(({ counts }, branch) => (counts && turn.lastOf({ ...split.token, split: split.seq, branch })) || [])
      .filter((last) => last.exit !== "dropped");
    const output = Object.fromEntries(lasts.map((last): [string, Json] => [last.task, last.output]));
    if (need === undefined ? failed === 0 : arrived >= need) return { status: "succeeded", output };
    const culprit = lasts.find((last) => last.status !== "succeeded");
    const shortfall = need === undefined ? [] : [`${arrived} of the ${need} branches needed succeeded`];
    const blame = culprit ? [`"${culprit.task}" failed: ${culprit.error ?? culprit.status}`] : [];
    return { status: "failed", output, error: [...shortfall, ...blame].join("; ") };
  }

  function enter(turn: Turn, split: Attempt): void {
    split.state = undefined;
    if (turn.splitsAbove(split.token).length >= turn.limits.nesting) {
      throw new RangeError(overLimit("The depth of splits", "nesting", turn.limits));
    }
    // All are judged on the same variables, before any of them sets one.
    const taken = [...branches.entries()].filter(([, branch]) => branch.if?.(turn, split.token) ?? true);
    cross(turn, [split.seq, ...taken.map(([index]) => index)]);
    for (const [, { set }] of taken) if (set) turn.setVars(set(turn, split.token));
    for (const [index, { to, counts }] of taken) {
      if (split.status !== "running" || split.cleaning) return;
      const isEmpty = to.joins === split.task;
      // Counted only once it exists: a branch that the fan-out limit refuses would be waited for in vain.
      if (!isEmpty) turn.branch(split, index, to);
      const { open, arrived, ...rest } = tallyOf(split);
      split.state = { ...rest, open: open + Number(counts && !isEmpty), arrived: arrived + Number(isEmpty) };
    }
    split.state = { ...tallyOf(split), isWhole: true };
    const { open, arrived } = tallyOf(split);
    if (open === 0) turn.finish(split, result(turn, split));
    else if (need !== undefined && arrived >= need) cancelBranches(turn, split, (i) => branches[i]?.counts === true);
  }

  return {
    enter,

    waitsFor: (branch) => branches[branch]?.counts === true,

    branchEnds: (turn, split) =>
      branches.flatMap(({ counts }, branch) => {
        const last = turn.lastOf({ ...split.token, split: split.seq, branch });
        return last ? { last, isSide: !counts } : [];
      }),

    resume(turn, split, cue) {
      if (cue.type !== "branchEnded" || !branches[cue.last.token.branch]?.counts) return;
      const { last } = cue;
      const before = tallyOf(split);
      const reached = reachedJoin(last);
      const hasArrived = reached && last.status === "succeeded";
      const tally: Tally = {
        ...before,
        open: before.open - 1,
        arrived: before.arrived + Number(hasArrived),
        failed: before.failed + Number(last.status !== "succeeded"),
        reached: before.reached || reached,
      };
      split.state = tally;
      if (tally.open === 0) turn.finish(split, split.stopping ? CANCELED : result(turn, split));
      else if (hasArrived && tally.arrived === need) cancelBranches(turn, split, (i) => branches[i]?.counts === true);
    },

    again(turn, split) {
      if (!tallyOf(split).isWhole) {
        enter(turn, split);
        return;
      }
      // The branches that had arrived stay counted.
      const tally = { ...tallyOf(split), open: 0, failed: 0 };
      const hasEnough = need !== undefined && tally.arrived >= need;
      split.state = { ...tally };
      for (const [branch, { counts }] of branches.entries()) {
        const last = turn.lastOf({ ...split.token, split: split.seq, branch });
        if (last && !(counts && hasEnough) && putBack(turn, last) === "own" && counts) tally.open++;
        split.state = { ...tally };
      }
      if (tally.open === 0) turn.finish(split, result(turn, split));
    },

    cancel(turn, split) {
      cancelBranches(turn, split, () => true);
      return tallyOf(split).open === 0;
    },
  };
}

/** Shares the status and output of its split. A token that never passed the split is taken as the only branch. */
export function joinKind(split: string): Kind {
  return {
    enter(turn, join) {
      const from = turn.attempt(join.from);
      const output = from ? { [from.task]: from.output } : {};
      turn.finish(join, from?.task === split ? outcomeOf(from) : { status: "succeeded", output });
    },
  };
}
