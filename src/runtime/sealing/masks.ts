// A run's masks are the secrets' texts that its data may hold. They only grow, and are sealed with the run.
import type { Message } from "../../engine/events.ts";
import { withMasks } from "../../engine/masked.ts";
import { isObject, type Json } from "../../expressions/json.ts";
import { EVERYTHING, maskOf } from "../../expressions/mask.ts";
import type { JournalEntry } from "../../store/run-records.ts";
import { Refusal } from "../refusal.ts";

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

/**
 * A run that is waited for does its caller's work, and may read its files, so it gets all the masks. Any other gets
 * only those that the message shows, or an endless chain of runs would gather ever more.
 */
export function masksFor({ body }: Message, masks: string[] | undefined): string[] | undefined {
  // The reason for a cancel is fixed text.
  if (
    !masks?.length ||
    body.type === "cancel" ||
    body.type === "timeTakenBack" ||
    (body.type === "childEnded" && body.isMasked)
  )
    return undefined;
  if (body.type === "call" && body.call.across) return masksAcross(body.call.input, masks);
  if (body.type === "call" && body.wait) return masks;
  const shown = maskOf(masks).json(body) === body ? [] : masks.filter((text) => maskOf([text]).json(body) !== body);
  return shown.length > 0 ? shown : undefined;
}

/**
 * Masks reach agents, so another namespace gets none that tells more than the input does. A text that has only a part or
 * an encoding of a secret becomes a mask itself.
 */
function masksAcross(input: Json, masks: string[]): string[] | undefined {
  const mask = maskOf(masks);
  const telling = [...textsIn(input)].filter((text) => mask.text(text) !== text);
  const whole = masks.filter((secret) => secret !== EVERYTHING && telling.some((text) => text.includes(secret)));
  const rest = telling.filter((text) => maskOf(whole).text(text) !== mask.text(text));
  return telling.length > 0 ? withMasks(undefined, [...whole, ...rest]) : undefined;
}

function* textsIn(value: Json): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* textsIn(item);
  else if (isObject(value)) for (const entry of Object.entries(value)) yield* textsIn(entry);
  else if (value !== null && value !== "" && typeof value !== "boolean") yield String(value);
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
