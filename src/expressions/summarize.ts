import { ExactNumber, isObject, type Json, type JsonObject, keysOf, SUMMARIES, stringifyJson } from "./json.ts";
import { bareSize, measureMember } from "./limits.ts";
import { PIECE_LENGTH, type Sliced } from "./slices.ts";

/** With fewer values, a list or map is quick to walk again, however long its strings are. */
export const SUMMARIZED_VALUES = 5000;
/** Where values are longer, a second copy of the text would cost much memory and spare little time. */
const MAX_MEAN_LENGTH = 32;

export function isWorthSummary(values: number, length: number): boolean {
  return values >= SUMMARIZED_VALUES && length <= MAX_MEAN_LENGTH * values;
}

/** Prints and measures a large list or map once, which spares all later walks. It must never be changed afterwards. */
export function* summarize(large: Json[] | JsonObject, keys: string[] = []): Sliced<void> {
  const isList = Array.isArray(large);
  const count = (isList ? large : keys).length;
  const summary = { text: "", bytes: 0, depth: 1, values: 1, keys, size: bareSize(count, isList) };
  const tally = (value: Json, depth: number): void => {
    if (!Array.isArray(value) && !isObject(value)) {
      summary.values++;
      return;
    }
    const known = SUMMARIES.get(value);
    summary.values += known?.values ?? 1;
    summary.depth = Math.max(summary.depth, depth + (known?.depth ?? 1));
    if (known) return;
    if (Array.isArray(value)) for (const item of value) tally(item, depth + 1);
    else for (const key of keysOf(value)) tally(value[key] ?? null, depth + 1);
  };
  let [parts, length] = [[isList ? "[" : "{"], 0];
  const flush = (): void => {
    const text = parts.join("");
    summary.text += text;
    summary.bytes += Buffer.byteLength(text);
    [parts, length] = [[], 0];
  };
  for (let at = 0; at < count; at++) {
    const value = (isList ? large[at] : large[keys[at] as string]) ?? null;
    tally(value, 1);
    measureMember(keys[at], value, summary.size);
    if (at > 0) parts.push(",");
    if (!isList) parts.push(JSON.stringify(keys[at]), ":");
    const known = SUMMARIES.get(value as object);
    if (known) {
      flush();
      // Joined so, the two texts share their characters.
      summary.text += known.text;
      summary.bytes += known.bytes;
      continue;
    }
    const text = typeof value === "number" || value instanceof ExactNumber ? String(value) : stringifyJson(value, 0);
    parts.push(text);
    length += text.length + 1 + (keys[at]?.length ?? 0);
    if (length < PIECE_LENGTH) continue;
    flush();
    yield;
  }
  parts.push(isList ? "]" : "}");
  flush();
  SUMMARIES.keep(large, summary);
}
