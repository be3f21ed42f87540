import type { RunHead } from "./run.ts";

/** A chain may be endless, so a lineage keeps only this many of its first runs, and as many of its last. */
export const LINEAGE_END = 8;

/** A family is a run and all that it led to. It is named by that run's id. */
export function familyOf({ id, lineage }: RunHead): string {
  return lineage?.[0] ?? id;
}

/** The lineage of the runs that this one starts. */
export function lineageBelow({ id, lineage = [] }: Pick<RunHead, "id" | "lineage">): string[] {
  return [...lineage.slice(0, LINEAGE_END), ...lineage.slice(LINEAGE_END).slice(1 - LINEAGE_END), id];
}
