import { groupBy } from "../../expressions/group-by.ts";
import { isCleaningUp } from "../cleanup.ts";
import type { Graph } from "../graph.ts";
import type { StepView } from "../kind.ts";
import { culpritOf } from "../retry-point.ts";
import { type Attempt, hasEnded } from "../run.ts";
import type { Matching } from "./matching.ts";
import { type BranchChange, type Migration, Misfit } from "./migration.ts";
import { branchOf, type Level, levelOf, type TaskOutline } from "./outline.ts";
import { checkWays, type Place } from "./ways.ts";

/** Each is kept in the run's head. */
const MAX_MIGRATIONS = 100;

type Plan = Pick<Migration, "attempts" | "open" | "splits">;

/**
 * Finds each attempt's place in the new version, or throws a Misfit. `step` reads the run under its old `graph`.
 * `lacked` are the values that the run cannot be given. With `startsOver`, no token will go on from where it stopped.
 */
export function planMigration(
  step: StepView,
  graph: Graph,
  matching: Matching,
  { lacked, startsOver }: { lacked: string[]; startsOver?: boolean },
): Plan {
  const { sweep, status, migrations = [] } = step.head;
  if (sweep) throw new Misfit("A cancel, pause or retry is on its way through the run. Try again in a moment");
  if (migrations.length >= MAX_MIGRATIONS) throw new Misfit(`A run can be migrated ${MAX_MIGRATIONS} times at most`);
  const places = placesOf(step, matching);
  const needed = hasEnded(status) ? (startsOver ? [] : retryPoints(step)) : step.allHolders();
  const tokens = needed.flatMap(({ seq }) => places.get(seq) ?? []);
  for (const place of tokens) demandPlace(step, place, places, matching);
  const passed = startsOver ? new Set<number>() : checkWays(step, matching, places, tokens, lacked);

  const plan: Plan = { attempts: [], open: [], splits: [] };
  const renamed = new Map<number, string>();
  for (const attempt of step.allAttempts()) {
    const { seq, task, token } = attempt;
    const [place, owner] = [places.get(seq), places.get(token.split || token.parent)];
    const { before, after } = place ?? {};
    const changes: Partial<Attempt>[] = [];
    // A copy's halves are named after it.
    const ownerName = place ? undefined : renamed.get(token.parent);
    const name = after?.name ?? (ownerName ? task.replace(`${owner?.attempt.task}.`, `${ownerName}.`) : task);
    if (name !== task) {
      renamed.set(seq, name);
      changes.push({ task: name, formerNames: [...(attempt.formerNames ?? []), [migrations.length, task]] });
    }
    const isReplaced = place ? !isSameKind(place) : owner !== undefined && !isSameKind(owner);
    if (isReplaced && !attempt.replaced) {
      const { type = "", name: shownName = task } = graph.labelAttempt?.(attempt, step) ?? {};
      changes.push({ replaced: { type, name: shownName } });
    }
    const branch = token.split && owner ? branchChanges(owner, matching)[token.branch]?.number : undefined;
    if (branch !== undefined && branch !== token.branch) changes.push({ token: { ...token, branch } });
    // A Conductor rerun opens a row that has succeeded.
    const mayOpen = attempt.status !== "succeeded" || (startsOver && before?.role === "work");
    if (place && before && after && mayOpen) changes.push(...changesOf(step, place, before, after, plan));
    if (passed.has(seq) !== Boolean(attempt.isAhead)) changes.push({ isAhead: passed.has(seq) || undefined });
    if (changes.length > 0) plan.attempts.push(Object.assign({ seq }, ...changes));
    const branches = place ? branchChanges(place, matching) : [];
    if (branches.some(({ number, gain, isGone }, old) => number !== old || gain || isGone))
      plan.splits.push({ seq, branches });
  }
  return plan;
}

