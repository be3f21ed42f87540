import { Refusal } from "../../runtime/refusal.ts";
import { spend } from "../read/effort.ts";

export const DAY_MS = 86_400_000;
export const MAX_CALENDAR_DAYS = 50_000;

export function refuseTooManyDays(count: number): void {
  if (count > MAX_CALENDAR_DAYS) throw new Refusal("invalid", `A calendar may have at most ${MAX_CALENDAR_DAYS} days.`);
}

/** The days of a calendar, as it is read. */
export class Days {
  private readonly days = new Set<string>();
  private added = 0;

  /** Both are dates such as `2030-01-31`, and both count. */
  add(first: string, last: string = first): void {
    spend(Math.max(0, (Date.parse(last) - Date.parse(first)) / DAY_MS + 1) || 0);
    for (let atMs = Date.parse(first); atMs <= Date.parse(last); atMs += DAY_MS) {
      this.days.add(new Date(atMs).toISOString().slice(0, 10));
      refuseTooManyDays(++this.added);
    }
  }

  get sorted(): string[] {
    return [...this.days].sort();
  }
}
