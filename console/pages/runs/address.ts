import { useMemo } from "react";
import { useSearch } from "wouter/use-browser-location";

/** The page's query. The router's own hook unescapes it first, which would spoil a value with a percent sign. */
export function useAddressQuery(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}
