import { clampTime } from "../../../engine/wake-times.ts";
import { formatDuration } from "../../../expressions/duration.ts";

const MAX_QUOTED_LENGTH = 300;

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function inWords(durationMs: number): string {
  return formatDuration(durationMs, "words");
}

export function upcoming(atMs: number, nowMs: number): string {
  const time = new Date(clampTime(atMs)).toISOString().replace(/\.\d+Z$/, "Z");
  return `${time} (${atMs >= nowMs ? `in ${inWords(atMs - nowMs)}` : `${inWords(nowMs - atMs)} overdue`})`;
}

/** Someone's own text, such as an error, to end a sentence with. */
export function brief(text: string): string {
  const line = text.slice(0, MAX_QUOTED_LENGTH).trim().replace(/\s+/g, " ");
  return text.length > MAX_QUOTED_LENGTH ? `${line}...` : line;
}

export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
