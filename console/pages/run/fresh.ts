import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { useGet } from "../../api/queries.ts";
import type { Picture } from "./picture.ts";

const REST_MS = 200;
/** Some routes read a run's whole journal, so a large run asks less often. */
const REST_MS_PER_ATTEMPT = 0.2;

/** Reads a route below the run's, and again after the run has changed. */
export function useFresh<T>(
  { run, rows }: Picture,
  route: string,
  refreshMs: number | false = false,
): UseQueryResult<T> {
  const query = useGet<T>(`/v1/runs/${run.id}/${route}`, refreshMs);
  const { isFetching, refetch } = query;
  const [readAt, latest] = [useRef(run.revision), useRef({ revision: 0, size: 0 })];
  const isBehind = readAt.current !== run.revision;
  useEffect(() => {
    latest.current = { revision: run.revision, size: rows.length };
  });
  useEffect(() => {
    if (!isBehind || isFetching) return;
    const read = (): void => {
      readAt.current = latest.current.revision;
      void refetch();
    };
    const timer = setTimeout(read, REST_MS + latest.current.size * REST_MS_PER_ATTEMPT);
    return () => clearTimeout(timer);
  }, [isBehind, isFetching, refetch, readAt, latest]);
  return query;
}
