// Fields as plain text, in which they pass from one thread to another.
import { type Json, parseJson, stringifyJson } from "../../expressions/json.ts";
import type { Sliced } from "../../expressions/slices.ts";
import { type Entry, Field } from "./field.ts";
import type { Source } from "./source.ts";

const ROWS_PER_PAGE = 2000;

/** A list's or map's parts are the numbers of earlier rows. A map has a key and a value in turn. */
type Row =
  | [form: "scalar", offset: number, text: string, value?: Json]
  | [form: "list" | "map", offset: number, parts: number[]];

/** A field that aliases share is packed once. */
export function packFields(root: Field): string[] {
  const [rows, numbers] = [[] as Row[], new Map<Field, number>()];
  function rowOf(field: Field): Row {
    const { form, offset, text, items, entries } = field;
    if (form === "scalar") return field.value === text ? [form, offset, text] : [form, offset, text, field.value];
    const parts = form === "list" ? items : [...entries.values()].flatMap((entry) => [entry.key, entry.value]);
    return [form, offset, parts.map(numberOf)];
  }
  function numberOf(field: Field): number {
    const number = numbers.get(field) ?? rows.push(rowOf(field)) - 1;
    numbers.set(field, number);
    return number;
  }
  numberOf(root);
  const pages: string[] = [];
  for (let at = 0; at < rows.length; at += ROWS_PER_PAGE) pages.push(stringifyJson(rows.slice(at, at + ROWS_PER_PAGE)));
  return pages;
}

export function* unpackFields(pages: string[], source: Source): Sliced<Field> {
  const fields: Field[] = [];
  const numbered = (number = 0): Field => fields[number] as Field;
  for (const page of pages) {
    for (const row of parseJson(page) as Row[]) {
      if (row[0] === "scalar") {
        const [form, offset, text, value = text] = row;
        fields.push(new Field(source, offset, { form, text, value }));
      } else if (row[0] === "list")
        fields.push(new Field(source, row[1], { form: "list", items: row[2].map(numbered) }));
      else {
        const [parts, entries] = [row[2], new Map<string, Entry>()];
        for (let at = 0; at < parts.length; at += 2) {
          const key = numbered(parts[at]);
          if (entries.set(key.text, { key, value: numbered(parts[at + 1]) }).size % ROWS_PER_PAGE === 0) yield;
        }
        fields.push(new Field(source, row[1], { form: "map", entries }));
      }
    }
    yield;
  }
  return numbered(fields.length - 1);
}
