import { formatDuration } from "../expressions/duration.ts";
import { describeSpent, SPENT_ON } from "../service/runs/slow/kinds.ts";
import type { Slow, SlowLink } from "../service/runs/slow/slow.ts";
import { table } from "./format.ts";
import { oneLine } from "./output.ts";

function short(durationMs: number): string {
  return formatDuration(durationMs, "short");
}

export function describeSlow({ id, summary, durationMs, totals, chain, leftOut }: Slow): string {
  const rows = chain.map((link) => rowOf(link, id));
  if (leftOut.links > 0) rows.push([`${leftOut.links} shorter ones`, short(leftOut.durationMs)]);
  const shares = totals.map((total) => [
    `  ${short(total.durationMs)}`,
    `${Math.round((100 * total.durationMs) / durationMs)}%`,
    SPENT_ON[total.kind],
  ]);
  const sections = [
    rows.length > 0 && table([["TASK", "TOOK", "WAITED", "WORKED", "USUALLY", "WAITS"], ...rows]),
    shares.length > 0 && `In all\n${table(shares)}`,
  ];
  return [oneLine(summary), ...sections].filter(Boolean).join("\n\n");
}

function rowOf({ run, flow, task, item, retries, parts, usual, ...times }: SlowLink, id: string): string[] {
  const name = [
    `${run === id ? "" : `${flow}: `}${task ?? "(the run)"}`,
    item !== null && `item ${item}`,
    retries > 0 && `try ${retries + 1}`,
  ];
  const waits = parts
    .filter(({ kind }) => kind !== "work")
    .map((part) => `${short(part.durationMs)} ${describeSpent(part)}`);
  return [
    name.filter(Boolean).join(", "),
    ...[times.durationMs, times.waitingMs, times.workingMs].map(short),
    usual ? `${short(usual.waitingMs)} + ${short(usual.workingMs)}` : "",
    waits.join(", "),
  ];
}
