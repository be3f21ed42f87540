import { useState } from "react";

export interface Steady<Row> {
  /** Each as it was first read. One that the server no longer lists keeps its place. */
  rows: { key: string; row: Row; isGone: boolean }[];
  /** How many have come and are not shown yet. */
  unshown: number;
  /** Shows the list as it is now. */
  refresh(): void;
}

/** Keeps a live list from shifting under the pointer. New rows go to its end, or while it `isHeld` wait for a refresh. */
export function useSteady<Row>(live: Row[] | undefined, keyOf: (row: Row) => string, isHeld = false): Steady<Row> {
  const [shown, setShown] = useState<Map<string, Row>>();
  const now = new Map(live?.map((row) => [keyOf(row), row]));
  const added = [...now].filter(([key]) => !shown?.has(key));
  if (live && (!shown || (added.length > 0 && !isHeld))) setShown(new Map([...(shown ?? []), ...added]));
  return {
    rows: Array.from(shown ?? [], ([key, row]) => ({ key, row, isGone: !now.has(key) })),
    unshown: added.length,
    refresh: () => setShown(now),
  };
}
