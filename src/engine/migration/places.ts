// Where each attempt of a run belongs in another version.
import { groupBy } from "../../expressions/group-by.ts";
import { isCleaningUp, UNDO } from "../cleanup.ts";
import type { StepView } from "../kind.ts";
import { type BranchChange, Misfit } from "../migration.ts";
import { branchOf, type Level, levelOf, type TaskOutline } from "../outline.ts";
import { before, culpritOf, firstUndone, isChosenFailure } from "../retry-point.ts";
import { type Attempt, hasEnded } from "../run.ts";
import { scopeKey } from "../state.ts";
import { isCalledRun } from "../undo-state.ts";
import type { Matching } from "./matching.ts";

/** Each migration has this many numbers for the branches that it removes from a split. */
const GONE_BRANCHES = 2 ** 24;

export type Side = "before" | "after";

/** An attempt with its task, and that task's level, in the old version and in the new. */
export interface Place extends Record<Side, TaskOutline | undefined> {
  attempt: Attempt;
  levels: Record<Side, Level | undefined>;
}

/** The attempts of one scope that are in one level, and those of them that have a token. */
export interface Scope {
  all: Place[];
  tokens: [Place, ...Place[]];
}

/** By attempt. One that its owner made without an outline, as a copy makes its halves, has none and goes where that goes. */
export function placesOf(step: StepView, matching: Matching): Map<number, Place> {
  const places = new Map<number, Place>();
  for (const attempt of step.allAttempts()) {
    const { split, parent, index } = attempt.token;
    const [owner, section] = [places.get(split || parent), split ? 0 : index];
    const isPart = isCalledRun(attempt) || (owner?.before?.role === "maker" && section >= 0);
    if ((split || parent) && (!owner || isPart)) continue;
    const outer = owner ? { before: owner.before, after: isKept(owner) ? owner.after : undefined } : matching;
    const levels =
      split && owner?.before?.role === "split"
        ? owner.levels
        : { before: levelOf(outer.before, section), after: levelOf(outer.after, section) };
    const before = levels.before?.tasks.get(attempt.task);
    const successor = before ? matching.of(before) : levels.after?.tasks.get(attempt.task);
    places.set(attempt.seq, { attempt, before, after: levels.after && successor, levels });
  }
  demandDistinct(places);
  return places;
}

/** Expressions find an attempt by its name, so no task may take over the name of another that has run. */
function demandDistinct(places: Map<number, Place>): void {
  const keyOf = ({ attempt: { token, task }, after }: Place): string =>
    `${token.parent}.${token.index} ${after?.name ?? task}`;
  for (const [first, ...others] of groupBy([...places.values()], keyOf).values()) {
    const other = others.find(({ attempt }) => attempt.task !== first?.attempt.task);
    if (other)
      throw new Misfit(`"${first?.attempt.task}" and "${other.attempt.task}" have both run, and would be one task`);
  }
}

export function isSameKind({ before, after }: Place): boolean {
  return before !== undefined && before.type === after?.type && before.form === after.form;
}

/** Its task has been of one kind in every version since the attempt was made. */
export function isKept(place: Place): boolean {
  return !place.attempt.replaced && isSameKind(place);
}

export function scopesOf(places: Map<number, Place>, tokens: Place[]): Scope[] {
  const keyOf = ({ attempt: { token } }: Place): string =>
    `${scopeKey(token)} ${places.get(token.split)?.before?.role === "fork" ? token.split : 0}`;
  const all = groupBy([...places.values()], keyOf);
  return Array.from(groupBy(tokens, keyOf), ([key, own]) => ({
    all: all.get(key) ?? [],
    tokens: own as Scope["tokens"],
  }));
}

export function tasksAt(places: Place[], side: Side): TaskOutline[] {
  return places.flatMap((place) => place[side] ?? []);
}

