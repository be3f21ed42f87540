import { groupBy } from "../../expressions/group-by.ts";

/** All that leads to one of the ends, given what comes before each. */
export function reaching<T>(ends: Iterable<T>, before: (item: T) => readonly T[]): Set<T> {
  const found = new Set(ends);
  for (const item of found) for (const earlier of before(item)) found.add(earlier);
  return found;
}

export function predecessors<T extends { next: T[] }>(items: T[]): (item: T) => T[] {
  const lists = new Map<T, T[]>(items.map((item) => [item, []]));
  for (const item of items) for (const later of item.next) lists.get(later)?.push(item);
  return (item) => lists.get(item) ?? [];
}

/**
 * The strongly connected components with more than one member, by Kosaraju's two passes. Each is in the order of the
 * items, and steps that lead to anything else are left out.
 */
export function cycles<T extends { next: T[] }>(items: T[], before: (item: T) => T[]): T[][] {
  const unseen = new Set(items);
  const finished: T[] = [];
  for (const root of unseen) {
    unseen.delete(root);
    const stack = [{ item: root, index: 0 }];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const later = top.item.next[top.index++];
      if (!later) {
        finished.push(top.item);
        stack.pop();
      } else if (unseen.delete(later)) stack.push({ item: later, index: 0 });
    }
  }
  const [unplaced, roots] = [new Set(finished.reverse()), new Map<T, T>()];
  const take = (item: T): boolean => unplaced.delete(item);
  for (const root of unplaced)
    for (const item of reaching([root].filter(take), (at) => before(at).filter(take))) roots.set(item, root);
  return [...groupBy(items, (item) => roots.get(item)).values()].filter(({ length }) => length > 1);
}

/** A shortest path from `start`, which is left out, over one step or more. `steps` is how many items were looked at. */
export function shortest<T extends { next: T[] }>(
  start: T,
  isGoal: (item: T) => boolean,
  isAllowed: (item: T) => boolean,
): { path: T[] | undefined; steps: number } {
  const via = new Map<T, T | undefined>(start.next.filter(isAllowed).map((item) => [item, undefined]));
  for (const item of via.keys()) {
    if (isGoal(item)) {
      const path: T[] = [];
      for (let at: T | undefined = item; at; at = via.get(at)) path.push(at);
      return { path: path.reverse(), steps: via.size };
    }
    for (const later of item.next) if (!via.has(later) && isAllowed(later)) via.set(later, item);
  }
  return { path: undefined, steps: via.size };
}

/** A shortest way round a cycle, from its first member, which is left out, back to it. */
export function wayRound<T extends { next: T[] }>(members: T[]): T[] {
  const [start, cycle] = [members[0] as T, new Set(members)];
  const isInside = (item: T): boolean => cycle.has(item);
  return shortest(start, (item) => item === start, isInside).path ?? [];
}
