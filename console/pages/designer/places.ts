import type { Mistake, Span } from "./editor.ts";
import { endOf, follow, pathAt, startOf, type Tree } from "./yaml/tree.ts";
import type { Path } from "./yaml/value.ts";

/** Where a path is written, if it is. */
export function spanAt(tree: Tree, path: Path): Span | undefined {
  const member = follow(tree, path)[path.length - 1];
  return member && { from: startOf(member), to: endOf(tree.text, member) };
}

/** Sorts mistakes by what they are about. `tree` is of the text that was checked. */
export function mistakesBy(
  tree: Tree,
  mistakes: Mistake[],
  ownersOf: (path: Path, offset: number) => string[],
): Map<string, Mistake[]> {
  const lineStarts = Array.from(`\n${tree.text}`.matchAll(/\n/g), ({ index }) => index);
  const owned = new Map<string, Mistake[]>();
  for (const mistake of mistakes) {
    const offset = (lineStarts[mistake.line - 1] ?? 0) + mistake.column - 1;
    for (const owner of ownersOf(pathAt(tree, offset), offset))
      owned.set(owner, [...(owned.get(owner) ?? []), mistake]);
  }
  return owned;
}
