import type { Json } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Evaluate, Kind, Node, StepContext } from "../kind.ts";
import { firstUndone } from "../retry-point.ts";
import { type Attempt, CANCELED, type Outcome, outcomeOf, scopeToken, type Token } from "../run.ts";
import type { RunView } from "../state.ts";
import { KindState } from "./kind-state.ts";

/** What it costs to go through an item, for its output or in a retry that leaves it as it is. */
const WORK_PER_ITEM = 100;

function blame(last: Attempt): string {
  if (last.status !== "failed") return `"${last.task}" was canceled`;
  return `"${last.task}" failed${last.error ? `: ${last.error}` : ""}`;
}

/** How many of its scopes have yet to tell it that they have ended, which they do even if that was in this very step. */
const SCOPES = new KindState({ open: 0 });

/** Runs its tasks as one, and ends as their own sequence does. */
export function groupKind(first: Node): Kind {
  return {
    enter(step, group) {
      SCOPES.set(step, group, { open: 1 });
      step.openScope(group, 0, first);
    },
    resume(step, group, cue) {
      if (cue.type !== "scopeEnded") return;
      const { last } = cue;
      step.finish(
        group,
        last.status === "succeeded" ? outcomeOf(last) : { status: "failed", output: last.output, error: blame(last) },
      );
    },
    cancel(step, group) {
      step.cancelAll(step.holders(scopeToken(group, 0)), group);
      return SCOPES.of(group).open === 0;
    },
    again(step, group) {
      const last = step.lastOf(scopeToken(group, 0));
      SCOPES.set(step, group, { open: 1 });
      if (!last) step.openScope(group, 0, first);
      else if (!step.putBack(last)) step.finish(group, outcomeOf(last));
    },
  };
}

/** Runs tasks at once, and ends as the last in the list does. If one fails, it fails once the others are canceled. */
export function togetherKind(tasks: Node[]): Kind {
  function open(step: StepContext, attempt: Attempt, from: number, to?: number): void {
    for (const [index, task] of [...tasks.entries()].slice(from, to)) {
      if (step.lastOf(scopeToken(attempt, index)) || step.countHolders(scopeToken(attempt, index)) > 0) continue;
      SCOPES.set(step, attempt, { open: SCOPES.of(attempt).open + 1 });
      step.openScope(attempt, index, task);
    }
  }
  const scopesOf = (attempt: Attempt): Token[] => tasks.map((_, index) => scopeToken(attempt, index));
  function cancel(step: StepContext, attempt: Attempt): boolean {
    for (const scope of scopesOf(attempt)) for (const holder of step.holders(scope)) step.stop(holder, CANCELED, true);
    return SCOPES.of(attempt).open === 0;
  }
  return {
    enter: (step, attempt) => open(step, attempt, -1),
    resume(step, attempt, cue) {
      // Queued together, they could fill their executors' slots with tasks that wait for each other.
      if (cue.type === "begun" && !attempt.stopping) open(step, attempt, 0, -1);
      if (cue.type !== "scopeEnded") return;
      SCOPES.set(step, attempt, { open: SCOPES.of(attempt).open - 1 });
      if (cue.last.status !== "succeeded") cancel(step, attempt);
      if (SCOPES.of(attempt).open > 0) return;
      const lasts = scopesOf(attempt).flatMap((scope) => step.lastOf(scope) ?? []);
      const failed = lasts.find(({ status }) => status === "failed");
      const { status = "canceled", output } = lasts.at(-1) ?? {};
      if (failed) step.finish(attempt, { status: "failed", error: failed.error, cause: failed.cause });
      else step.finish(attempt, status === "succeeded" ? { status, output } : CANCELED);
    },
    cancel,
  };
}

export interface EachSettings {
  items: Evaluate<Json[]>;
  parallel: number;
  /** How many of so many items may fail. */
  tolerated(count: number): number;
  /** Every item is begun, however many have failed. */
  keepsGoing?: boolean;
  first: Node;
}

/**
 * Items before `oldest` have ended, and those from `next` on have not begun. Of those that failed before a retry, `only`
 * is the one to run again.
 */
type Progress = { oldest: number; next: number; open: number; succeeded: number; failed: number; only?: number };

const NO_PROGRESS: Progress = { oldest: 0, next: 0, open: 0, succeeded: 0, failed: 0 };

const PROGRESS = new KindState(NO_PROGRESS);

export const progressOf = (each: Attempt): Readonly<Progress> => PROGRESS.of(each);

export function hasFailedItem(run: RunView, each: Attempt, index: number): boolean {
  return run.lastOf(scopeToken(each, index))?.status === "failed";
}

