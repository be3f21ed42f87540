// The engine and its tasks have true values. All that shows a run to someone else passes it through here.
import type { Attempt, RunHead } from "../../engine/run.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { isObject, type Json } from "../../expressions/json.ts";
import { EVERYTHING, MASKED, type Mask, maskOf, NO_MASK } from "../../expressions/mask.ts";
import type { LogEntry } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";

/** The fields of views, on either API, that are users' JSON: their keys and numbers may be secrets too. */
const PAYLOADS = new Set(["input", "output", "vars", "variables", "inputData", "outputData", "inputParameters"]);
/** Those whose texts, at any depth, may be made from a payload. Ids, statuses and the names of flows and tasks are not. */
const TEXTS = new Set([
  ...["error", "reason", "reasonForIncompletion", "summary", "text", "note", "seen", "prompt"],
  ...["lock", "frees", "signal", "signals", "queue", "domain", "taskToDomain", "event"],
  ...["key", "labels"],
  ...["correlationId", "idempotencyKey", "workflowTask", "workflowDefinition", "taskDefinition"],
]);

type Masks = Partial<Pick<RunHead, "masks" | "unopened">>;
export type Shown<T> = T & { masked?: true };

/** A view of a run with its secrets hidden. If that changed it, it has `masked: true`. */
export function shown<T extends object>({ masks, unopened }: Masks, view: T): Shown<T> {
  const mask = maskOf(masks);
  const hidden = mask === NO_MASK ? view : hide(view, mask, false);
  return hidden === view && !unopened ? view : { ...(hidden as T), masked: true };
}

function hide(value: unknown, mask: Mask, isText: boolean): unknown {
  if (typeof value === "string") return isText ? mask.text(value) : value;
  if (Array.isArray(value)) {
    const items = value.map((item) => hide(item, mask, isText));
    return items.every((item, at) => item === value[at]) ? value : items;
  }
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]): [string, unknown] => [
    key,
    PAYLOADS.has(key) ? mask.json(item) : hide(item, mask, isText || TEXTS.has(key)),
  ]);
  return entries.every(([key, item]) => item === value[key]) ? value : Object.fromEntries(entries);
}

/** No mask hides an output's keys, or a true or false in it, so nothing of a secret one is shown. */
export function shownOutput({ isSecret, output }: Attempt): Shown<{ output: Json }> {
  return isSecret && output !== null ? { output: MASKED, masked: true } : { output };
}

/** A secret task's files have their hashes among the masks, which follow them into other runs. */
export function isSecretFile({ masks = [], unopened }: Masks, sha256: string): boolean {
  return unopened === true || masks.some((text) => text === EVERYTHING || text.includes(sha256));
}

export function shownFiles(head: Masks, { files }: Pick<Attempt, "files">): Attempt["files"] {
  if (!files || !(head.masks?.length || head.unopened)) return files;
  const mask = maskOf(head.masks);
  const open = Object.entries(files).filter(([, { sha256 }]) => !isSecretFile(head, sha256));
  return Object.fromEntries(open.map(([path, file]) => [mask.text(path), { ...file, name: mask.text(file.name) }]));
}

/** Marks a view that is made of others, if one of them is marked. */
export function maskedIfAny(parts: { masked?: true }[]): { masked?: true } {
  return parts.some(({ masked }) => masked) ? { masked: true } : {};
}

type Entry = LogEntry & { n: number };

/** Consecutive entries of a run's log. A secret may be cut across several of one attempt, some on the page before. */
export async function shownLog(
  store: Store,
  { id, masks, unopened }: Pick<RunHead, "id"> & Masks,
  page: Entry[],
): Promise<Shown<Entry>[]> {
  const mask = maskOf(unopened ? [EVERYTHING] : masks);
  if (mask === NO_MASK) return page;
  const first = page[0]?.n ?? 1;
  const entries: Entry[] = [];
  for (const attempt of new Set(first > 1 ? page.map((entry) => entry.attempt) : []))
    entries.push(...(await store.readLogsBefore({ run: id, attempt }, first, 4 * mask.reach)));
  const streams = groupBy([...entries, ...page], ({ attempt, stream }) => `${attempt} ${stream}`);
  const texts = new Map<Entry, string | undefined>();
  for (const stream of streams.values()) {
    const pieces = mask.pieces(
      stream.map(({ text }) => text),
      stream[0]?.stream === "worker",
    );
    for (const [at, entry] of stream.entries()) texts.set(entry, pieces[at]);
  }
  return page.map((entry) => {
    const text = texts.get(entry) ?? "";
    // An executor has masked its own secrets already, before its log was cut to size.
    return text !== entry.text || text.includes(MASKED) ? { ...entry, text, masked: true } : entry;
  });
}
