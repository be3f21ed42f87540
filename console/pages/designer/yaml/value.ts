/** A number as it is written, so that `007`, `1.10` and 64-bit integers come back the same. */
export class Numeral {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Value = string | boolean | null | Numeral | Value[] | Map<string, Value>;
export type Path = readonly (string | number)[];

export function valueAt(value: Value | undefined, path: Path): Value | undefined {
  let at = value;
  for (const step of path)
    at = at instanceof Map ? at.get(String(step)) : Array.isArray(at) ? at[step as number] : undefined;
  return at;
}

export function entriesOf(value: Value | undefined): [string, Value][] {
  return value instanceof Map ? [...value] : [];
}

export function itemsOf(value: Value | undefined): Value[] {
  return Array.isArray(value) ? value : [];
}

/** Empty for what is not a scalar. */
export function textOf(value: Value | undefined): string {
  if (value instanceof Numeral) return value.text;
  return typeof value === "string" || typeof value === "boolean" ? String(value) : "";
}

export function asJson(value: Value | undefined): string {
  if (value instanceof Map)
    return `{${[...value].map(([key, item]) => `${JSON.stringify(key)}: ${asJson(item)}`).join(", ")}}`;
  if (Array.isArray(value)) return `[${value.map(asJson).join(", ")}]`;
  return value instanceof Numeral ? value.text : (JSON.stringify(value) ?? "");
}

/** A copy with one place changed, or with `undefined` removed. Maps that are missing on the way are made. */
export function withValue(
  value: Value | undefined,
  [step, ...rest]: Path,
  given: Value | undefined,
): Value | undefined {
  if (step === undefined) return given;
  const inner = withValue(valueAt(value, [step]), rest, given);
  if (typeof step === "number") return itemsOf(value).toSpliced(step, 1, ...(inner === undefined ? [] : [inner]));
  const copy = new Map(entriesOf(value));
  if (inner === undefined) copy.delete(step);
  else copy.set(step, inner);
  return copy;
}

export function startsWith(path: Path, start: Path): boolean {
  return start.every((step, at) => path[at] === step);
}
