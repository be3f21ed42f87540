import type { TriggerJson } from "./trigger-json.ts";

/** What a trigger's kept events wait for, a line for each. The command line and the console share it. */
export function pendingLines({ pending, pendingCount }: TriggerJson, showTime = (time: string) => time): string[] {
  const lines = pending.map(({ key, waitsFor, missing, runs, until }) => {
    const name = key ?? "The last event";
    if (waitsFor === "pause") return `${name} fires at ${showTime(until)}, unless another event comes`;
    if (waitsFor === "run") return `${name} waits for its run until ${showTime(until)}`;
    return `${name} waits for ${missing.join(" and ") || "one more run"} (has ${Object.keys(runs).join(", ")})`;
  });
  return pendingCount > lines.length ? [...lines, `and ${pendingCount - lines.length} more`] : lines;
}
