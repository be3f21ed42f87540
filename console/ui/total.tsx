import type { ReactElement } from "react";
import type { Total as TotalJson } from "../../src/service/shapes.ts";
import { useGet } from "../api/queries.ts";

/** Counting reads all that match, which a page does not. */
const REFRESH_MS = 15_000;

interface TotalProps {
  shown: number;
  /** The route that counts. Unset where the page is the whole list. */
  url: string | undefined;
  isLive: boolean;
  nouns: [one: string, many: string];
}

/** Says how much of a list the page holds, as in "50 of 2,013 runs". */
export function Total({ shown, url, isLive, nouns: [one, many] }: TotalProps): ReactElement {
  const total = useGet<TotalJson>(url, isLive && REFRESH_MS).data?.total;
  const counts = total === undefined ? [shown] : [shown, Math.max(shown, total)];
  return (
    <span className="muted">
      {counts.map((count) => count.toLocaleString("en")).join(" of ")} {counts.at(-1) === 1 ? one : many}, newest first
    </span>
  );
}
