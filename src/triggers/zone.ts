import { LRUCache } from "lru-cache";

const formats = new LRUCache<string, Intl.DateTimeFormat>({ max: 500 });

/** Throws a RangeError for an unknown zone. */
function formatIn(timeZone: string): Intl.DateTimeFormat {
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat("en-US", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" });
  formats.set(timeZone, format);
  return format;
}

export function isZone(zone: string): boolean {
  try {
    return Boolean(formatIn(zone));
  } catch {
    return false;
  }
}

/** The day on the wall in that zone, as `2030-01-31`. */
export function dateIn(zone: string, atMs: number): string {
  const [month, day, year] = formatIn(zone).format(atMs).split("/");
  return `${year}-${month}-${day}`;
}

/** `Date` alone would turn 30 February into a day in March. */
export function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
}
