import type { StepView } from "../kind.ts";
import { approvalsIn, nextOf, reach, type TaskOutline, type Way } from "../outline.ts";
import { type Place, type Scope, type Side, tasksAt } from "./places.ts";

/** The approvals that someone has given anywhere in the run, in both versions. */
export type Given = Set<TaskOutline | undefined>;

export function isApproved({ attempt, before }: Place): boolean {
  return attempt.status === "succeeded" && before?.role === "approval" && !attempt.replaced;
}

/** The ids of the approvals that lie between the scope's entry and its tokens, and were not given. */
export function approvalsPassed(step: StepView, scope: Scope, side: Side, given: Given): string[] {
  const [{ attempt, levels }] = scope.tokens;
  const level = levels[side];
  const latest = new Map(scope.all.map((place) => [place[side], place]));
  const stops = new Set(tasksAt(scope.tokens, side));
  const goals = new Set([...stops].map((task) => task.joined?.join ?? task));
  function missingIn(task: TaskOutline): TaskOutline | undefined {
    if (task.role !== "approval") return approvalsIn(task).find((inner) => !given.has(inner));
    const place = latest.get(task);
    return place && isApproved(place) ? undefined : task;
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

  // A token that only waits to leave its task does not enter it again.
  const leaving = scope.tokens.filter(({ attempt: { status, isUndone } }) => status === "succeeded" && !isUndone);
  const left = tasksAt(leaving, side).flatMap((task) => missingIn(task)?.id ?? []);
  const missing = new Map([...(level?.tasks.values() ?? [])].map((task) => [task, missingIn(task)]));
  const barred = [...missing.keys()].filter((task) => missing.get(task) && !stops.has(task));
  if (barred.length === 0) return left;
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
  const passed = barred.flatMap((task) => {
    const isOnWay = walked.has(task) && !isRejected(task);
    const bars = [...reach(nextOf(task))].some((later) => goals.has(later) && (isOnWay || !open.has(later)));
    return (bars && missing.get(task)?.id) || [];
  });
  return [...left, ...passed];
}
