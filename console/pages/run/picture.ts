import type { Diagram } from "../../../src/catalog/diagram.ts";
import type { PictureChange, Row } from "../../../src/service/runs/picture/shape.ts";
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
  for (const { made, began = made, ended = made, gaps = [] } of rows) {
    moments.add(made).add(began).add(ended);
    for (const { from, to } of gaps) moments.add(from).add(to);
  }
  return [...moments].sort((a, b) => a - b);
}

/** The attempts as they stood at a past time. */
export function rowsAt(rows: Row[], atMs: number): Row[] {
  const past = rows.filter(({ made }) => made <= atMs);
  const [replaced, replacedByNow] = [past, rows].map((some) => new Set(some.map(({ replaces }) => replaces)));
  const lastRetry = past.findLast(({ replaces, retries }) => replaces !== undefined && !retries)?.n ?? 0;
  // A retry may go back past the task that reported the failure, which then has no next try of its own.
  const wasRetried = ({ n }: Row): boolean => (replacedByNow?.has(n) ? Boolean(replaced?.has(n)) : n < lastRetry);
  return past.map((row) => {
    if (row.ended !== undefined && row.ended <= atMs)
      return row.retried && !wasRetried(row) ? { ...row, retried: undefined } : row;
    const { n, node, name, made, began, via, item, retries, child, part } = row;
    const place = { n, node, name, made, via, item, retries, child, part };
    const gap = row.gaps?.find(({ from, to }) => from <= atMs && atMs < to);
    if (gap) return { ...place, status: gap.status, began, ended: gap.from };
    const then = { ...place, holds: true } as const;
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

/** Which of a task's attempts it is, as in "item 3, try 2: db1", and whether it kept an earlier one's result. */
export function placeOf(picture: Picture, { item, value, retries, keptFrom }: Row): string {
  const unit = isFlow(picture) ? "item" : "round";
  const place = [item !== undefined && `${unit} ${item}`, retries && `try ${retries + 1}`].filter(Boolean).join(", ");
  return [value ? `${place}: ${value}` : place, keptFrom && "kept its earlier result"].filter(Boolean).join(", ");
}

/** One row for each item of an `each`, in their order: where its token is, or else where it ended. */
export function itemRows(inner: Row[]): Row[] {
  const items = new Map<number | undefined, Row>();
  for (const row of inner) if (!row.retried && (row.holds || !items.get(row.item)?.holds)) items.set(row.item, row);
  return [...items.values()].sort((a, b) => (a.item ?? 0) - (b.item ?? 0));
}

/** The tries whose place this one took, oldest first. */
export function triesBefore({ rows }: Picture, row: Row): Row[] {
  const tries = [row];
  for (const each of rows.toReversed()) if (each.n === tries[0]?.replaces) tries.unshift(each);
  return tries.slice(0, -1);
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
