import type { Diagram } from "../../../src/runtime/diagram.ts";
import type { PictureChange, Row } from "../../../src/server/picture/shape.ts";
import type { StatusName } from "../../ui/status.tsx";
import { YAML } from "../flows/links.ts";

/** All that the page knows of a run, short of its payloads. */
export interface Picture {
  diagram: Diagram;
  originMs: number;
  run: PictureChange["run"];
  /** In order of creation. */
  rows: Row[];
}

/** Gives a function that takes each event of one stream, and gives the picture whenever that is whole. */
export function assembler(): (change: PictureChange) => Picture | undefined {
  const rows = new Map<number, Row>();
  let start: PictureChange["start"];
  return (change) => {
    if (change.start) rows.clear();
    start = change.start ?? start;
    for (const n of change.gone) rows.delete(n);
    for (const row of change.rows) rows.set(row.n, row);
    return start && !change.more ? { ...start, run: change.run, rows: [...rows.values()] } : undefined;
  };
}

/** The times at which anything happened, in order. */
export function momentsOf(rows: Row[]): number[] {
  const moments = new Set<number>();
  for (const { made, began = made, ended = made } of rows) moments.add(made).add(began).add(ended);
  return [...moments].sort((a, b) => a - b);
}

/** The attempts as they stood at a past time. */
export function rowsAt(rows: Row[], atMs: number): Row[] {
  return rows
    .filter(({ made }) => made <= atMs)
    .map((row) => {
      if (row.ended !== undefined && row.ended <= atMs) return row;
      const { n, node, name, made, began, via, item, retries, child, part } = row;
      const then = { n, node, name, made, via, item, retries, child, part, holds: true } as const;
      if (began !== undefined && began <= atMs) return { ...then, status: "running", began };
      return { ...then, status: retries ? "waiting" : "queued" };
    });
}

export function statusOf({ status, handled, lost }: Row): StatusName {
  if (status === "failed" && handled) return "handled";
  return status === "failed" && lost ? "lost" : status;
}

export function nameOf({ diagram }: Picture, row: Row): string {
  return row.name ?? diagram.nodes[row.node]?.name ?? "";
}

/** Which of a task's attempts it is, as in "item 3, try 2". */
export function placeOf(picture: Picture, { item, retries }: Row): string {
  const unit = isFlow(picture) ? "item" : "round";
  return [item !== undefined && `${unit} ${item}`, retries && `try ${retries + 1}`].filter(Boolean).join(", ");
}

export function isFlow({ run }: Picture): boolean {
  return run.dialect === YAML;
}

export function timesOf(
  { originMs }: Picture,
  { began, ended }: Row,
): { startedAt: string | null; endedAt: string | null } {
  const time = (offset: number | undefined): string | null =>
    offset === undefined ? null : new Date(originMs + offset).toJSON();
  return { startedAt: time(began), endedAt: time(ended) };
}

export function countStatuses(rows: Row[]): Map<StatusName, number> {
  const counts = new Map<StatusName, number>();
  for (const status of rows.map(statusOf)) counts.set(status, (counts.get(status) ?? 0) + 1);
  return counts;
}
