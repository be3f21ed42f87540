// What a migration needs to know of a version, in terms that every dialect can give.
import type { Edge } from "./kind.ts";

export interface TaskOutline {
  /** Unique in its version, as `outer.inner` is. */
  readonly id: string;
  readonly name: string;
  /** Its verb or type. */
  readonly type: string;
  /** What else an attempt's state rests on, so that one which has begun cannot go on if it changes. */
  readonly form?: string;
  /**
   * `work` touches the world or ends at once, and a `wait` or an `approval` may begin again at no cost. A `split` has
   * its branches among its ways, and a `fork` has them in a level. The attempts inside a `maker` are in no outline.
   */
  readonly role: "work" | "wait" | "approval" | "container" | "split" | "fork" | "join" | "maker";
  /** Differs if an attempt would be asked to do something else. */
  readonly text: string;
  /** For a call, what it asks of which flow, in whatever version. */
  readonly callText?: string;
  /** Differs if the delays between tries would. */
  readonly retry: string;
  readonly isSecret?: boolean;
  readonly ways: Way[];
  /** For a split: its join, and how many branches that needs if not all. */
  joined?: { join: TaskOutline; need?: number };
  /** The tasks inside it. A cleanup's are under the index of its scope, and all others under 0. */
  readonly levels: Map<number, Level>;
  /** What it and its edges cannot do without: the ids of tasks, or names such as `$vars.total`. */
  readonly reads: string[];
  /** The values that it and its edges give, apart from its own result. */
  readonly sets: string[];
}

/** `counts` says of a split's branch that the split waits for it. */
export type Way = Pick<Edge, "on" | "if"> & { to: TaskOutline; counts?: boolean };

export interface Level {
  readonly tasks: ReadonlyMap<string, TaskOutline>;
  entry(trigger: string): Way[];
}

/** A whole version, which is like a container. It `sets` what every run has from its start. */
export type Outline = Pick<TaskOutline, "levels" | "reads" | "sets">;

export function levelOf(owner: Outline | undefined, scopeIndex: number): Level | undefined {
  return owner?.levels.get(Math.min(scopeIndex, 0));
}

export function nextOf({ ways, joined }: TaskOutline): TaskOutline[] {
  return [...ways.map(({ to }) => to), ...(joined ? [joined.join] : [])];
}

/** These tasks, and all that they lead to. */
export function reach(from: Iterable<TaskOutline>, next = nextOf): Set<TaskOutline> {
  const found = new Set(from);
  for (const task of found) for (const later of next(task)) found.add(later);
  return found;
}

/** The tasks of one branch of a split, short of its join. */
export function branchOf(split: TaskOutline, branch: number): Set<TaskOutline> {
  const isInside = (task: TaskOutline): boolean => task !== split && task !== split.joined?.join;
  const first = split.ways[branch]?.to;
  return reach(first && isInside(first) ? [first] : [], (task) => nextOf(task).filter(isInside));
}

/** At any depth. */
export function tasksInside({ levels }: Outline): TaskOutline[] {
  return [...levels.values()].flatMap(({ tasks }) =>
    [...tasks.values()].flatMap((task) => [task, ...tasksInside(task)]),
  );
}

/** The task itself if it is an approval, and those that a token inside it may come to. */
export function approvalsIn(task: TaskOutline): TaskOutline[] {
  return task.role === "approval" ? [task] : [...(levelOf(task, 0)?.tasks.values() ?? [])].flatMap(approvalsIn);
}
