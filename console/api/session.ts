import type { UseQueryResult } from "@tanstack/react-query";
import { type Grant, may, type Power } from "../../src/access/principal.ts";
import type { NamespaceJson } from "../../src/service/namespaces/namespaces.ts";
import { SESSION, useGet } from "./queries.ts";

export type Caller = Pick<Grant, "name" | "namespace" | "roles"> & { administersServer?: boolean };

export const NAMESPACES = "/v1/namespaces";

/** Pages hide what the caller may not do. It is the server that refuses it. */
export function useMay(): (power: Power) => boolean {
  const { data } = useGet<Caller>(SESSION, false);
  return (power) => data !== undefined && may(data, power);
}

export function useAdministersServer(): boolean {
  const { data } = useGet<Caller>(SESSION, false);
  return data !== undefined && (data.namespace ? data.administersServer === true : may(data, "administer"));
}

/** Those that the caller may use. */
export function useNamespaces(): UseQueryResult<NamespaceJson[]> {
  return useGet(NAMESPACES, false);
}
