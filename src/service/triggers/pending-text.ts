import type { TriggerJson } from "./trigger-json.ts";

/** What a trigger's kept events wait for, a line for each. The command line and the console share it. */
export function pendingLines({ pending, pendingCount }: TriggerJson, showTime = (time: string) => time): string[] {
  const lines = pending.map(({ key, waitsFor, missing, runs, until }) => {
    const whose = key === null ? "" : ` for ${key}`;
    if (waitsFor === "hold") return `${key} fires at ${showTime(until)}, unless it resolves`;
    if (waitsFor === "pause") return `The last event${whose} fires at ${showTime(until)}, unless another comes`;
    if (waitsFor === "run") return `A signal${whose} waits for its run until ${showTime(until)}`;
    return `${key} waits for ${missing.join(" and ") || "one more run"} (has ${Object.keys(runs).join(", ")})`;
  });
  return pendingCount > lines.length ? [...lines, `and ${pendingCount - lines.length} more`] : lines;
}
