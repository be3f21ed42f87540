import { type ReactNode, useSyncExternalStore } from "react";

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

/** As a flow writes it, in its two largest units. */
export function duration(elapsedMs: number): string {
  if (elapsedMs < 1000) return `${Math.max(0, Math.round(elapsedMs))}ms`;
  if (elapsedMs < 10_000) return `${Math.floor(elapsedMs / 100) / 10}s`;
  const first = UNITS.findIndex(([, ms]) => elapsedMs >= ms);
  const parts = UNITS.slice(first, first + 2).map(([unit, ms], at) => {
    const count = Math.floor((at === 0 ? elapsedMs : elapsedMs % (UNITS[first]?.[1] ?? 1)) / ms);
    return count > 0 ? `${count}${unit}` : "";
  });
  return parts.join(" ").trim();
}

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
    const span = duration(Math.abs(aheadMs));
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
    startedAt ? duration((endedAt ? Date.parse(endedAt) : nowMs) - Date.parse(startedAt)) : "",
  );
}
