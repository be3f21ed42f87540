// What lies ahead of a run's tokens.
import { groupBy } from "../../expressions/group-by.ts";
import { Misfit } from "../migration.ts";
import { approvalsIn, nextOf, type Outline, reach, type TaskOutline, tasksInside } from "../outline.ts";
import { type Given, isApproved } from "./approvals.ts";
import { type Place, type Scope, type Side, tasksAt } from "./places.ts";

/** What a token has yet to come to. A split that has begun will begin no further branch. */
function aheadOf(place: Place, side: Side): Set<TaskOutline> {
  const [{ attempt }, task] = [place, place[side]];
  if (!task) return new Set();
  const hasSplit = task.role === "split" && attempt.startedAt !== undefined && !attempt.final;
  return reach(hasSplit ? (task.joined ? [task.joined.join] : []) : nextOf(task));
}

/** What lies ahead reads these, and nothing has given them or will. `others` may run although no token is on its way. */
export function valuesLacked(
  whole: Outline,
  side: Side,
  scopes: Scope[],
  others: TaskOutline[],
  has: string[],
): string[] {
  const withInner = (tasks: Iterable<TaskOutline>): TaskOutline[] =>
    [...tasks].flatMap((task) => [task, ...tasksInside(task)]);
  // Thousands of items stand at a few tasks.
  const alike = groupBy(scopes, ({ tokens }) =>
    JSON.stringify([...new Set(tasksAt(tokens, side).map(({ id }) => id))]),
  );
  const views = Array.from(alike.values(), ([scope]) => {
    const tokens = [...new Map(scope?.tokens.map((place) => [place[side], place])).values()];
    const ahead = new Set(tokens.flatMap((place) => [...aheadOf(place, side)]));
    const level = tokens[0]?.levels[side];
    const behind = [...(level?.tasks.values() ?? [])].filter((task) => !ahead.has(task));
    return { tasks: withInner([...tasksAt(tokens, side), ...ahead]), ahead, tokens, behind };
  });
  const cleanups = [...whole.levels].flatMap(([index, { tasks }]) => (index < 0 ? [...tasks.values()] : []));
  const rest = withInner([...others, ...cleanups]);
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
export function successesAhead({ all, tokens }: Scope, given: Given): number[] {
  const done = [...new Map(all.map((place) => [place.after, place])).values()].filter(
    ({ attempt }) =>
      attempt.status === "succeeded" && attempt.exit !== undefined && attempt.exit !== "dropped" && !attempt.isUndone,
  );
  const distinct = new Map(tokens.map((place) => [place.after, place]));
  return [...(done.length > 0 ? distinct.values() : [])].flatMap((token) => {
    const [wasAhead, isAhead] = [aheadOf(token, "before"), aheadOf(token, "after")];
    return done.flatMap((place) => {
      const { attempt, before, after } = place;
      if (!after || !isAhead.has(after) || (before && wasAhead.has(before) && !attempt.isAhead)) return [];
      if (token.after && reach([after]).has(token.after)) return [];
      if (after.role === "approval" && !isApproved(place)) return [];
      const isWhole = approvalsIn(after).every((approval) => given.has(approval));
      const isOwn =
        attempt.token.split === token.attempt.token.split && attempt.token.branch === token.attempt.token.branch;
      const isInBranch = [...isAhead].some((task) => task.role === "split" && reach([task]).has(after));
      if (isOwn && isWhole && !isInBranch && !["split", "fork", "join"].includes(after.role)) return attempt.seq;
      throw new Misfit(`"${after.id}" has succeeded, and would run again`);
    });
  });
}
