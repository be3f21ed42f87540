import type { Mask } from "../expressions/mask.ts";
import type { Attempt, Job, RunHead } from "./run.ts";

/** The fields that say where a run stands. The store finds its rows by them, so they are never sealed. */
const PLACE = new Set([
  ...["id", "dialect", "definition", "flow", "trigger", "parent", "awaitedBy", "forgotten", "status", "cause"],
  ...["task", "token", "exit", "lock", "reviving", "gaps", "worker", "child", "heldFor", "standstills", "alertOf"],
]);

/** A head or an attempt with its secrets hidden, or the very same one if it has none. */
export function maskedRecord<T extends Partial<RunHead> | Partial<Attempt>>(record: T, mask: Mask): T {
  let masked = record;
  for (const [field, value] of Object.entries(record)) {
    if (PLACE.has(field) || (typeof value === "number" && field !== "input" && field !== "output")) continue;
    const shown = field === "masks" ? undefined : field === "job" ? maskedJob(value, mask) : mask.json(value);
    if (shown !== value) masked = { ...masked, [field]: shown };
  }
  return masked;
}

/** All of a job but its handle says where it stands. */
function maskedJob(job: Job | undefined, mask: Mask): Job | undefined {
  const handle = mask.json(job?.handle);
  return handle === job?.handle ? job : { ...job, handle };
}
