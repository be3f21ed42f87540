import { ExactNumber, type Json } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import { TEMPLATE_START } from "../../expressions/template.ts";
import { characterOffsets } from "./positions.ts";
import type { Source } from "./source.ts";

export type Entry = { key: Field; value: Field };

type Content =
  | { form: "scalar"; value: Json; text: string }
  | { form: "list"; items: Field[] }
  | { form: "map"; entries: Map<string, Entry> };

const NO_ITEMS: Field[] = [];
const NO_ENTRIES = new Map<string, Entry>();

/** A value in a flow, with its place in the text. Asking for a form that it does not have gives nothing. */
export class Field {
  readonly form: Content["form"];
  /** Whether it, or a value at any depth in it, has `${{ }}`. */
  readonly hasTemplate: boolean;
  /** A scalar as it was typed, so `007` and `1.10` keep their zeros. */
  readonly text: string = "";
  readonly items: readonly Field[] = NO_ITEMS;
  readonly entries: ReadonlyMap<string, Entry> = NO_ENTRIES;
  /** Set once it is known to be the wrong thing, which makes further reports about it noise. */
  isRejected = false;
  private json: Json | undefined;
  private doubles: unknown;
  private offsets: Uint32Array | undefined;

  constructor(
    readonly source: Source,
    readonly offset: number,
    content: Content,
  ) {
    this.form = content.form;
    if (content.form === "scalar") {
      this.text = content.text;
      this.json = content.value;
      this.hasTemplate = content.text.includes(TEMPLATE_START);
    } else if (content.form === "list") {
      this.items = content.items;
      this.hasTemplate = content.items.some((item) => item.hasTemplate);
    } else {
      this.entries = content.entries;
      this.hasTemplate = false;
      for (const { value } of content.entries.values()) this.hasTemplate ||= value.hasTemplate;
    }
  }

  get value(): Json {
    if (this.json === undefined) this.json = this.fromParts((part) => part.value);
    return this.json;
  }

  /** The value with every number as a double, for schemas to check. */
  get rounded(): unknown {
    if (this.form === "scalar") return this.json instanceof ExactNumber ? Number(this.json.text) : this.json;
    this.doubles ??= this.fromParts((part) => part.rounded);
    return this.doubles;
  }

  private fromParts<T>(read: (part: Field) => T): T[] | Record<string, T> {
    if (this.form === "list") return this.items.map(read);
    return Object.fromEntries(Array.from(this.entries, ([name, { value }]) => [name, read(value)]));
  }

  get(key: string): Field | undefined {
    return this.entries.get(key)?.value;
  }

  /** A verb's main setting: the given key of a map, or else the whole. */
  main(key: string): Field {
    return this.get(key) ?? this;
  }

  pairs(): [string, Field][] {
    return [...this.entries].map(([name, { value }]) => [name, value]);
  }

  /** `index` is a position in `text`. */
  report(code: string, message: string, index?: number): void {
    if (!this.isRejected && !this.source.isSaved) this.source.report(this.offsetOf(index), code, message);
  }

  reject(code: string, message: string): void {
    this.report(code, message);
    this.isRejected = true;
  }

  reportUnknown(noun: string, word: string, known: Iterable<string>, index?: number): void {
    const fix = this.source.maySearch() ? ` ${advice(word, known)}` : "";
    this.report(`${noun}.unknown`, `Unknown ${noun} ${JSON.stringify(word)}.${fix}`, index);
  }

  /** For a word of the format itself, as opposed to a name that the author chose. */
  rejectWord(noun: string, known: Iterable<string>): void {
    this.reportUnknown(noun, this.text, known);
    this.isRejected = true;
  }

  /** An error for a running flow that says where its cause is written. */
  error(message: string, index?: number): Error {
    const { file, line, column } = this.source.locate(this.offsetOf(index));
    return new Error(`${file}:${line}:${column}: ${message}`);
  }

  private offsetOf(index: number | undefined): number {
    if (index === undefined) return this.offset;
    this.offsets ??= characterOffsets(this.source.text, this.offset, this.text);
    return this.offsets[Math.min(index, this.text.length)] ?? this.offset;
  }
}
