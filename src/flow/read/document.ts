import { isAlias, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { type Json, numberFromText } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { spend } from "./effort.ts";
import { type Entry, Field } from "./field.ts";
import { type Source, unlessGivenUp } from "./source.ts";
import { parseYaml, TAG_ADVICE } from "./syntax.ts";

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
/** About what JSON spends on quotes and commas around a value. */
const BYTES_PER_VALUE = 3;
const BYTES_PER_SYMBOL = 20;
const WRITTEN_OUT = "The flow, with any aliases written out,";

/** The flow's fields, or undefined once it has been reported why there are none. */
export function readDocument(source: Source, limits: Limits): Field | undefined {
  const root = parseYaml(source, limits);
  return root && unlessGivenUp(() => new Reader(source, limits).read(root, 1));
}

/** An alias shares its anchor's field, but counts toward the limits as if it were written out. */
class Reader {
  private readonly anchors = new Map<string, { field: Field; bytes: number; values: number; height: number }>();
  private bytes = 0;
  private values = 0;
  private deepest = 0;

  constructor(
    private readonly source: Source,
    private readonly limits: Limits,
  ) {}

  read(node: ParsedNode, depth: number): Field {
    const [offset] = node.range;
    if (isAlias(node)) return this.follow(node.source, offset, depth);
    if (node.tag === "!") this.source.report(offset, "yaml.syntax", TAG_ADVICE);
    const { bytes, values, deepest } = this;
    this.values++;
    this.deepest = 0;
    this.count(offset, BYTES_PER_VALUE + (isScalar(node) ? node.source.length : 0), depth - Number(isScalar(node)));
    let field: Field;
    if (isScalar(node)) field = this.scalar(offset, scalarValue(node), node.source);
    else if (isSeq(node)) {
      const items = node.items.map((item) => this.read(item, depth + 1));
      field = new Field(this.source, offset, { form: "list", items });
    } else field = new Field(this.source, offset, { form: "map", entries: this.entries(node, depth + 1) });
    if (node.anchor)
      this.anchors.set(node.anchor, {
        field,
        bytes: this.bytes - bytes,
        values: this.values - values,
        height: this.deepest - depth,
      });
    this.deepest = Math.max(this.deepest, deepest);
    return field;
  }

  private scalar(offset: number, value: Json, text: string): Field {
    return new Field(this.source, offset, { form: "scalar", value, text });
  }

  private follow(name: string, offset: number, depth: number): Field {
    const anchor = this.anchors.get(name);
    if (!anchor)
      this.source.giveUp(offset, "yaml.alias", `No anchor &${name} ends before this alias. If it is text, quote it.`);
    this.count(offset, anchor.bytes, depth + anchor.height);
    spend(anchor.bytes / BYTES_PER_SYMBOL);
    this.values += anchor.values;
    if (!this.source.mayParse(anchor.values, offset, this.limits, WRITTEN_OUT)) this.source.giveUp();
    return anchor.field;
  }

  private entries(map: YAMLMap.Parsed, depth: number): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    const merged: Field[] = [];
    for (const pair of map.items) {
      const key = this.read(pair.key, depth);
      const value = pair.value ? this.read(pair.value, depth) : this.scalar(key.offset, null, "");
      const earlier = entries.get(key.text)?.key;
      if (key.form !== "scalar") key.report("yaml.key", "A key must be text. An expression is written ${{ ... }}.");
      else if (this.source.text.startsWith("<<", key.offset) && key.text === "<<") merged.push(value);
      else if (earlier) {
        const { line } = this.source.locate(earlier.offset);
        key.report(
          "key.duplicate",
          `${JSON.stringify(key.text)} is already set on line ${line}. Rename or remove one.`,
        );
      } else entries.set(key.text, { key, value });
    }
    for (const other of merged.flatMap((field) => (field.form === "list" ? field.items : field))) {
      if (other.form !== "map") other.report("yaml.merge", 'Only a map can be merged with "<<".');
      for (const [name, entry] of other.entries) if (!entries.has(name)) entries.set(name, entry);
    }
    return entries;
  }

  private count(offset: number, bytes: number, depth: number): void {
    this.bytes += bytes;
    this.deepest = Math.max(this.deepest, depth);
    if (this.bytes <= this.limits.payloadBytes && depth <= this.limits.jsonDepth) return;
    const limit = depth > this.limits.jsonDepth ? "jsonDepth" : "payloadBytes";
    this.source.giveUp(offset, "limit", `${overLimit(WRITTEN_OUT, limit, this.limits)}.`);
  }
}

function scalarValue({ value, source }: Scalar.Parsed): Json {
  if (typeof value === "bigint") return numberFromText(String(value));
  if (typeof value !== "number") return value as string | boolean | null;
  if (JSON_NUMBER.test(source)) return numberFromText(source);
  // JSON has no `.inf` or `.nan`, so they stay words.
  return Number.isFinite(value) ? value : source;
}
