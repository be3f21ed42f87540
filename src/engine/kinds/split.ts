import type { Json } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Edge, Kind, Node, StepContext, StepView } from "../kind.ts";
import { firstUndone } from "../retry-point.ts";
import { type Attempt, CANCELED, type Outcome, outcomeOf } from "../run.ts";
import { KindState } from "./kind-state.ts";

export interface Branch extends Pick<Edge, "if" | "set"> {
  readonly to: Node;
  /** Whether the split waits for it: it has a path to the join, or there is no join. */
  readonly counts: boolean;
}

interface Tally {
  open: number;
  arrived: number;
  failed: number;
  /** Whether a branch ran into the join of a split further out. */
  reached: boolean;
  /** Whether its conditions have been judged, so that each branch that was taken has begun or is `ahead`. */
  isWhole?: boolean;
  /** The branches that a later step is to begin or put back. */
  ahead?: number[];
  canceled?: "all" | "counted";
}

const WORK_PER_HOLDER = 20;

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

  function cancels(split: Attempt, branch: number): boolean {
    const { canceled } = TALLY.of(split);
    return canceled === "all" || (canceled === "counted" && waitsFor(branch));
  }

  function* canceledHolders(step: StepContext, split: Attempt): Generator<Attempt> {
    for (const holder of step.holders(split.token)) {
      step.work += WORK_PER_HOLDER;
      const tokens = [holder, ...step.splitsAbove(holder.token)].map(({ token }) => token);
      if (tokens.some((token) => token.split === split.seq && cancels(split, token.branch))) yield holder;
    }
  }

  function cancelBranches(step: StepContext, split: Attempt, canceled: Tally["canceled"]): void {
    TALLY.set(step, split, { canceled });
    step.cancelAll(canceledHolders(step, split), split);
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
    TALLY.set(step, split, { isWhole: true });
    begin(
      step,
      split,
      taken.map(([index]) => index),
    );
  }

  /** Begins branches, or puts back those that have run before, until the step is full. */
  function begin(step: StepContext, split: Attempt, wanted: number[]): void {
    const isGoing = (): boolean => split.status === "running" && !split.cleaning;
    let done = 0;
    try {
      for (const index of wanted) {
        if (!isGoing() || step.isFull) break;
        beginBranch(step, split, index);
        done++;
      }
    } finally {
      TALLY.set(step, split, { ahead: done < wanted.length ? wanted.slice(done) : undefined });
    }
    if (!isGoing()) return;
    const { open, arrived, ahead } = TALLY.of(split);
    if (ahead) step.update(split, { dueAt: step.nowMs });
    else if (open === 0) step.finish(split, result(step, split));
    else if (need !== undefined && arrived >= need) cancelBranches(step, split, "counted");
  }

  function beginBranch(step: StepContext, split: Attempt, branch: number): void {
    const { to, counts } = branches[branch] as Branch;
    const last = step.lastOf({ ...split.token, split: split.seq, branch });
    const isEmpty = to.joins === split.task;
    // Counted only once it exists: a branch that the fan-out limit refuses would be waited for in vain.
    if (!last && !isEmpty) step.branch(split, branch, to);
    const isOpen = last ? step.putBack(last) === "own" : !isEmpty;
    const { open, arrived } = TALLY.of(split);
    TALLY.set(step, split, { open: open + Number(counts && isOpen), arrived: arrived + Number(isEmpty) });
  }

  function branchEnds(step: StepView, split: Attempt): { last: Attempt; isSide: boolean }[] {
    return branches.flatMap(({ counts }, branch) => {
      const last = step.lastOf({ ...split.token, split: split.seq, branch });
      return last ? { last, isSide: !counts } : [];
    });
  }

  return {
    enter,
    waitsFor,
    cancels,
    branchEnds,

    resume(step, split, cue) {
      if (cue.type === "due") begin(step, split, TALLY.of(split).ahead ?? []);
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
      if (before.ahead && !split.stopping) return;
      if (tally.open === 0) step.finish(split, split.stopping ? CANCELED : result(step, split));
      else if (hasArrived && tally.arrived === need && !split.stopping) cancelBranches(step, split, "counted");
    },

    renumber(step, split, changes) {
      const holders = [...step.holders(split.token)].flatMap((holder) => [holder, ...step.splitsAbove(holder.token)]);
      const going = new Set(holders.flatMap(({ token }) => (token.split === split.seq ? token.branch : [])));
      const tally = { ...TALLY.of(split) };
      for (const { number: branch, gain } of changes) {
        const last = step.lastOf({ ...split.token, split: split.seq, branch });
        if (!last) tally.open += going.has(branch) ? gain : 0;
        else if (last.status !== "succeeded") tally.failed += gain;
        else if (reachedJoin(last)) tally.arrived += gain;
      }
      const ahead = tally.ahead?.flatMap((old) => (changes[old]?.isGone === false ? changes[old].number : []));
      TALLY.set(step, split, { ...tally, ahead });
    },

    again(step, split) {
      if (!TALLY.of(split).isWhole) {
        enter(step, split);
        return;
      }
      // The branches that had arrived stay counted, unless they have been undone.
      const undone = branchEnds(step, split).filter(
        ({ last, isSide }) => !isSide && reachedJoin(last) && last.status === "succeeded" && firstUndone(step, last),
      );
      const { ahead } = TALLY.of(split);
      const arrived = TALLY.of(split).arrived - undone.length;
      const [hasEnough, neverBegun] = [need !== undefined && arrived >= need, new Set(ahead)];
      const isWanted = (branch: number): boolean =>
        (neverBegun.has(branch) || step.lastOf({ ...split.token, split: split.seq, branch }) !== undefined) &&
        !(waitsFor(branch) && hasEnough);
      TALLY.set(step, split, { open: 0, arrived, failed: 0, canceled: undefined });
      begin(step, split, [...branches.keys()].filter(isWanted));
    },

    cancel(step, split) {
      cancelBranches(step, split, "all");
      return TALLY.of(split).open === 0;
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
