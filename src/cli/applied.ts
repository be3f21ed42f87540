import type { AppliedFlow } from "../flow/operations/flows.ts";

/** A task definition has no version. */
export type Applied = Pick<AppliedFlow, "name" | "changed" | "submission"> & { version?: number };

export function describeApplied({ name, version, changed, submission }: Applied): string {
  if (submission) return `${name}: waits for someone else to run "baton submissions approve ${submission}"`;
  if (version === undefined) return `${name}: saved as a task definition`;
  return changed ? `${name}: saved as version ${version}` : `${name}: unchanged, version ${version}`;
}
