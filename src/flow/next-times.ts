import { atOnce } from "../expressions/slices.ts";
import { Timetable } from "../triggers/timetable.ts";
import type { Flow } from "./compile/load.ts";

const NEXT_TIMES = 5;

export interface NextTimes {
  trigger: string;
  zone: string;
  next: string[];
}

export function nextTimes({ triggers }: Flow, nowMs: number): NextTimes[] {
  return Object.entries(triggers).flatMap(([trigger, { schedule }]) => {
    if (!schedule) return [];
    const next = atOnce(new Timetable(schedule).upcoming(nowMs, NEXT_TIMES)).map((atMs) => new Date(atMs).toJSON());
    return { trigger, zone: schedule.lines[0].zone, next };
  });
}
