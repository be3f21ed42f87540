import type { Hook, Kind, Node, StepContext } from "../kind.ts";
import { type Attempt, type Outcome, scopeToken, type Token } from "../run.ts";
import type { RunView } from "../state.ts";
import { KindState } from "./kind-state.ts";

/** `reopenedRounds` are earlier ones in which a token has come back. The loop waits for them too. */
export const LOOP = new KindState<{ round?: number; reopenedRounds?: number[] }>({});

export function roundOf(loop: Attempt): number {
  return LOOP.of(loop).round ?? 0;
}

export function setRound(step: StepContext, loop: Attempt, round: number): void {
  LOOP.set(step, loop, { round, reopenedRounds: undefined });
}

export function openRounds(loop: Attempt): Token[] {
  return [roundOf(loop), ...(LOOP.of(loop).reopenedRounds ?? [])].map((round) => scopeToken(loop, round));
}

interface LoopSettings {
  first: Node | undefined;
  /** The attempts of all but this many rounds are deleted. */
  keep: number;
  /** Asked before each round, the first too. An outcome ends the loop. */
  next: Hook<Outcome | undefined>;
  /** Asked whenever the loop is resumed. An outcome ends it without the rest of its round. */
  interrupt: Hook<Outcome | undefined>;
}

/** Opens one scope after another, counting from 1. It cancels at once. */
export function loopKind({ first, keep, next, interrupt }: LoopSettings): Kind {
  function goRound(step: StepContext, loop: Attempt): void {
    const [outcome, round] = [next(step, loop), roundOf(loop) + 1];
    if (outcome || !first) {
      step.stop(loop, outcome ?? { status: "succeeded" });
      return;
    }
    setRound(step, loop, round);
    step.openScope(loop, round, first);
    if (round > keep) forgetRound(step, loop, round - keep, first.name);
  }
  return {
    enter(step, loop) {
      setRound(step, loop, 0);
      goRound(step, loop);
    },
    resume(step, loop) {
      const outcome = interrupt(step, loop);
      if (outcome) step.stop(loop, outcome);
      else if (openRounds(loop).every((token) => step.countHolders(token) === 0)) goRound(step, loop);
    },
    cancel(step, loop) {
      for (const token of openRounds(loop)) step.cancelAll(step.holders(token), loop);
      return true;
    },
  };
}

function forgetRound(step: StepContext, loop: Attempt, round: number, firstTask: string): void {
  const firstSeq = (of: number): number => {
    let attempt = step.latestInScope(firstTask, scopeToken(loop, of));
    while (attempt && attempt.from !== loop.seq) attempt = step.attempt(attempt.from);
    return attempt?.seq ?? 0;
  };
  const [from, to] = [firstSeq(round), firstSeq(round + 1)];
  const between = Array.from({ length: from && to - from }, (_, offset) => step.attempt(from + offset) ?? []).flat();
  for (const attempt of between.filter(({ token }) => isInside(step, token, loop, round))) step.forget(attempt);
}

function isInside(run: RunView, token: Token, loop: Attempt, round: number): boolean {
  if (token.parent === loop.seq) return token.index === round;
  const container = run.attempt(token.parent);
  return container !== undefined && isInside(run, container.token, loop, round);
}
