import { CLEANUP } from "../../engine/cleanup.ts";
import type { Matching } from "../../engine/migration/matching.ts";
import { tasksInside } from "../../engine/outline.ts";
import type { RunView } from "../../engine/state.ts";
import { aliasesOf, type KeyAliases } from "../values/task-key.ts";

/**
 * A `task.key` is made of names, branch numbers and which containers have a `finally`. This gives what stands in for
 * each that the new version changes, or nothing if no key would differ.
 */
export function keyAliasesAfter(run: RunView, matching: Matching): KeyAliases | undefined {
  const [old, aliases]: [KeyAliases, KeyAliases] = [aliasesOf(run.head), {}];
  const kept = new Set<string>();
  function keep(place: string, own: string | number, oldPlace: string, oldOwn: string | number): void {
    const alias = old[oldPlace] ?? oldOwn;
    if (alias !== own) aliases[place] = alias;
    kept.add(place);
  }
  for (const [before, after] of matching.pairs) {
    keep(`name ${after.id}`, after.name, `name ${before.id}`, before.name);
    for (const [branch, number] of before.role === "split" ? matching.branchesOf(before).entries() : [])
      if (number !== undefined) keep(`branch ${number} ${after.id}`, number, `branch ${branch} ${before.id}`, branch);
    // Up to this attempt, keys go on as if the `finally` had been neither added nor removed.
    const [flip, isFlipped] = [old[`flip ${before.id}`], before.levels.has(CLEANUP) !== after.levels.has(CLEANUP)];
    const flips = [...(flip === undefined ? [] : [flip]), ...(isFlipped ? [run.lastSeq] : [])];
    if (flips.length > 0) aliases[`flip ${after.id}`] = flips.join(" ");
  }
  // A new task or branch must not get the keys of one that had its name or number.
  const taken = new Set(Object.values(aliases));
  const mark = `@${(run.head.migrations?.length ?? 0) + 1}`;
  for (const { id, name, role, ways } of taken.size > 0 ? tasksInside(matching.after) : []) {
    const branches = role === "split" ? ways.map((_, number) => [`branch ${number} ${id}`, number] as const) : [];
    for (const [place, own] of [[`name ${id}`, name] as const, ...branches])
      if (!kept.has(place) && taken.has(own)) aliases[place] = own + mark;
  }
  return taken.size > 0 ? aliases : undefined;
}
