const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const UNIT_WORDS: Record<string, string> = { s: "second", m: "minute", h: "hour", d: "day" };
const PART = /(\d+(?:\.\d+)?)(ms|[smhd])/g;

// The parts are counted, since millions of them would overflow the pattern's stack.
export const DURATION_PATTERN = /^(?:\d+(?:\.\d+)?(?:ms|[smhd]) ?){1,20}$/;
/** A hundred years, which keeps every deadline a valid date. */
export const MAX_DURATION_MS = 36_500 * 86_400_000;
/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Reads `250ms`, `30s` or `1h30m`. Anything else gives undefined. */
export function parseDurationMs(text: unknown): number | undefined {
  if (typeof text !== "string" || !DURATION_PATTERN.test(text)) return undefined;
  let totalMs = 0;
  for (const [, count, unit = ""] of text.matchAll(PART)) totalMs += Number(count) * (UNIT_MS[unit] ?? 0);
  return totalMs <= MAX_DURATION_MS ? Math.round(totalMs) : undefined;
}

/** Completes "must be ..." for a value that is no duration. */
export function expectedDuration(given: unknown): string {
  const text = typeof given === "object" ? "" : String(given);
  if (/^\d{1,15}(\.\d{1,15})?$/.test(text)) return `a duration with a unit, such as ${text}s or ${text}ms`;
  return DURATION_PATTERN.test(text) ? "at most 36500d" : "a duration such as 250ms, 30s, 5m, 1h30m or 2d";
}

/**
 * `exact` is the reverse of `parseDurationMs`. The other styles are for a time that was measured, and round it down to
 * two units: `short` gives `1.5s` or `2h5m`, and `words` gives `2 hours 5 minutes`.
 */
export function formatDuration(durationMs: number, style: "exact" | "short" | "words" = "exact"): string {
  let leftMs = Math.max(0, Math.round(durationMs));
  if (style === "short" && leftMs < 10_000) return leftMs < 1000 ? `${leftMs}ms` : `${Math.floor(leftMs / 100) / 10}s`;
  const units = Object.entries(UNIT_MS)
    .reverse()
    .filter(([unit, sizeMs]) => sizeMs <= leftMs && (style === "exact" || unit !== "ms"));
  const parts = (style === "exact" ? units : units.slice(0, 2)).flatMap(([unit, sizeMs]) => {
    const count = Math.floor(leftMs / sizeMs);
    leftMs %= sizeMs;
    if (count === 0) return [];
    return style === "words" ? `${count} ${UNIT_WORDS[unit]}${count === 1 ? "" : "s"}` : `${count}${unit}`;
  });
  return style === "words" ? parts.join(" ") || "0 seconds" : parts.join("") || "0s";
}
