import type { Deployed } from "../flow/operations/deploy.ts";

type Leaving = Deployed["deleted"][number];
/** A task definition has no version. */
type Applied = Omit<Deployed["saved"][number], "kind"> & { deleted?: boolean; renamedTo?: string };

export function describeApplied(applied: Applied): string {
  return `${applied.name}: ${fateOf(applied)}${applied.movedFrom ? `, moved from the set ${applied.movedFrom}` : ""}`;
}

function fateOf({ version, changed, submission, deleted, renamedTo }: Applied): string {
  if (deleted && submission) return `stays until ${renamedTo} is approved`;
  if (deleted) return renamedTo ? `deleted, and ${renamedTo} takes its place` : "deleted";
  if (submission) return `waits for someone else to run "baton submissions approve ${submission}"`;
  if (version === undefined) return "saved as a task definition";
  return changed ? `saved as version ${version}` : `unchanged, version ${version}`;
}

export function describeLeaving({ kind, name, file, renamedTo }: Leaving): string {
  return `the ${kind} ${name}, from ${file}${renamedTo ? `, whose place ${renamedTo} takes` : ""}`;
}
