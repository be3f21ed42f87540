import { clampTime } from "../../../engine/wake-times.ts";

const UNITS: [name: string, sizeMs: number][] = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];
const MAX_QUOTED_LENGTH = 300;

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rounded down, in the largest unit of which there are two. Hours and days have the next unit too. */
export function span(elapsedMs: number): string {
  const [name, sizeMs] = UNITS.find(([, size]) => elapsedMs >= 2 * size) ?? ["second", 1000];
  const [finer, finerMs = Number.POSITIVE_INFINITY] = UNITS.find(([, size]) => size < sizeMs) ?? [];
  const rest = Math.floor((elapsedMs % sizeMs) / finerMs);
  const whole = counted(Math.max(0, Math.floor(elapsedMs / sizeMs)), name);
  return finer && rest > 0 ? `${whole} ${counted(rest, finer)}` : whole;
}

export function upcoming(atMs: number, nowMs: number): string {
  const time = new Date(clampTime(atMs)).toISOString().replace(/\.\d+Z$/, "Z");
  return `${time} (${atMs >= nowMs ? `in ${span(atMs - nowMs)}` : `${span(nowMs - atMs)} overdue`})`;
}

/** Someone's own text, such as an error, to end a sentence with. */
export function brief(text: string): string {
  const line = text.slice(0, MAX_QUOTED_LENGTH).trim().replace(/\s+/g, " ");
  return text.length > MAX_QUOTED_LENGTH ? `${line}...` : line;
}

export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
