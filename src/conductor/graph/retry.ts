import { type Attempt, type Caller, hasEnded } from "../../engine/run.ts";
import { tellEnded } from "../../engine/run-ending.ts";
import type { Turn } from "../../engine/turn.ts";
import { setExtra } from "../rows/extra.ts";
import { stateOf } from "../rows/node.ts";
import { type Rows, rowsOf } from "../rows/rows.ts";
import { restart } from "./rerun.ts";
import { revive, stranded, unmade, unsuccessful, waitsForOthers } from "./revival.ts";

/** What a run tells its parent or child, so that they come back to life together. */
export type FamilyCommand =
  /** From the parent, which has opened its row again and waits. */
  { op: "resumeChild" } | { op: "childRevived"; attempt: number; child: string };

export function tell(turn: Turn, to: string, command: FamilyCommand, caller?: Caller): void {
  turn.messages.push({ to, body: { type: "control", command, caller } });
}

export function canRetry(rows: Rows): boolean {
  return (
    unsuccessful(rows).some((row) => row.status !== "canceled" || !waitsForOthers(rows, row)) ||
    stranded(rows).some((row) => rows.taskType(row) !== "TERMINATE") ||
    unmade(rows).length > 0 ||
    rows.run.head.cause !== undefined
  );
}

function ownsChild(rows: Rows, row: Attempt): row is Attempt & { child: string } {
  return rows.taskType(row) === "SUB_WORKFLOW" && row.child !== undefined && !stateOf(row).sharesChild;
}

export function retry(turn: Turn, resumeChildren: boolean): void {
  const rows = rowsOf(turn);
  const failed = unsuccessful(rows);
  if (resumeChildren && failed.some((row) => ownsChild(rows, row))) {
    resumeFamily(turn, failed);
    return;
  }
  const reopen = failed.filter((row) => waitsForOthers(rows, row));
  const tryAgain = failed.filter((row) => !waitsForOthers(rows, row));
  const hasPermissive = failed.some((row) => row.status === "failed" && rows.node(row)?.task.permissive);
  // Conductor counts a retry of a loop or join that failed by itself.
  for (const row of reopen)
    if (row.status === "failed" && (rows.taskType(row) === "DO_WHILE" || !hasPermissive)) turn.edit(row).retries++;
  setExtra(turn, { failedBefore: rows.failures() });
  revive(turn, { reopen, tryAgain });
  // Conductor shows the parameters that a retry adds to a sub-workflow's input on the row before it too.
  for (const row of tryAgain.filter((found) => rows.taskType(found) === "SUB_WORKFLOW"))
    turn.edit(row).input = turn.latestOfToken(row.task, row.token)?.input ?? row.input;
}

/** Goes on with the children that there are, where a plain retry would start new ones. `revived` has one that is going. */
function resumeFamily(turn: Turn, failed: Attempt[], revived: Attempt[] = []): void {
  const rows = rowsOf(turn);
  const revival = { reopen: [...revived], reenter: [] as Attempt[], tryAgain: [] as Attempt[] };
  for (const row of failed) {
    if (ownsChild(rows, row)) tell(turn, row.child, { op: "resumeChild" }, { run: turn.head.id, attempt: row.seq });
    if (ownsChild(rows, row) || waitsForOthers(rows, row)) revival.reopen.push(row);
    else revival[row.status === "canceled" ? "reenter" : "tryAgain"].push(row);
  }
  for (const row of revival.reenter) turn.edit(row).retries++;
  setExtra(turn, { failedBefore: undefined });
  revive(turn, revival);
}

export function resumeChild(turn: Turn): void {
  const { status, parent } = turn.head;
  if (!hasEnded(status) || !parent) return;
  if (status === "succeeded") tellEnded(turn, parent);
  else if (canRetry(rowsOf(turn))) retry(turn, true);
  else restart(turn, rowsOf(turn).failures());
}

/** Returns whether the run waits for that child again. */
export function followChild(turn: Turn, row: Attempt | undefined, child: string): boolean {
  const rows = rowsOf(turn);
  if (row?.child !== child || !hasEnded(row.status) || row.exit === "retried" || rows.node(row)?.task.optional)
    return false;
  const others = hasEnded(turn.head.status) ? unsuccessful(rows).filter(({ seq }) => seq !== row.seq) : [];
  resumeFamily(turn, others, [row]);
  return true;
}
