const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const PART = /(\d+(?:\.\d+)?)(ms|[smhd])/g;

// The parts are counted, since millions of them would overflow the pattern's stack.
export const DURATION_PATTERN = /^(?:\d+(?:\.\d+)?(?:ms|[smhd]) ?){1,20}$/;
/** A hundred years, which keeps every deadline a valid date. */
export const MAX_DURATION_MS = 36_500 * 86_400_000;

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

/** The reverse of `parseDurationMs`. */
export function formatDuration(durationMs: number): string {
  let leftMs = durationMs;
  const parts = Object.entries(UNIT_MS)
    .reverse()
    .map(([unit, sizeMs]) => {
      const count = Math.floor(leftMs / sizeMs);
      leftMs -= count * sizeMs;
      return count > 0 ? `${count}${unit}` : "";
    });
  return parts.join("") || "0s";
}