/** By attempt, its task in both versions. Those inside a `maker` have none, and go where it goes. */
function placesOf(step: StepView, matching: Matching): Map<number, Place> {
  const places = new Map<number, Place>();
  for (const attempt of step.allAttempts()) {
    const { split, parent, index } = attempt.token;
    const owner = places.get(split || parent);
    const section = split ? 0 : index;
    if ((split || parent) && (!owner || (owner.before?.role === "maker" && section >= 0))) continue;
    let levels: (Level | undefined)[] = [matching.before, matching.after].map((whole) => levelOf(whole, section));
    if (owner) {
      const isKept = !owner.attempt.replaced && isSameKind(owner);
      const isBranch = split && owner.before?.role === "split";
      levels = isBranch
        ? owner.levels
        : [levelOf(owner.before, section), levelOf(isKept ? owner.after : undefined, section)];
    }
    const before = levels[0]?.tasks.get(attempt.task);
    const successor = before ? matching.of(before) : levels[1]?.tasks.get(attempt.task);
    places.set(attempt.seq, { attempt, before, after: levels[1] && successor, levels });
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

function isSameKind({ before, after }: Place): boolean {
  return before !== undefined && before.type === after?.type && before.form === after.form;
}

/** The attempts of an ended run at which a retry would put tokens back, outer before inner. */
function retryPoints(step: StepView): Attempt[] {
  const ownerOf = ({ token }: Attempt): number => token.split || token.parent;
  const isCutShort = (last: Attempt): boolean =>
    step.lastOf(last.token) === last && (last.status !== "succeeded" || last.exit === "dropped");
  const points = new Map<number, Attempt>();
  const lasts = step.allAttempts().filter((last) => isCutShort(last) && !isCleaningUp(step, last.token));
  for (const last of lasts.sort((a, b) => ownerOf(a) - ownerOf(b))) {
    const { split, branch, parent } = last.token;
    const owner = step.attempt(ownerOf(last));
    const isSide = split && owner && last.exit === "dropped" && !step.nodeOf(owner).kind.waitsFor?.(branch);
    const around = isSide ? parent : ownerOf(last);
    if (around && !points.has(around)) continue;
    const culprit = last.status === "succeeded" ? last : culpritOf(step, last);
    for (const point of step.nodeOf(last).reportsFailure ? [culprit] : [last, culprit]) points.set(point.seq, point);
  }
  return [...points.values()];
}

function demandPlace(step: StepView, place: Place, places: Map<number, Place>, matching: Matching): void {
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
    const { number = 0, isGone = true } = branchChanges(split, matching)[attempt.token.branch] ?? {};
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

function hasBegun({ status, reviving }: Attempt): boolean {
  return (status !== "waiting" && status !== "queued") || reviving !== undefined;
}

function isWait(task: TaskOutline | undefined): boolean {
  return task?.role === "wait" || task?.role === "approval";
}

/** A branch that is gone gets a number past all others, so no branch is mistaken for it. */
function branchChanges({ before, after }: Place, matching: Matching): BranchChange[] {
  if (before?.role !== "split" || after?.role !== "split") return [];
  const numbers = matching.branchesOf(before);
  return before.ways.map(({ counts }, old) => {
    const way = after.ways[numbers[old] ?? -1];
    const gain = Number(way?.counts ?? false) - Number(counts ?? false);
    return { number: numbers[old] ?? -1 - old, isGone: !way, gain };
  });
}

/** For an attempt whose task is in both versions. */
function changesOf(
  step: StepView,
  place: Place,
  before: TaskOutline,
  after: TaskOutline,
  plan: Plan,
): Partial<Attempt>[] {
  const { attempt } = place;
  const changes: Partial<Attempt>[] = [];
  const isNewType = !isSameKind(place);
  const waitsForOthers = hasBegun(attempt) && ["container", "split", "join"].includes(before.role);
  const isChanged = isNewType || (before.text !== after.text && !waitsForOthers && !attempt.reviving);
  if (isChanged && !attempt.outdated) changes.push({ outdated: step.nodeOf(attempt).kind.reveal ? "sealed" : "plain" });
  if (hasEnded(attempt.status)) return changes;
  if (after.isSecret && !attempt.isSecret) changes.push({ isSecret: true });
  const hasNewRetry = before.retry !== after.retry;
  plan.open.push({ seq: attempt.seq, isNewType, isWait: isWait(before), hasNewRetry, waitsForOthers });
  return changes;
}
