import { identityOf } from "./table.ts";
import type { Declaration, Trigger } from "./trigger.ts";

type Likeness = (row: Declaration, declared: Declaration) => boolean;

/**
 * By each declaration's name, the row that it goes on from: one of that name, or else one with its settings. With
 * `isLoose`, the only one of its kind that is left over will do, as a rename may come with another change.
 */
export function predecessors(rows: Trigger[], declarations: Declaration[], isLoose: boolean): Map<string, Trigger> {
  const [found, left] = [new Map<string, Trigger>(), new Set(rows)];
  const isAlone: Likeness = ({ kind }, declared) =>
    isLoose &&
    kind === declared.kind &&
    [...left].filter((row) => row.kind === kind).length === 1 &&
    declarations.filter((other) => other.kind === kind && !found.has(other.name)).length === 1;
  const likenesses: Likeness[] = [(a, b) => a.name === b.name, (a, b) => identityOf(a) === identityOf(b), isAlone];
  for (const isLike of likenesses) {
    for (const declared of declarations) {
      const row = found.has(declared.name) ? undefined : [...left].find((each) => isLike(each, declared));
      if (!row) continue;
      found.set(declared.name, row);
      left.delete(row);
    }
  }
  return found;
}
