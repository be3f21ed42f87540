import { Refusal } from "../../runtime/refusal.ts";

export type Violation = { path: string; message: string; invalidValue?: string };

// These keep a refusal from being far larger than what it refuses.
export const MAX_VIOLATIONS = 1000;
export const MAX_KEY_LENGTH = 100;

/** A request or definition that is refused, with everything that is wrong with it. */
export class Invalid extends Refusal {
  constructor(readonly violations: Violation[]) {
    super("invalid", violations.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("; "));
  }
}

export function refuseAny(violations: Iterable<Violation>): void {
  const all: Violation[] = [];
  for (const violation of violations) if (all.push(violation) === MAX_VIOLATIONS) break;
  if (all.length > 0) throw new Invalid(all);
}
