/** What waits for one run or connection, in order of arrival. */
interface Line<T> {
  items: Set<T>;
  path: string[];
  /** It waits for its run to be loaded, and has no turn meanwhile. */
  isParked: boolean;
}

/** The members are in the order of their turns. */
type Group<T> = Map<string, Group<T> | Line<T>>;

/**
 * Work that waits in lines, such as one for each run. A line is kept in order. The lines are in nested groups, such as
 * flows, and the members of each group take turns, so that one with much to do cannot starve one with little.
 */
export class Backlog<T extends { line: string }> {
  private readonly lines = new Map<string, Line<T>>();
  private readonly root: Group<T> = new Map();

  /** Whether any of it can be taken now. */
  get isReady(): boolean {
    return this.root.size > 0;
  }

  has(line: string): boolean {
    return this.lines.has(line);
  }

  /** The groups, widest first, are those of a line's first item, unless a later one `moves` it. */
  add(item: T, groups: string[], moves = false): void {
    const known = this.lines.get(item.line);
    const line = known ?? { items: new Set<T>(), path: [], isParked: false };
    line.items.add(item);
    if (known && !moves) return;
    this.lines.set(item.line, line);
    if (known) this.leave(line);
    line.path = [...groups, item.line];
    if (!line.isParked) this.join(line);
  }

  /** The next items, which stay until they are removed. */
  next(limit: number): T[] {
    const items: T[] = [];
    for (const item of inTurns(this.root)) if (items.push(item) === limit) break;
    return items;
  }

  all(): T[] {
    return [...this.lines.values()].flatMap(({ items }) => [...items]);
  }

  /** Its line and each group around it have had their turn, and go last. */
  remove(item: T): boolean {
    const line = this.lines.get(item.line);
    if (!line?.items.delete(item)) return false;
    this.leave(line);
    if (line.items.size === 0) this.lines.delete(item.line);
    else if (!line.isParked) this.join(line);
    return true;
  }

  async park(item: T, until: Promise<void>): Promise<void> {
    const line = this.lines.get(item.line);
    if (!line) return;
    line.isParked = true;
    this.leave(line);
    await until;
    line.isParked = false;
    if (line.items.size > 0) this.join(line);
  }

  private join(line: Line<T>): void {
    let group = this.root;
    for (const [depth, key] of line.path.entries()) {
      const member = depth === line.path.length - 1 ? line : (group.get(key) ?? new Map());
      group.set(key, member);
      group = member as Group<T>;
    }
  }

  private leave(line: Line<T>, group = this.root, depth = 0): void {
    const key = line.path[depth] ?? "";
    const member = group.get(key);
    if (member instanceof Map) this.leave(line, member, depth + 1);
    const stays = member instanceof Map && member.size > 0;
    if (stays && group.size === 1) return;
    group.delete(key);
    if (stays) group.set(key, member);
  }
}

/** One item of each member, round after round. It looks at no more members than it is asked for items. */
function* inTurns<T>(group: Group<T>): Generator<T> {
  let round: Iterable<Iterator<T>> = itemsOfEach(group);
  for (let isOver = false; !isOver; ) {
    const unfinished: Iterator<T>[] = [];
    for (const items of round) {
      const next = items.next();
      if (next.done) continue;
      unfinished.push(items);
      yield next.value;
    }
    [round, isOver] = [unfinished, unfinished.length === 0];
  }
}

function* itemsOfEach<T>(group: Group<T>): Generator<Iterator<T>> {
  for (const member of group.values()) yield member instanceof Map ? inTurns(member) : member.items.values();
}
