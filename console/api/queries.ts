import {
  MutationCache,
  QueryCache,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useRef } from "react";
import { ApiError, call } from "./client.ts";
import { onReachableChange } from "./connection.ts";

export const SESSION = "/v1/session";
const REFRESH_MS = 3000;

/** Looking at the session again is what brings up the sign-in page. */
function noticeSignOut(error: Error, url?: unknown): void {
  if (error instanceof ApiError && error.status === 401 && url !== SESSION)
    void queryClient.invalidateQueries({ queryKey: [SESSION] });
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error, { queryKey }) => noticeSignOut(error, queryKey[0]) }),
  mutationCache: new MutationCache({ onError: (error) => noticeSignOut(error) }),
  // The server may be on this very host, so the browser's idea of being offline does not count.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

onReachableChange((isReachable) => isReachable && void queryClient.invalidateQueries());

/** Reads a route, and again every few seconds while the page is in view. Without a URL, it reads nothing. */
export function useGet<T>(url: string | undefined, refreshMs: number | false = REFRESH_MS): UseQueryResult<T> {
  return useQuery({
    queryKey: [url],
    queryFn: ({ signal }) => call<T>("GET", url ?? "", undefined, signal),
    enabled: url !== undefined,
    refetchInterval: refreshMs,
  });
}

/** Changes something, and then has the page read everything again. It does nothing while it is under way. */
export function useAction<Given = void, T = unknown>(
  act: (given: Given) => Promise<T>,
): UseMutationResult<T, Error, Given> {
  // `isPending` comes with the next render, and a second click can come before that.
  const isBusy = useRef(false);
  const action = useMutation({
    mutationFn: act,
    onSettled() {
      isBusy.current = false;
      void queryClient.invalidateQueries();
    },
  });
  const mutate: typeof action.mutate = (...given) => {
    if (isBusy.current) return;
    isBusy.current = true;
    action.mutate(...given);
  };
  return { ...action, mutate };
}