/** Has the `each`'s next retry run one of its failed items, or without an index all. */
export function narrowRetry(step: StepContext, each: Attempt, index: number | undefined): void {
  if (progressOf(each).only !== index) PROGRESS.set(step, each, { only: index });
}

/** How many items an open `each` has yet to begin, or to run again. */
export function countItemsAhead(run: RunView, each: Attempt): number {
  const { next, only } = progressOf(each);
  return itemsOf(each).filter((_, index) => {
    const last = run.lastOf(scopeToken(each, index));
    const isDone = last?.status === "succeeded" && last.exit !== "dropped" && !firstUndone(run, last);
    return index >= next && !isDone && (last?.status !== "failed" || (only ?? index) === index);
  }).length;
}

export function itemsOf(each: Attempt): Json[] {
  return Array.isArray(each.input) ? each.input : [];
}

/** Opens a scope for each item. Once too many have failed it begins no more, and lets those under way end. */
export function eachKind({ items, parallel, tolerated, keepsGoing, first }: EachSettings): Kind {
  function result(step: StepContext, each: Attempt): Outcome {
    const lasts = itemsOf(each).map((_, index) => step.lastOf(scopeToken(each, index)));
    step.work += lasts.length * WORK_PER_ITEM;
    const output = lasts.map((last) => last?.output ?? null);
    const { failed } = progressOf(each);
    const culprit = lasts.find((last) => last && last.status !== "succeeded");
    if (failed <= tolerated(lasts.length) || !culprit) return { status: "succeeded", output };
    return {
      status: "failed",
      output,
      error: `${failed} of ${lasts.length} items failed. At index ${culprit.token.index}, ${blame(culprit)}`,
    };
  }

  /** The items that ran before a retry are gone through again, and those that succeeded are only counted. */
  function fill(step: StepContext, each: Attempt, progress: Progress): void {
    const [{ length }, { only }] = [itemsOf(each), progress];
    step.update(each, { dueAt: undefined });
    while (
      progress.next < length &&
      progress.open < parallel &&
      (keepsGoing ||
        progress.failed <= tolerated(length) ||
        (only !== undefined && step.lastOf(scopeToken(each, progress.next)))) &&
      !each.stopping
    ) {
      if (step.isFull) {
        step.update(each, { dueAt: step.nowMs });
        break;
      }
      step.work += WORK_PER_ITEM;
      const index = progress.next++;
      const last = step.lastOf(scopeToken(each, index));
      if (last?.status === "failed" && (only ?? index) !== index) {
        progress.failed++;
        continue;
      }
      // Stored first: an item that fails the run as it begins cancels this attempt, which must know of it.
      progress.open++;
      PROGRESS.set(step, each, progress);
      if (!last) step.openScope(each, index, first);
      else if (!step.putBack(last))
        Object.assign(progress, { open: progress.open - 1, succeeded: progress.succeeded + 1 });
    }
    while (progress.oldest < progress.next && step.countHolders(scopeToken(each, progress.oldest)) === 0)
      progress.oldest++;
    PROGRESS.set(step, each, progress);
    if (progress.open === 0 && each.dueAt === undefined)
      step.finish(each, each.stopping ? CANCELED : result(step, each));
  }

  function begin(step: StepContext, each: Attempt): void {
    fill(step, each, { ...progressOf(each), ...NO_PROGRESS });
  }

  return {
    prepare(step, each) {
      const input = items(step, each.token);
      const fits = input.length <= step.limits.fanOut;
      step.update(each, { input: fits ? input : [] });
      if (!fits) throw new RangeError(overLimit(`The number of items of "${each.task}"`, "fanOut", step.limits));
    },
    enter: begin,
    again: begin,
    keepsParts: true,
    resume(step, each, cue) {
      if (cue.type === "due") fill(step, each, { ...progressOf(each) });
      if (cue.type !== "scopeEnded") return;
      const { open, succeeded, failed, ...rest } = progressOf(each);
      const { status } = cue.last;
      fill(step, each, {
        ...rest,
        open: open - 1,
        succeeded: succeeded + Number(status === "succeeded"),
        failed: failed + Number(status !== "succeeded" && !each.stopping),
      });
    },
    cancel(step, each) {
      step.cancelAll(holdersIn(step, each), each);
      return progressOf(each).open === 0;
    },
  };
}

function* holdersIn(step: StepContext, each: Attempt): Generator<Attempt> {
  const { oldest, next } = progressOf(each);
  for (let index = oldest; index < next; index++)
    if (step.countHolders(scopeToken(each, index)) > 0) yield* step.holders(scopeToken(each, index));
}
