// Compares what lies behind and ahead of a run's tokens in two versions. Only what the new one adds is held against it.
import { groupBy } from "../../expressions/group-by.ts";
import type { StepView } from "../kind.ts";
import type { Attempt } from "../run.ts";
import { scopeKey } from "../state.ts";
import type { Matching } from "./matching.ts";
import { Misfit } from "./migration.ts";
import { type Level, nextOf, type Outline, reach, type TaskOutline, tasksInside, type Way } from "./outline.ts";

/** An attempt with its task and that task's level, in the old version and in the new. */
export interface Place {
  attempt: Attempt;
  before: TaskOutline | undefined;
  after: TaskOutline | undefined;
  levels: (Level | undefined)[];
}

type Side = "before" | "after";

/** The attempts of one scope that are in one level, and those of them that have a token. */
interface Scope {
  all: Place[];
  tokens: Place[];
}

/**
 * Throws a Misfit for an approval that would be passed, or a value that would be missing. Gives the attempts that have
 * succeeded at tasks which now lie ahead of their token.
 */
export function checkWays(
  step: StepView,
  matching: Matching,
  places: Map<number, Place>,
  tokens: Place[],
  lacked: string[],
): Set<number> {
  const keyOf = ({ attempt: { token } }: Place): string =>
    `${scopeKey(token)} ${places.get(token.split)?.before?.role === "fork" ? token.split : 0}`;
  const all = [...places.values()];
  const byScope = groupBy(all, keyOf);
  const scopes = Array.from(groupBy(tokens, keyOf), ([key, tokens]) => ({ all: byScope.get(key) ?? [], tokens }));
  const successors = new Map(Array.from(matching.pairs, ([before, after]) => [before.id, after.id]));
  function added(find: (side: Side) => string[]): string | undefined {
    const found = find("after");
    const known = new Set(found.length > 0 ? find("before").map((id) => successors.get(id) ?? id) : []);
    return found.find((id) => !known.has(id));
  }

  const approved = all.filter(({ attempt, before }) => attempt.status === "succeeded" && isAsked(attempt, before));
  const given = new Set(approved.flatMap(({ before, after }) => [before, after]));
  for (const scope of scopes) {
    const approval = added((side) => approvalsPassed(step, scope, side, given));
    if (approval) throw new Misfit(`A token would pass the approval "${approval}", which nobody has given`);
  }
  const [stored, absent] = [Object.keys(step.head.vars).map((name) => `$vars.${name}`), new Set(lacked)];
  const value = added((side) => {
    const has = [...stored, ...matching[side].sets.filter((name) => side === "before" || !absent.has(name))];
    const starts = step.lastSeq === 0 ? (matching[side].levels.get(0)?.entry(step.head.trigger) ?? []) : [];
    return valuesLacked(matching[side], side, scopes, starts, [
      ...has,
      ...all.flatMap((place) => place[side]?.id ?? []),
    ]);
  });
  if (value?.startsWith("$")) throw new Misfit(`It reads ${value.slice(1)}, which this run has no value for`);
  if (value)
    throw new Misfit(
      `It needs the result of "${value}", which this run is past. If that was renamed, say so with --map`,
    );
  return new Set(scopes.flatMap(successesAhead));
}

function isAsked(attempt: Attempt, task: TaskOutline | undefined): boolean {
  return task?.role === "approval" && !attempt.replaced;
}

function tasksAt(places: Place[], side: Side): TaskOutline[] {
  return places.flatMap((place) => place[side] ?? []);
}

/** What a token has yet to come to. A split that has begun will begin no further branch. */
function aheadOf(place: Place, side: Side): Set<TaskOutline> {
  const [{ attempt }, task] = [place, place[side]];
  if (!task) return new Set();
  const hasSplit = task.role === "split" && attempt.startedAt !== undefined && !attempt.final;
  return reach(hasSplit ? (task.joined ? [task.joined.join] : []) : nextOf(task));
}

