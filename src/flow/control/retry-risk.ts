import type { Retry, RetryRisk } from "../../catalog/dialect.ts";
import { isCleanupScope, UNDO } from "../../engine/cleanup.ts";
import type { StepView } from "../../engine/kind.ts";
import { before, culpritOf, goesOnInside, unfinishedRepairs } from "../../engine/retry-point.ts";
import { type Attempt, ROOT_TOKEN } from "../../engine/run.ts";
import { undosIn } from "../../engine/undo-state.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { type FlowGraph, verbOf } from "../model.ts";
import { itemPathOf, toleratedFailures } from "./control.ts";

/** These change nothing outside the run. An approval is not among them, since it may ask a person to do something. */
const INERT_VERBS = new Set(["set", "script", "llm", "fail", "delay", "signal", "split", "join", "each", "group"]);

/** Follows a retry to each failure that it would go back to, and looks at what has run since that failure. */
export function retryRisk(live: RunSnapshot, { item, attempt, undo }: Retry): RetryRisk {
  const [graph, step] = [live.graph as FlowGraph, live.turn()];
  const history = new History(graph, step);
  if (undo) return { calls: callsToUndo(step) };
  const named = step.attempt(attempt ?? 0);
  const path = named && itemPathOf(step, graph, named);
  const calls: RetryRisk["calls"] = [];
  const ends = new Set(history.firstEnds());
  for (const last of ends) {
    const isOffPath = path?.some(([each, index]) => last.token.parent === each && last.token.index !== index);
    const isLeftOut = last.status === "failed" && (isOffPath || history.isOtherItem(last, item));
    if (last.status === "succeeded" || isLeftOut) continue;
    const culprit = culpritOf(step, last);
    const action = history.actionBetween(culprit, last);
    const kept = action && history.workKeptFor(culprit);
    if (action && kept) {
      const reason = `After "${culprit.task}" failed, "${action.task}" ran, and may have undone "${kept.task}".`;
      return { undone: { reason, from: history.outermost(kept).task }, calls };
    }
    if (!goesOnInside(step, culprit)) continue;
    if (culprit.child) calls.push({ run: culprit.child, from: history.outermost(culprit).task });
    for (const end of history.endsInside(culprit)) ends.add(end);
  }
  return { calls };
}

function callsToUndo(step: StepView): RetryRisk["calls"] {
  const calls = [...undosIn(step, "failed"), ...undosIn(step, ROOT_TOKEN)].filter(({ undo }) => undo?.called);
  return calls.flatMap(({ child, task }) => (child ? { run: child, from: task } : []));
}

/** An ended run's attempts, as a tree. */
class History {
  private readonly all: Attempt[];
  /** By split or container. */
  private readonly parts: Map<number, Attempt[]>;
  /** The containers before which no work was found, so that thousands of items do not each look again. */
  private readonly searched = new Set<number>();

  constructor(
    private readonly graph: FlowGraph,
    private readonly step: StepView,
  ) {
    this.all = step.allAttempts().filter(({ token }) => token.index !== UNDO);
    this.parts = groupBy(this.all, ({ token }) => token.split || token.parent);
  }

  /** The attempts at which the tokens ended that a retry puts back first. */
  firstEnds(): Attempt[] {
    const { step, graph } = this;
    const eaches = step.head.status === "succeeded" ? toleratedFailures(step, graph.tasks) : unfinishedRepairs(step);
    if (eaches.length > 0) return eaches.flatMap((each) => this.endsInside(each));
    const canceledBranches = this.all.filter(({ token, exit }) => token.split !== 0 && exit === "dropped");
    return [step.lastOf(ROOT_TOKEN) ?? [], canceledBranches].flat();
  }

  endsInside(around: Attempt): Attempt[] {
    const isEnd = (part: Attempt): boolean => this.step.lastOf(part.token) === part;
    return this.partsOf(around).filter((part) => !isCleanupScope(part.token) && isEnd(part));
  }

  /** Whether a retry of only this item of a top-level `each` leaves the attempt alone. */
  isOtherItem({ token }: Attempt, item: number | undefined): boolean {
    const around = item === undefined || token.split ? undefined : this.step.attempt(token.parent);
    return around?.token.parent === 0 && this.verbOf(around) === "each" && token.index !== item;
  }

  /** The first task that touched the world on the token's way from a failure to its end. */
  actionBetween(failure: Attempt, last: Attempt): Attempt | undefined {
    const hasBegun = ({ startedAt, status }: Attempt): boolean => startedAt !== undefined || status === "succeeded";
    let action: Attempt | undefined;
    for (let at: Attempt | undefined = last; at && at !== failure; at = before(this.step, at))
      action = this.actionIn(at, hasBegun) ?? action;
    return action;
  }

  /** The earliest success on the token's way to a failure, which a retry from there would build on. */
  workKeptFor(failure: Attempt): Attempt | undefined {
    const { step } = this;
    const workIn = (attempt: Attempt): Attempt | undefined =>
      this.actionIn(
        attempt,
        ({ status, child, isUndone }) => !isUndone && (status === "succeeded" || child !== undefined),
      );
    let kept = goesOnInside(step, failure) ? workIn(failure) : undefined;
    let at = failure;
    for (let previous = step.attempt(at.from); previous; [at, previous] = [previous, step.attempt(previous.from)]) {
      const { parent, split, branch } = at.token;
      if (previous.seq === parent && this.searched.has(parent)) return kept;
      if (previous.seq === parent) this.searched.add(parent);
      else if (previous.seq === split)
        kept =
          first(this.partsOf(previous), (part) => (part.token.branch === branch ? undefined : workIn(part))) ?? kept;
      else if (previous.exit !== "retried" || goesOnInside(step, previous)) kept = workIn(previous) ?? kept;
    }
    // A retry from a later task than the first has cut the token off from what came before.
    if (at.task === this.all[0]?.task) return kept;
    return first(this.all, (attempt) => (attempt.seq < at.seq ? workIn(attempt) : undefined)) ?? kept;
  }

  outermost(attempt: Attempt): Attempt {
    const around = this.step.around(attempt.token);
    return around ? this.outermost(around) : attempt;
  }

  /** The attempt itself or one inside it that touches the world, and counts. */
  private actionIn(attempt: Attempt, counts: (attempt: Attempt) => boolean): Attempt | undefined {
    if (!INERT_VERBS.has(this.verbOf(attempt))) return counts(attempt) ? attempt : undefined;
    return first(this.partsOf(attempt), (part) => this.actionIn(part, counts));
  }

  private partsOf({ seq }: Attempt): Attempt[] {
    return this.parts.get(seq) ?? [];
  }

  private verbOf(attempt: Attempt): string {
    return verbOf(this.graph, attempt, this.step);
  }
}

function first(attempts: Attempt[], look: (attempt: Attempt) => Attempt | undefined): Attempt | undefined {
  for (const attempt of attempts) {
    const found = look(attempt);
    if (found) return found;
  }
  return undefined;
}
