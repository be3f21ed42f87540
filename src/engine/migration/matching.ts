import { Misfit } from "../migration.ts";
import { approvalsIn, branchOf, type Outline, type TaskOutline, tasksInside } from "../outline.ts";

/** Says which task of the new version each of the old one has become: the one with its name, unless the map gives another. */
export class Matching {
  /** The old version's tasks that have a successor. */
  readonly byId = new Map<string, TaskOutline>();
  private readonly tasks = new Map<TaskOutline, TaskOutline>();
  private readonly branches = new Map<TaskOutline, (number | undefined)[]>();

  constructor(
    readonly before: Outline,
    readonly after: Outline,
    private readonly map: ReadonlyMap<string, string>,
  ) {
    this.match(before, after);
    const known = new Set(map.size > 0 ? tasksInside(after).flatMap(({ id, name }) => [id, name]) : []);
    for (const [from, to] of map)
      if (!known.has(to)) throw new Misfit(`The map leads from "${from}" to "${to}", and there is no such task`);
  }

  of(task: TaskOutline | undefined): TaskOutline | undefined {
    return task && this.tasks.get(task);
  }

  get pairs(): Iterable<[before: TaskOutline, after: TaskOutline]> {
    return this.tasks;
  }

  /** For each branch of a split, its number in the new version: that with the same first task, or else with any in common. */
  branchesOf(split: TaskOutline): (number | undefined)[] {
    const [known, successor] = [this.branches.get(split), this.of(split)];
    if (known || !successor) return known ?? [];
    const free = new Map(successor.ways.map(({ to }, number) => [number, to]));
    function take(fits: (number: number, first: TaskOutline) => boolean): number | undefined {
      for (const [number, first] of free) if (fits(number, first) && free.delete(number)) return number;
      return undefined;
    }
    const overlapping = (branch: number): number | undefined => {
      const own = new Set(Array.from(branchOf(split, branch), (task) => this.of(task)));
      return take((number) => [...branchOf(successor, number)].some((task) => own.has(task)));
    };
    const numbers = split.ways
      .map(({ to }) => take((_, first) => first === this.of(to)))
      .map((number, branch) => number ?? overlapping(branch));
    this.branches.set(split, numbers);
    return numbers;
  }

  private match(before: Outline, after: Outline): void {
    for (const [index, { tasks }] of before.levels) {
      const others = after.levels.get(index)?.tasks ?? new Map<string, TaskOutline>();
      for (const task of tasks.values()) {
        const to = this.map.get(task.id) ?? this.map.get(task.name);
        const mapped =
          to === undefined ? undefined : (others.get(to) ?? [...others.values()].find(({ id }) => id === to));
        const successor = mapped ?? others.get(task.name);
        if (!successor) continue;
        // That is no new name, and one person's answer must not stand for another's.
        if (successor.name !== task.name && tasks.has(successor.name) && approvalsIn(successor).length > 0)
          throw new Misfit(`The map leads to "${successor.id}", which is or holds an approval that both versions have`);
        this.byId.set(task.id, task);
        this.tasks.set(task, successor);
        if (successor.type === task.type) this.match(task, successor);
      }
    }
  }
}