/** The approvals that lie between the scope's entry and its tokens, and were not given. */
function approvalsPassed(step: StepView, scope: Scope, side: Side, given: Set<TaskOutline | undefined>): string[] {
  const [{ attempt, levels }] = scope.tokens as [Place];
  const level = levels[Number(side === "after")];
  const latest = new Map(scope.all.map((place) => [place[side], place]));
  const stops = new Set(tasksAt(scope.tokens, side));
  const goals = new Set([...stops].map((task) => task.joined?.join ?? task));
  function missingIn(task: TaskOutline): TaskOutline | undefined {
    if (task.role !== "approval")
      return tasksInside(task).find((inner) => inner.role === "approval" && !given.has(inner));
    const place = latest.get(task);
    return place?.attempt.status === "succeeded" && isAsked(place.attempt, place.before) ? undefined : task;
  }
  /** Undefined where the run does not tell, as for a condition on a task that has not run. */
  function holds(way: Way): boolean | undefined {
    try {
      return way.if?.(step, attempt.token) ?? true;
    } catch {
      return undefined;
    }
  }
  function taken(ways: Way[], status: string, takesAll: boolean): TaskOutline[] {
    const fitting = ways.filter(({ on }) => takesAll || on === status || on === "completed" || on === "any");
    const sure = takesAll ? -1 : fitting.findIndex(holds);
    return fitting.slice(0, sure < 0 ? undefined : sure + 1).flatMap((way) => (holds(way) === false ? [] : way.to));
  }

  const missing = new Map([...(level?.tasks.values() ?? [])].map((task) => [task, missingIn(task)]));
  const barred = [...missing.keys()].filter((task) => missing.get(task) && !stops.has(task));
  if (barred.length === 0) return [];
  const entry = level?.entry(step.head.trigger) ?? [];
  // A rejection is an answer too, and its edges may be followed.
  const isRejected = (task: TaskOutline): boolean => latest.get(task)?.attempt.status === "failed";
  const open = reach(
    entry.map(({ to }) => to),
    (task) =>
      missing.get(task) && !stops.has(task)
        ? task.ways.flatMap(({ on, to }) => (isRejected(task) && on !== "succeeded" ? to : []))
        : nextOf(task),
  );
  const walked = reach(taken(entry, "succeeded", false), (task) => {
    if (task.role === "split")
      return [...taken(task.ways, "", true), ...(task.joined && !stops.has(task) ? [task.joined.join] : [])];
    if (stops.has(task) || (missing.get(task) && !isRejected(task))) return [];
    return taken(task.ways, isRejected(task) ? "failed" : "succeeded", false);
  });
  // It bars each way to a token, or the way that this run's data would have taken.
  return barred.flatMap((task) => {
    const isOnWay = walked.has(task) && !isRejected(task);
    const bars = [...reach(nextOf(task))].some((later) => goals.has(later) && (isOnWay || !open.has(later)));
    return (bars && missing.get(task)?.id) || [];
  });
}

/** What lies ahead reads these, and nothing has given them or will. */
function valuesLacked(whole: Outline, side: Side, scopes: Scope[], starts: Way[], has: string[]): string[] {
  const withInner = (tasks: Iterable<TaskOutline>): TaskOutline[] =>
    [...tasks].flatMap((task) => [task, ...tasksInside(task)]);
  // Thousands of items stand at a few tasks.
  const alike = groupBy(scopes, ({ tokens }) =>
    JSON.stringify([...new Set(tasksAt(tokens, side).map(({ id }) => id))]),
  );
  const views = Array.from(alike.values(), ([scope]) => {
    const tokens = [...new Map(scope?.tokens.map((place) => [place[side], place])).values()];
    const ahead = new Set(tokens.flatMap((place) => [...aheadOf(place, side)]));
    const level = tokens[0]?.levels[Number(side === "after")];
    const behind = [...(level?.tasks.values() ?? [])].filter((task) => !ahead.has(task));
    return { tasks: withInner([...tasksAt(tokens, side), ...ahead]), ahead, tokens, behind };
  });
  const cleanups = [...whole.levels].flatMap(([index, { tasks }]) => (index < 0 ? [...tasks.values()] : []));
  const rest = withInner([...reach(starts.map(({ to }) => to)), ...cleanups]);
  const coming = [...views.flatMap(({ tasks }) => tasks), ...rest];
  const [present, promised] = [new Set(has), new Set(coming.flatMap(({ id, sets }) => [id, ...sets]))];
  const inScopes = views.flatMap(({ tokens, ahead, behind }) => {
    const past = new Set(behind.map(({ id }) => id));
    const reading = [...tasksAt(tokens, side), ...ahead];
    return withInner(reading).flatMap(({ reads }) => reads.filter((name) => past.has(name)));
  });
  const anywhere = [whole, ...coming].flatMap(({ reads }) => reads.filter((name) => !promised.has(name)));
  return [...inScopes, ...anywhere].filter((name) => !present.has(name));
}

/** A token steps over these when it comes to them. A task in a loop is meant to run again. */
function successesAhead({ all, tokens }: Scope): number[] {
  const done = [...new Map(all.map((place) => [place.after, place])).values()].filter(
    ({ attempt }) => attempt.status === "succeeded" && attempt.exit !== undefined && attempt.exit !== "dropped",
  );
  const distinct = new Map(tokens.map((place) => [place.after, place]));
  return [...(done.length > 0 ? distinct.values() : [])].flatMap((token) => {
    const [wasAhead, isAhead] = [aheadOf(token, "before"), aheadOf(token, "after")];
    return done.flatMap(({ attempt, before, after }) => {
      if (!after || !isAhead.has(after) || (before && wasAhead.has(before) && !attempt.isAhead)) return [];
      if (token.after && reach([after]).has(token.after)) return [];
      const isOwn =
        attempt.token.split === token.attempt.token.split && attempt.token.branch === token.attempt.token.branch;
      const isInBranch = [...isAhead].some((task) => task.role === "split" && reach([task]).has(after));
      if (isOwn && !isInBranch && !["split", "fork", "join"].includes(after.role)) return attempt.seq;
      throw new Misfit(`"${after.id}" has succeeded, and would run again`);
    });
  });
}