/** The attempts of an ended run at which a retry would put tokens back, outer before inner. */
export function retryPoints(step: StepView): Attempt[] {
  const ownerOf = ({ token }: Attempt): number => token.split || token.parent;
  const isCutShort = (last: Attempt): boolean =>
    step.lastOf(last.token) === last &&
    (last.status !== "succeeded" || last.exit === "dropped" || firstUndone(step, last) !== undefined);
  const points = new Map<number, Attempt>();
  const lasts = step.allAttempts().filter((last) => isCutShort(last) && !isCleaningUp(step, last.token));
  for (const last of lasts.sort((a, b) => ownerOf(a) - ownerOf(b))) {
    const { split, branch, parent } = last.token;
    const owner = step.attempt(ownerOf(last));
    const isSide = split && owner && last.exit === "dropped" && !step.nodeOf(owner).kind.waitsFor?.(branch);
    const around = isSide ? parent : ownerOf(last);
    if (around && !points.has(around)) continue;
    const [failed, undone] = [last.status === "succeeded" ? last : culpritOf(step, last), firstUndone(step, last)];
    const chooser = isChosenFailure(step, last) ? before(step, last) : undefined;
    const culprit = chooser ?? (undone && undone.seq <= failed.seq ? undone : failed);
    // A retry finds a split through its join.
    for (const point of step.nodeOf(last).joins === culprit.task ? [last, culprit] : [culprit])
      points.set(point.seq, point);
  }
  return [...points.values()];
}

export function demandPlace(step: StepView, place: Place, places: Map<number, Place>, matching: Matching): void {
  const { attempt, before, after } = place;
  const name = `"${before?.id ?? attempt.task}"`;
  if (!after) throw new Misfit(`A token is at ${name}, which has no place there. If it was renamed, say so with --map`);
  if (before?.role === "approval" && after.role !== "approval" && attempt.status !== "succeeded")
    throw new Misfit(`A token would pass the approval ${name}, which nobody has given`);
  const isUnderWay = hasEnded(attempt.status)
    ? attempt.status === "succeeded" && before?.type === after.type
    : hasBegun(attempt) && (attempt.cleaning || attempt.stopping || !isWait(before));
  if (isUnderWay && !isSameKind(place))
    throw new Misfit(`${name} is under way, and there it is a different ${after.type} task`);
  const split = places.get(attempt.token.split);
  if (split?.before?.role === "split") {
    const { number = 0, isGone = true } = branchChanges(step, split, matching)[attempt.token.branch] ?? {};
    if (isGone || !split.after || !branchOf(split.after, number).has(after))
      throw new Misfit(`A token is at ${name} in a branch of "${split.before.id}", which has no such branch there`);
  }
  const need = after.joined?.need ?? 0;
  if (before?.role === "split" && attempt.startedAt !== undefined && need > 0) {
    const kept = matching.branchesOf(before).filter((number) => after.ways[number ?? -1]?.counts);
    if (kept.length < need) throw new Misfit(`${name} has begun with fewer branches than its join needs there`);
  }
  // A fork opens its further branches by number.
  if (before?.role === "fork" && attempt.dueAt !== undefined && !hasEnded(step.head.status))
    throw new Misfit(`${name} is opening its branches. Try again in a moment`);
}

export function hasBegun({ status, reviving }: Attempt): boolean {
  return (status !== "waiting" && status !== "queued") || reviving !== undefined;
}

export function isWait(task: TaskOutline | undefined): boolean {
  return task?.role === "wait" || task?.role === "approval";
}

/** A branch that is gone gets a negative number, so that no other is mistaken for it. */
export function branchChanges({ head }: StepView, { before, after }: Place, matching: Matching): BranchChange[] {
  if (before?.role !== "split" || after?.role !== "split") return [];
  const numbers = matching.branchesOf(before);
  return before.ways.map(({ counts }, old) => {
    const way = after.ways[numbers[old] ?? -1];
    const gain = Number(way?.counts ?? false) - Number(counts ?? false);
    return { number: numbers[old] ?? -1 - old - GONE_BRANCHES * (head.migrations?.length ?? 0), isGone: !way, gain };
  });
}

export function hasPendingUndo({ attempt: { undo } }: Place): boolean {
  return undo !== undefined && undo.state !== "done";
}

export function demandUndo(place: Place): void {
  const { attempt, before, after } = place;
  const lacksTasks = attempt.undo?.work !== undefined && !after?.levels.has(UNDO);
  if (lacksTasks || !isSameKind(place))
    throw new Misfit(`"${before?.id ?? attempt.task}" may have to be undone, and its undo has no place there`);
}
