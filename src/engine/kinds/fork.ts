import type { Hook, Kind, Node, StepContext } from "../kind.ts";
import type { Attempt } from "../run.ts";
import { KindState } from "./kind-state.ts";

/** Set while a fork has branches left to open. `hasHeld` says that a token in one of the others waits to move. */
export const OPENING = new KindState<{ nextBranch?: number; hasHeld?: boolean }>({});

export interface Branches {
  length: number;
  /** The branch's first task, unless it is empty. */
  at(branch: number): Node | undefined;
  /** Checks more of them, and says whether it has checked all. None opens before that. */
  check?(): boolean;
}

export function isOpening(fork: Attempt): boolean {
  return OPENING.of(fork).nextBranch !== undefined;
}

/**
 * Gives each branch a token, and waits for none: its own token goes on at once, after theirs. If that takes several
 * steps, none of the tokens moves meanwhile, so the attempts come in the order that one step would have given them.
 */
export function forkKind(branchesOf: Hook<Branches>): Kind {
  function open(step: StepContext, fork: Attempt, branches: Branches, from: number): boolean {
    let branch = from;
    try {
      const isChecked = branches.check?.() ?? true;
      for (; isChecked && branch < branches.length && !step.isFull && fork.exit === undefined; branch++) {
        const first = branches.at(branch);
        if (first) step.branch(fork, branch, first);
      }
    } finally {
      if (branch < branches.length) OPENING.set(step, fork, { nextBranch: branch });
    }
    if (branch < branches.length) return false;
    if (OPENING.of(fork).hasHeld) step.unpark(fork);
    if (isOpening(fork)) OPENING.set(step, fork, { nextBranch: undefined, hasHeld: undefined });
    return true;
  }
  return {
    eager: true,
    enter(step, fork) {
      if (isOpening(fork)) OPENING.set(step, fork, { nextBranch: undefined });
      const branches = branchesOf(step, fork);
      step.finish(fork, { status: "succeeded", output: {} });
      if (open(step, fork, branches, 0)) step.leave(fork);
    },
    depart(step, fork) {
      const { nextBranch } = OPENING.of(fork);
      return nextBranch === undefined || open(step, fork, branchesOf(step, fork), nextBranch);
    },
    holdsBranches(step, fork) {
      if (isOpening(fork)) OPENING.set(step, fork, { hasHeld: true });
      return isOpening(fork);
    },
  };
}
