import type { Json } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Evaluate, Kind, Node } from "../graph.ts";
import { putBack } from "../revive.ts";
import { type Attempt, CANCELED, type Outcome, outcomeOf, type Token } from "../run.ts";
import type { RunView } from "../state.ts";
import type { Turn } from "../turn.ts";

function scopeOf(container: Attempt, index: number): Token {
  return { parent: container.seq, index, split: 0, branch: 0 };
}

function cancelScope(turn: Turn, token: Token): void {
  for (const holder of turn.holders(token)) turn.stop(holder, CANCELED, true);
}

function blame(last: Attempt): string {
  if (last.status !== "failed") return `"${last.task}" was canceled`;
  return `"${last.task}" failed${last.error ? `: ${last.error}` : ""}`;
}

const OPENED = "opened";

/** Runs its tasks as one, and ends as their own sequence does. */
export function groupKind(first: Node): Kind {
  return {
    enter(turn, group) {
      group.state = OPENED;
      turn.openScope(group, 0, first);
    },
    resume(turn, group, cue) {
      if (cue.type !== "scopeEnded") return;
      const { last } = cue;
      turn.finish(
        group,
        last.status === "succeeded" ? outcomeOf(last) : { status: "failed", output: last.output, error: blame(last) },
      );
    },
    cancel(turn, group) {
      cancelScope(turn, scopeOf(group, 0));
      // An opened scope tells it when it has ended, also if that was in this very step.
      return group.state !== OPENED;
    },
    again(turn, group) {
      const last = turn.lastOf(scopeOf(group, 0));
      group.state = OPENED;
      if (!last) turn.openScope(group, 0, first);
      else if (!putBack(turn, last)) turn.finish(group, outcomeOf(last));
    },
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

export function progressOf(each: Attempt): Progress {
  return (each.state as Progress | undefined) ?? NO_PROGRESS;
}

export function hasFailedItem(run: RunView, each: Attempt, index: number): boolean {
  return run.lastOf(scopeOf(each, index))?.status === "failed";
}

/** Has the `each`'s next retry run one of its failed items, or without an index all. */
export function narrowRetry(turn: Turn, each: Attempt, index: number | undefined): void {
  const { only, ...progress } = progressOf(each);
  if (only !== index) turn.edit(each).state = index === undefined ? progress : { ...progress, only: index };
}

/** How many items an open `each` has yet to begin, or to run again. */
export function countItemsAhead(run: RunView, each: Attempt): number {
  const { next, only } = progressOf(each);
  return itemsOf(each).filter((_, index) => {
    const last = run.lastOf(scopeOf(each, index));
    const isDone = last?.status === "succeeded" && last.exit !== "dropped";
    return index >= next && !isDone && (last?.status !== "failed" || (only ?? index) === index);
  }).length;
}

export function itemsOf(each: Attempt): Json[] {
  return Array.isArray(each.input) ? each.input : [];
}

/** Opens a scope for each item. Once too many have failed it begins no more, and lets those under way end. */
export function eachKind({ items, parallel, tolerated, keepsGoing, first }: EachSettings): Kind {
  function result(turn: Turn, each: Attempt): Outcome {
    const lasts = itemsOf(each).map((_, index) => turn.lastOf(scopeOf(each, index)));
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
  function fill(turn: Turn, each: Attempt, progress: Progress): void {
    const [{ length }, { only }] = [itemsOf(each), progress];
    each.dueAt = undefined;
    while (
      progress.next < length &&
      progress.open < parallel &&
      (keepsGoing ||
        progress.failed <= tolerated(length) ||
        (only !== undefined && turn.lastOf(scopeOf(each, progress.next)))) &&
      !each.stopping
    ) {
      if (turn.isSpent) {
        each.dueAt = turn.nowMs;
        break;
      }
      const index = progress.next++;
      const last = turn.lastOf(scopeOf(each, index));
      if (last?.status === "failed" && (only ?? index) !== index) {
        progress.failed++;
        continue;
      }
      // Stored first: an item that fails the run as it begins cancels this attempt, which must know of it.
      each.state = { ...progress, open: ++progress.open };
      if (!last) turn.openScope(each, index, first);
      else if (!putBack(turn, last))
        Object.assign(progress, { open: progress.open - 1, succeeded: progress.succeeded + 1 });
    }
    while (progress.oldest < progress.next && turn.countHolders(scopeOf(each, progress.oldest)) === 0)
      progress.oldest++;
    each.state = progress;
    if (progress.open === 0 && each.dueAt === undefined)
      turn.finish(each, each.stopping ? CANCELED : result(turn, each));
  }

  function begin(turn: Turn, each: Attempt): void {
    fill(turn, each, { ...progressOf(each), ...NO_PROGRESS });
  }

  return {
    prepare(turn, each) {
      each.input = items(turn, each.token);
      if (each.input.length > turn.limits.fanOut) {
        each.input = [];
        throw new RangeError(overLimit(`The number of items of "${each.task}"`, "fanOut", turn.limits));
      }
    },
    enter: begin,
    again: begin,
    keepsParts: true,
    resume(turn, each, cue) {
      if (cue.type === "due") fill(turn, each, { ...progressOf(each) });
      if (cue.type !== "scopeEnded") return;
      const { open, succeeded, failed, ...rest } = progressOf(each);
      const { status } = cue.last;
      fill(turn, each, {
        ...rest,
        open: open - 1,
        succeeded: succeeded + Number(status === "succeeded"),
        failed: failed + Number(status !== "succeeded" && !each.stopping),
      });
    },
    cancel(turn, each) {
      const { oldest, next, open } = progressOf(each);
      for (let index = oldest; index < next; index++) cancelScope(turn, scopeOf(each, index));
      return open === 0;
    },
  };
}
