import { useLocation } from "wouter";
import { withQuery } from "../../api/client.ts";
import { useAddressQuery } from "../../ui/address.ts";

/** What of the run is in view. It is all in the URL. `task` is a node's id, and `at` a time of the replay. */
export type View = Partial<Record<"tab" | "task" | "attempt" | "at" | "status" | "page", string>>;

export function useView(): { view: View; hrefOf(change: View): string; show(change: View): void } {
  const [[location, navigate], search] = [useLocation(), useAddressQuery()];
  const view: View = Object.fromEntries(search);
  const hrefOf = (change: View): string => withQuery(location, { ...view, ...change });
  return { view, hrefOf, show: (change) => navigate(hrefOf(change), { replace: true }) };
}
