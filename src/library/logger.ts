import { BatonError } from "./errors.ts";
import type { Logger } from "./types.ts";

/** A wrong one would otherwise show only at the first outage, by ending the workers. */
export function checkLogger(log: Logger): void {
  if (typeof log?.warn !== "function" || typeof log.error !== "function")
    throw new BatonError("invalid", '"log" must have the functions warn and error, as console has.');
}
