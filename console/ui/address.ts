import { useMemo } from "react";
import { usePathname, useSearch } from "wouter/use-browser-location";
import { BASE } from "../api/namespace.ts";

// The router's own hooks unescape only some characters, which would spoil a value with a percent sign.

export function useAddressQuery(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

/** All that follows the section, since the key in `/runs/FLOW/KEY` may have slashes. */
export function useAddressRest(): string {
  const segments = usePathname().slice(BASE.length).split("/").slice(2);
  return decodeURIComponent(segments.join("/").replace(/^([^/]*)\/$/, "$1"));
}

/** What follows the section, as in `/flows/NAME`. */
export function useAddressName(): string | undefined {
  const segment = usePathname().slice(BASE.length).split("/")[2];
  return segment ? decodeURIComponent(segment) : undefined;
}
