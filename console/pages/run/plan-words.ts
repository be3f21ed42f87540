import type { Plan } from "../../../src/service/runs/dry-run.ts";
import { counted } from "../../ui/counted.ts";

const NAMES_SHOWN = 12;

/** A dry run in words, as in ["Stops", "build, test"]. Empty if nothing would happen. */
export function describePlan(plan: Plan): [verb: string, what: string][] {
  const { stops, undoes = [], moreItems, mayFollow, frees } = plan;
  const runs = plan.runs.filter((task) => !task.undoes || undoes.length === 0);
  const named = {
    Stops: namesOf(stops),
    Undoes: namesOf(
      undoes.map(({ task, item, by }) => ({ task: by.length > 0 ? `${task} by ${by.join(" and ")}` : task, item })),
    ),
    Runs: [...namesOf(runs), ...moreItems.map(({ task, count }) => `${counted(count, "more item")} of ${task}`)],
    "May follow": mayFollow,
    Frees: frees.map((lock) => `the lock ${lock}`),
  };
  return Object.entries(named)
    .filter(([, names]) => names.length > 0)
    .map(([verb, names]) => {
      const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
      return [verb, names.slice(0, NAMES_SHOWN).join(", ") + more];
    });
}

/** A task's many items make one name. */
function namesOf(tasks: (Partial<Plan["runs"][number]> & { item: number | null })[]): string[] {
  const items = new Map<string, (number | null)[]>();
  for (const { task, item, cleanup, child } of tasks) {
    const name = `${task}${cleanup ? " (cleanup)" : ""}${child ? " (and its called run)" : ""}`;
    if (!items.get(name)?.push(item)) items.set(name, [item]);
  }
  return Array.from(items, ([name, { length, 0: item }]) => {
    if (length > 1) return `${name} ×${length.toLocaleString("en")}`;
    return item === null ? name : `${name} (item ${item})`;
  });
}
