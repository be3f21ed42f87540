import type { AttemptJson } from "../server/run-json.ts";

/** An `each` with more items than this is shown as its counts, with only the items that need a look. */
export const MAX_ITEMS_SHOWN = 20;

export function attemptName({ task, item }: AttemptJson): string {
  return item === null ? task : `${task}[${item}]`;
}

export function describeItems({ total, ...counts }: NonNullable<AttemptJson["items"]>): string {
  const parts = (["failed", "succeeded", "running", "waiting"] as const).filter((word) => counts[word] > 0);
  return `${total} ${total === 1 ? "item" : "items"}${parts.length > 0 ? ": " : ""}${parts.map((word) => `${counts[word]} ${word}`).join(", ")}`;
}

/** The attempts to show, each below its container and with its depth. Text stands for what is left out. */
export function outline(attempts: AttemptJson[]): { depth: number; attempt: AttemptJson | string }[] {
  const inside = new Map<string | null, AttemptJson[]>();
  for (const attempt of attempts) {
    const siblings = inside.get(attempt.within) ?? [];
    inside.set(attempt.within, siblings);
    siblings.push(attempt);
  }
  function below(container: AttemptJson | undefined, depth: number): ReturnType<typeof outline> {
    const all = inside.get(container?.id ?? null) ?? [];
    const shown = container?.items && container.items.total > MAX_ITEMS_SHOWN ? telling(container, all) : all;
    const rows = shown.flatMap((attempt) => [{ depth, attempt }, ...below(attempt, depth + 1)]);
    return shown.length < all.length ? [...rows, { depth, attempt: `and ${all.length - shown.length} more` }] : rows;
  }
  return below(undefined, 0);
}

/** The latest attempt of the items that failed, then of those under way, then the `each`'s own cleanup. */
function telling(each: AttemptJson, all: AttemptJson[]): AttemptJson[] {
  const isOwnCleanup = ({ cleanup, item }: AttemptJson): boolean => cleanup && !each.cleanup && item === each.item;
  const latest = [...new Map(all.filter((at) => !isOwnCleanup(at)).map((at) => [at.item, at])).values()];
  const items = [...latest.filter(({ status }) => status === "failed"), ...latest.filter(({ endedAt }) => !endedAt)];
  return [...items.slice(0, MAX_ITEMS_SHOWN), ...all.filter(isOwnCleanup)];
}
