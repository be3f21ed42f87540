import type { Needs } from "../../service/needs.ts";
import type { Answers } from "../shapes.ts";

/** These may end by a time that is stored elsewhere than in the run. */
const KINDS_WITH_OTHER_TIMES = ["lock", "rate", "executor", "moving"];

/** Whether neither the run nor one that it has called has a time at which it would go on by itself. */
export async function isStuck({ runs }: Needs, { waits, leftOut }: Answers["GET /v1/runs/:id/why"]): Promise<boolean> {
  if (leftOut.waits > 0 || waits.some(({ kind }) => KINDS_WITH_OTHER_TIMES.includes(kind))) return false;
  const haveTimers = Array.from(new Set(waits.map(({ run }) => run)), (id) =>
    runs.readRun(id, ({ run }) => [run.head, ...run.allAttempts()].some(({ wakeAt }) => wakeAt !== undefined)),
  );
  return !(await Promise.all(haveTimers)).includes(true);
}
