import { groupBy } from "../expressions/group-by.ts";
import type { AttemptJson } from "../service/runs/run-json.ts";

/** An `each` with more items than this is shown as its counts, with only the items that need a look. */
export const MAX_ITEMS_SHOWN = 20;
const MAX_ROUNDS_SHOWN = 20;
const LAST_ROUNDS_SHOWN = 3;

export function attemptName({ task, item }: Pick<AttemptJson, "task" | "item">): string {
  return item === null ? task : `${task}[${item}]`;
}

/** Tells the attempts that a command's task and `--item` mean. */
export function attemptsNamed(
  task?: string,
  item?: number,
): (at: Pick<AttemptJson, "id" | "task" | "item">) => boolean {
  return (at) => (task === undefined || task === at.task || task === at.id) && (item === undefined || item === at.item);
}

export function describeItems({ total, ...counts }: NonNullable<AttemptJson["items"]>): string {
  const parts = (["failed", "succeeded", "running", "waiting"] as const).filter((word) => counts[word] > 0);
  return `${total} ${total === 1 ? "item" : "items"}${parts.length > 0 ? ": " : ""}${parts.map((word) => `${counts[word]} ${word}`).join(", ")}`;
}

/** The attempts to show, each below its container and with its depth. Text stands for what is left out. */
export function outline(attempts: AttemptJson[]): { depth: number; attempt: AttemptJson | string }[] {
  const inside = groupBy(attempts, ({ within }) => within);
  function below(container: AttemptJson | undefined, depth: number): ReturnType<typeof outline> {
    const all = inside.get(container?.id ?? null) ?? [];
    const shown = container?.items && container.items.total > MAX_ITEMS_SHOWN ? telling(container, all) : folded(all);
    return shown.flatMap((attempt) => [
      { depth, attempt },
      ...(typeof attempt === "string" ? [] : below(attempt, depth + 1)),
    ]);
  }
  return below(undefined, 0);
}

/** The latest attempt of the items that failed, then of those under way, then the `each`'s own cleanup. */
function telling(each: AttemptJson, all: AttemptJson[]): (AttemptJson | string)[] {
  const isOwnCleanup = ({ cleanup, item }: AttemptJson): boolean => cleanup && !each.cleanup && item === each.item;
  const latest = [...new Map(all.filter((at) => !isOwnCleanup(at)).map((at) => [at.item, at])).values()];
  const items = [...latest.filter(({ status }) => status === "failed"), ...latest.filter(({ endedAt }) => !endedAt)];
  const shown = items.slice(0, MAX_ITEMS_SHOWN);
  const rest = (each.items?.total ?? 0) - shown.length;
  return [...shown, ...(shown.length > 0 ? [`and ${rest} more`] : []), ...all.filter(isOwnCleanup)];
}

/** Of a task that a cycle has come to many times, only the first attempt and the last few. */
function folded(all: AttemptJson[]): (AttemptJson | string)[] {
  const long = [...groupBy(all, attemptName).values()].filter(({ length }) => length > MAX_ROUNDS_SHOWN);
  const hidden = new Set(long.flatMap((same) => same.slice(1, -LAST_ROUNDS_SHOWN).filter(({ endedAt }) => endedAt)));
  const first = all.find((attempt) => hidden.has(attempt));
  return all.flatMap((attempt): AttemptJson | string | [] => {
    if (attempt === first) return `${hidden.size} more`;
    return hidden.has(attempt) ? [] : attempt;
  });
}
