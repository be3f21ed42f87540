import { type ReactNode, useSyncExternalStore } from "react";
import { formatDuration } from "../../src/expressions/duration.ts";

function eachSecond(listener: () => void): () => void {
  const timer = setInterval(listener, 1000);
  return () => clearInterval(timer);
}

/** Renders again only when the text changes. */
function useTicking(text: (nowMs: number) => string): string {
  return useSyncExternalStore(eachSecond, () => text(Math.ceil(Date.now() / 1000) * 1000));
}

/** "5m ago" or "in 2h", with the whole local time for the pointer. */
export function When({ at }: { at: string | null | undefined }): ReactNode {
  const text = useTicking((nowMs) => {
    const aheadMs = Date.parse(at ?? "") - nowMs;
    if (!(Math.abs(aheadMs) >= 10_000)) return aheadMs > 0 ? "in a moment" : "just now";
    const span = formatDuration(Math.abs(aheadMs), "short");
    return aheadMs > 0 ? `in ${span}` : `${span.split(" ")[0]} ago`;
  });
  if (!at) return <span className="muted">never</span>;
  return (
    <time dateTime={at} title={exactTime(at)}>
      {text}
    </time>
  );
}

export function exactTime(at: string | number): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** How long it took, or has taken so far. */
export function Took({ startedAt, endedAt }: { startedAt: string | null; endedAt: string | null }): ReactNode {
  return useTicking((nowMs) =>
    startedAt ? formatDuration((endedAt ? Date.parse(endedAt) : nowMs) - Date.parse(startedAt), "short") : "",
  );
}
