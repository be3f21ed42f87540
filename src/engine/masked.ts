import type { Json } from "../expressions/json.ts";
import { EVERYTHING, type Mask } from "../expressions/mask.ts";
import type { Attempt, Job, RunHead, Undo } from "./run.ts";

/** Each new one makes the run's mask anew, so a run that makes a new text from a secret for each item would crawl. */
const MAX_MASKS = 256;
/** Together. They are stored with each change of the run's head. */
const MAX_MASKS_LENGTH = 1024 * 1024;

/** The fields that say where a run stands. The store finds its rows by them, so they are never sealed. */
const PLACE = new Set([
  ...["id", "dialect", "definition", "flow", "trigger", "parent", "awaitedBy", "forgotten", "status", "cause"],
  ...["rate", "waits"],
  ...["task", "token", "exit", "lock", "reviving", "gaps", "worker", "child", "heldFor", "standstills", "alertOf"],
  ...["migrations", "formerNames", "replaced", "outdated", "rewound"],
  ...["due", "rerunOf", "acknowledged"],
]);

/** A head or an attempt with its secrets hidden, or the very same one if it has none. */
export function maskedRecord<T extends Partial<RunHead> | Partial<Attempt>>(record: T, mask: Mask): T {
  let masked = record;
  for (const [field, value] of Object.entries(record)) {
    if (PLACE.has(field) || (typeof value === "number" && field !== "input" && field !== "output")) continue;
    const shown = field === "masks" ? undefined : (IN_PART[field] ?? whole)(value as never, mask);
    if (shown !== value) masked = { ...masked, [field]: shown };
  }
  return masked;
}

const whole = (value: Json, mask: Mask): Json => mask.json(value);
const IN_PART: Record<string, (value: never, mask: Mask) => unknown> = { job: maskedJob, undo: maskedUndo };

function maskedUndo(undo: Undo | undefined, mask: Mask): Undo | undefined {
  const called = mask.json(undo?.called);
  return undo && called !== undo.called ? { ...undo, called } : undo;
}

/** All of a job but its handle says where it stands. */
function maskedJob(job: Job | undefined, mask: Mask): Job | undefined {
  const handle = mask.json(job?.handle);
  return handle === job?.handle ? job : { ...job, handle };
}

/** Gives the very same list if it has them all. */
export function withMasks(masks: string[] | undefined, more: readonly string[]): string[] {
  if (masks?.includes(EVERYTHING)) return masks;
  const all = [...new Set([...(masks ?? []), ...more])];
  if (all.length === masks?.length) return masks;
  let length = 0;
  const kept = all.filter((text, index) => {
    length += text.length;
    return index < (masks?.length ?? 0) || (index < MAX_MASKS && length <= MAX_MASKS_LENGTH);
  });
  return kept.length < all.length ? [...kept, EVERYTHING] : all;
}
