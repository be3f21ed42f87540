/** HTTP's three forms of a date begin with the day's name. `Date.parse` alone would find a date in "-1". */
const HTTP_DATE = /^[a-z]{3,9},? \w.*\d\d:\d\d:\d\d/i;
const ENDS_IN_ZONE = /([a-z]|[+-]\d{4})$/i;

/** How long a response's `Retry-After` asks to be left alone. */
export function retryAfterMs(headers: Record<string, string[]>, nowMs: number = Date.now()): number | undefined {
  const [text = ""] = headers["retry-after"] ?? [];
  if (/^\d+(\.\d+)?$/.test(text)) return Math.min(Math.ceil(Number(text) * 1000), Number.MAX_SAFE_INTEGER);
  const atMs = HTTP_DATE.test(text) ? Date.parse(ENDS_IN_ZONE.test(text) ? text : `${text} GMT`) : Number.NaN;
  return atMs > nowMs ? atMs - nowMs : undefined;
}
