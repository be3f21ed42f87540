import type { Flow } from "../flow/compile/load.ts";
import { Timetable } from "../triggers/timetable.ts";
import { table } from "./format.ts";

const COUNT = 5;

export interface NextTimes {
  trigger: string;
  zone: string;
  next: string[];
}

export function nextTimes({ triggers }: Flow, nowMs: number): NextTimes[] {
  return Object.entries(triggers).flatMap(([trigger, { schedule }]) => {
    if (!schedule) return [];
    const next = new Timetable(schedule).upcoming(nowMs, COUNT).map((atMs) => new Date(atMs).toJSON());
    return { trigger, zone: schedule.lines[0].zone, next };
  });
}

export function describeNextTimes({ trigger, zone, next }: NextTimes): string {
  if (next.length === 0) return `  ${trigger} has no time left to fire at`;
  // Swedish writes dates as ISO 8601 does.
  const wall = (time: string): string => new Date(time).toLocaleString("sv-SE", { timeZone: zone });
  const day = (time: string): string => new Date(time).toLocaleString("en-US", { timeZone: zone, weekday: "short" });
  return `  ${trigger} fires next, in ${zone}:\n${table(next.map((time) => ["  ", `${day(time)} ${wall(time)}`, time]))}`;
}
