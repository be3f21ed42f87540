import type { Outcome } from "../engine/run.ts";
import { isObject, type Json, stringifyJson } from "../expressions/json.ts";

const MASK = "***";
/** A shorter part of a secret, or thing made from one, is too likely to turn up by chance. */
const MIN_DERIVED_LENGTH = 8;

type Span = [start: number, end: number];

/** After text of any length, as in `user:password`, and in the lines that `base64` prints. */
function base64Of(value: string): string[] {
  const forms = [0, 1, 2].map((before) => {
    const text = Buffer.from(" ".repeat(before) + value).toString("base64");
    // The characters at each end also depend on what is beside the value.
    return text.slice(before && before + 1).replace(/.=+$/, "");
  });
  return [...forms, ...(forms[0]?.match(/.{1,76}/g) ?? [])];
}

/** A value as commands and requests commonly print it. */
function formsOf(value: string): string[] {
  const encoded = new URLSearchParams({ "": value }).toString().slice(1);
  // A line may be shown apart from the rest, as a worker's log has it. One that is only punctuation gives nothing away.
  const lines = value
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => /[\p{L}\p{N}]/u.test(line) || line.length >= MIN_DERIVED_LENGTH);
  const parts = [URL.canParse(value) ? new URL(value).password : "", ...base64Of(value)];
  // Through a buffer, since a lone surrogate cannot be encoded.
  const whole = [
    value.trim(),
    JSON.stringify(value).slice(1, -1),
    encoded,
    encodeURIComponent(Buffer.from(value).toString()),
  ];
  return [value, ...whole.filter(Boolean), ...lines, ...parts.filter(({ length }) => length >= MIN_DERIVED_LENGTH)];
}

/** Hides secrets in text and in JSON. */
export class Mask {
  /** What it was made from, to make the same one elsewhere. */
  readonly values: string[];
  private readonly forms: string[];

  /** `derived` are what expressions made of the secrets. */
  constructor(secrets: string[] = [], derived: string[] = []) {
    const isNew = (text: string): boolean =>
      text.length >= MIN_DERIVED_LENGTH && !secrets.some((secret) => text.includes(secret));
    this.values = [...new Set([...secrets.filter(Boolean), ...derived.filter(isNew)])];
    this.forms = [...new Set(this.values.flatMap(formsOf))];
  }

  text(text: string): string {
    return this.forms.length === 0 ? text : render(text, this.spansIn(text, []), 0, text.length);
  }

  json<T extends Json | undefined>(value: T): T {
    return this.forms.length === 0 || value === undefined ? value : (this.walk(value) as T);
  }

  outcome(outcome: Outcome): Outcome {
    return this.forms.length === 0
      ? outcome
      : { ...outcome, output: this.json(outcome.output), error: this.json(outcome.error) };
  }

  /** For text that comes in pieces. What may be the start of a secret is held back until more comes, or nothing. */
  stream(): (piece: string | undefined) => string {
    let held = "";
    /** How much of what is held ends a secret that has been masked. */
    let hidden = 0;
    return (piece) => {
      const text = held + (piece ?? "");
      const cut = piece === undefined ? text.length : this.startOfUnfinished(text);
      const spans = this.spansIn(text, hidden > 0 ? [[0, hidden]] : []);
      const shown = render(text, spans, hidden, cut);
      const across = spans.find(([start, end]) => (start < cut || (start === 0 && hidden > 0)) && end > cut);
      [held, hidden] = [text.slice(cut), across ? across[1] - cut : 0];
      return shown;
    };
  }

  private walk(value: Json): Json {
    if (typeof value === "string") return this.text(value);
    if (Array.isArray(value)) return value.map((item) => this.walk(item));
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.text(key), this.walk(item)]));
    // A secret of digits may have been read as a number.
    return value !== null && typeof value !== "boolean" && this.forms.includes(stringifyJson(value)) ? MASK : value;
  }

  /** In order, with those that overlap made one. */
  private spansIn(text: string, known: Span[]): Span[] {
    const found = [...known];
    for (const form of this.forms)
      for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1)) found.push([at, at + form.length]);
    const spans: Span[] = [];
    for (const span of found.sort((a, b) => a[0] - b[0])) {
      const last = spans.at(-1);
      if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
      else spans.push(span);
    }
    return spans;
  }

  private startOfUnfinished(text: string): number {
    let first = text.length;
    for (const form of this.forms) {
      let at = text.indexOf(form.charAt(0), text.length - form.length + 1);
      while (at >= 0 && at < first && !form.startsWith(text.slice(at))) at = text.indexOf(form.charAt(0), at + 1);
      if (at >= 0) first = Math.min(first, at);
    }
    return first;
  }
}

/** The text up to `cut`. A span that begins before `hidden` has been shown as masked already. */
function render(text: string, spans: Span[], hidden: number, cut: number): string {
  let [shown, at] = ["", 0];
  for (const [start, end] of spans) {
    if (start >= cut) break;
    shown += text.slice(at, start) + (start < hidden ? "" : MASK);
    at = end;
  }
  return shown + text.slice(at, cut);
}

export const NO_MASK = new Mask();
