import { parseDurationMs } from "../expressions/duration.ts";

/** A time as the API takes it. A duration is that long ago. */
export function moment(given: string | Date | undefined, nowMs = Date.now()): string | undefined {
  if (given instanceof Date) return String(given.toJSON());
  const agoMs = parseDurationMs(given);
  return agoMs === undefined ? given : new Date(Math.max(0, nowMs - agoMs)).toJSON();
}
