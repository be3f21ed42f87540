import { type Grant, may, type Power } from "../../src/access/principal.ts";
import { SESSION, useGet } from "./queries.ts";

export type Caller = Pick<Grant, "name" | "roles">;

/** Pages hide what the caller may not do. It is the server that refuses it. */
export function useMay(): (power: Power) => boolean {
  const { data } = useGet<Caller>(SESSION, false);
  return (power) => data !== undefined && may(data, power);
}
