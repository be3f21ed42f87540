export type Violation = { path: string; message: string; invalidValue?: string };

/** A request or definition that is refused, with everything that is wrong with it. */
export class Invalid extends Error {
  readonly violations: Violation[];

  constructor(violations: Violation[]) {
    super(violations.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("; "));
    this.name = "Invalid";
    this.violations = violations;
  }
}

export function refuseAny(violations: Iterable<Violation>): void {
  const all = [...violations];
  if (all.length > 0) throw new Invalid(all);
}
