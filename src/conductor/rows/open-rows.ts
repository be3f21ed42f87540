import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import type { Rows } from "./rows.ts";

/** Loops nest no deeper than definitions may, and a reference can be long. */
const MAX_SUFFIXES = 200;

/** The unfinished row with this reference, which may leave out the `__N` of its loops. */
export function openRow(rows: Rows, ref: string): Attempt | undefined {
  let task = ref;
  for (let cuts = 0; cuts <= MAX_SUFFIXES; cuts++) {
    const row = rows.run.latest(task);
    if (row && !hasEnded(row.status) && (cuts === 0 || rows.referenceName(row) === ref)) return row;
    const end = task.lastIndexOf("__");
    if (end < 0) break;
    task = task.slice(0, end);
  }
  return undefined;
}

/** In order of creation. */
export function openRows(run: Run): Attempt[] {
  return [...run.holders.values()]
    .flatMap((seqs) => [...seqs].flatMap((seq) => run.attempt(seq) ?? []))
    .filter(({ status }) => !hasEnded(status))
    .sort((a, b) => a.seq - b.seq);
}

export function hasType(rows: Rows, row: Attempt, type: string): boolean {
  return rows.node(row)?.task.type === type;
}

/** The sub-workflow that a row is waiting for. */
export function runningChild(rows: Rows, row: Attempt): string | undefined {
  return !hasEnded(row.status) && hasType(rows, row, "SUB_WORKFLOW") ? row.child : undefined;
}
