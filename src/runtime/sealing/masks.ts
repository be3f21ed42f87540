// A run's masks are the secrets' texts that its data may hold. They only grow, and are sealed with the run.
import type { Message } from "../../engine/events.ts";
import { EVERYTHING, maskOf } from "../../expressions/mask.ts";
import type { JournalEntry } from "../../store/run-records.ts";
import { Refusal } from "../refusal.ts";

/** Each new one makes the run's mask anew, so a run that makes a new text from a secret for each item would crawl. */
const MAX_MASKS = 256;
/** Together. They are stored with each change of the run's head. */
const MAX_MASKS_LENGTH = 1024 * 1024;

export const UNOPENED =
  "The run's data is sealed with a key that this server lacks. Start the server with the --secrets-key that it had " +
  "before, or give that as --old-secrets-key.";

/** Nothing may be done with a run, or with a message to one, whose true values are not known. */
export class Unopened extends Refusal {
  constructor(why = UNOPENED) {
    super("unavailable", why);
  }
}

/** For work on many runs, of which one that cannot be opened must not hold up the rest. */
export function unlessUnopened(error: unknown): undefined {
  if (!(error instanceof Unopened)) throw error;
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

/**
 * A run that is waited for does its caller's work, and may read its files, so it gets all the masks. Any other gets
 * only those that the message shows, or an endless chain of runs would gather ever more.
 */
export function masksFor({ body }: Message, masks: string[] | undefined): string[] | undefined {
  if (!masks?.length) return undefined;
  if (body.type === "call" && body.wait) return masks;
  const shown = maskOf(masks).json(body) === body ? [] : masks.filter((text) => maskOf([text]).json(body) !== body);
  return shown.length > 0 ? shown : undefined;
}

/** No task reads the journal, so it keeps only masked text. */
export function maskedEntry(entry: JournalEntry, masks: string[] | undefined): JournalEntry {
  if (!masks?.length) return entry;
  const { intervention, crossings } = entry;
  const mask = maskOf(masks);
  return {
    ...entry,
    intervention: intervention && {
      ...intervention,
      note: mask.json(intervention.note),
      lock: mask.json(intervention.lock),
    },
    crossings: crossings?.map(
      (crossing) => crossing.map((part) => (typeof part === "number" ? part : mask.json(part))) as typeof crossing,
    ),
  };
}

/** For an error that may quote a run's data, on its way to a caller, a record or the server's log. */
export function maskedError<T>(error: T, masks: string[] | undefined): T {
  if (!(error instanceof Error) || !masks?.length) return error;
  const mask = maskOf(masks);
  return Object.assign(error, { message: mask.text(error.message), stack: mask.json(error.stack) });
}
