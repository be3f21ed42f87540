export type RefusalCode =
  "invalid" | "unauthorized" | "forbidden" | "missing" | "conflict" | "throttled" | "unavailable";

/** A request that Baton will not carry out, with a message meant for whoever made it. Nothing was changed. */
export class Refusal extends Error {
  constructor(
    readonly code: RefusalCode,
    message: string,
  ) {
    super(message);
  }
}

/** For the optional fields in which a caller names what it saw. */
export function demandUnchanged<T>(seen: T | undefined, now: T | undefined, change: string): void {
  if (seen !== undefined && seen !== now) throw new Refusal("conflict", `${change} Look again before you decide.`);
}
