import pg from "pg";
import { type Json, numberFromText, parseJson, stringifyJson } from "../../expressions/json.ts";
import { plainValue } from "./rows.ts";
import { parameterOf } from "./session.ts";

type Reader = (text: string) => Json;
type Nested = string | null | Nested[];

const asText: Reader = (text) => text;
const asFloat: Reader = (text) => plainValue(Number(text));
const asTime: Reader = (text) => text.replace(" ", "T").replace(/\+00$/, "Z");
/** Each type's id, that of its arrays, and how its text is read. All other types stay text. */
const TYPES: [id: number, arrayId: number, read: Reader][] = [
  [16, 1000, (text) => text === "t"],
  [17, 1001, (text) => Buffer.from(text.slice(2), "hex").toString("base64")],
  [20, 1016, numberFromText],
  [21, 1005, Number],
  [23, 1007, Number],
  [25, 1009, asText],
  [114, 199, parseJson],
  [700, 1021, asFloat],
  [701, 1022, asFloat],
  [1043, 1015, asText],
  [1082, 1182, asText],
  [1114, 1115, asTime],
  [1184, 1185, asTime],
  [1700, 1231, asText],
  [2950, 2951, asText],
  [3802, 3807, parseJson],
];
const splitArray: (text: string) => Nested = pg.types.getTypeParser(1009 as number);
const READERS = new Map(
  TYPES.flatMap(([id, arrayId, read]): [number, Reader][] => {
    const each = (item: Nested): Json => (typeof item === "string" ? read(item) : (item?.map(each) ?? null));
    return [
      [id, read],
      [arrayId, (text) => each(splitArray(text))],
    ];
  }),
);

export function readValue(text: string | null, typeId: number): Json {
  return text === null ? null : (READERS.get(typeId) ?? asText)(text);
}

/** What a parameter's type needs of a list. */
export interface ArrayType {
  delimiter: string;
  holdsJson: boolean;
}

/** A list is an array where the statement takes one, and JSON anywhere else. */
export function writeValue(value: Json, array: ArrayType | undefined): string | null {
  if (!Array.isArray(value) || !array) return parameterOf(value)?.toString() ?? null;
  const items = value.map((item) => {
    if (item === null) return "NULL";
    if (Array.isArray(item) && !array.holdsJson) return writeValue(item, array);
    const text = array.holdsJson ? stringifyJson(item) : String(parameterOf(item));
    return `"${text.replace(/["\\]/g, "\\$&")}"`;
  });
  return `{${items.join(array.delimiter)}}`;
}
