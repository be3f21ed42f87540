// The TypeScript types of a flow's values. What its text does not settle is `unknown`.
import { asNumber, type Json } from "../../expressions/json.ts";
import { compileTemplate } from "../../expressions/template.ts";
import type { Field } from "../read/field.ts";
import type { Input } from "../values/declarations.ts";

type Inputs = Record<string, Input>;
export type Member = { name: string; type: string; isOptional?: boolean; description?: string };

/** By an input's type, what a program may give, and what it reads back. */
const INPUT_TYPES: Record<Input["type"], { given: string; read: string }> = {
  string: { given: "string", read: "string" },
  number: { given: "number | bigint", read: "number" },
  integer: { given: "number | bigint", read: "number" },
  boolean: { given: "boolean", read: "boolean" },
  object: { given: "object", read: "Record<string, unknown>" },
  array: { given: "readonly unknown[]", read: "unknown[]" },
  any: { given: "unknown", read: "unknown" },
};
const ONE_INPUT = /^inputs(?:\.([\w$]+)|\["([^"\\]*)"\]|\['([^'\\]*)'\])$/;
/** Baton makes these itself. An `each` may give its item the name `task` or `settings`, so those are not here. */
const OWN_TEXT = /^(run\.id|secrets\.\w+)$/;

function quoted(text: string): string {
  const byCode = (sign: string): string => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\p{Cc}\u2028\u2029]/gu, byCode);
}

export function indented(text: string): string {
  return text.replace(/^/gm, "  ");
}

export function objectType(members: Member[]): string {
  if (members.length === 0) return "{}";
  const lines = members.map(({ name, type, isOptional, description }) => {
    // In a comment, an @ begins a tag or an order to the compiler.
    const about = description
      ?.trim()
      .replace(/[\s\p{Cc}]+/gu, " ")
      .replaceAll("*/", "*\\/")
      .replaceAll("@", "\\@");
    const key = /^[A-Za-z_$][\w$]*$/.test(name) ? name : quoted(name);
    return `${about ? `/** ${about} */\n` : ""}${key}${isOptional ? "?" : ""}: ${type};`;
  });
  return `{\n${indented(lines.join("\n"))}\n}`;
}

function union(types: string[]): string {
  return types.includes("unknown") ? "unknown" : [...new Set(types)].join(" | ");
}

export function inputType({ type, choices, default: usual }: Input, use: "given" | "read"): string {
  const literals = choices?.map(literalOf);
  const types = literals?.every((each) => each !== undefined) ? literals : [INPUT_TYPES[type][use]];
  return union(usual === null ? [...types, "null"] : types);
}

function literalOf(value: Json): string | undefined {
  if (typeof value === "string") return quoted(value);
  if (value === null || typeof value === "boolean") return String(value);
  const number = asNumber(value);
  return number !== undefined && Math.abs(number) <= Number.MAX_SAFE_INTEGER ? String(number) : undefined;
}

/** For a map, or one expression that gives an object. */
export function objectTypeOf(field: Field | undefined, inputs: Inputs): string {
  const type = field ? typeOf(field, inputs) : objectType([]);
  return type.startsWith("{") ? type : INPUT_TYPES.object.read;
}

function typeOf(field: Field, inputs: Inputs): string {
  if (field.form === "map")
    return objectType(field.pairs().map(([name, part]) => ({ name, type: typeOf(part, inputs) })));
  if (field.form === "list") return `Array<${union(field.items.map((item) => typeOf(item, inputs))) || "never"}>`;
  const { value } = field;
  if (!field.hasTemplate) {
    if (typeof value === "object" && value !== null) return /[.eE]/.test(String(value)) ? "number" : "number | bigint";
    return value === null ? "null" : typeof value;
  }
  const [part, second] = compileTemplate(field.text).parts;
  if (second !== undefined || typeof part !== "object") return "string";
  const source = part.expression.source.trim();
  if (source === "inputs")
    return objectType(Object.entries(inputs).map(([name, each]) => ({ ...each, name, type: inputType(each, "read") })));
  const input = inputNamedBy(source, inputs);
  return input ? inputType(input, "read") : OWN_TEXT.test(source) ? "string" : "unknown";
}

function inputNamedBy(source: string, inputs: Inputs): Input | undefined {
  const name = ONE_INPUT.exec(source.trim())?.slice(1).find(Boolean);
  return name !== undefined && Object.hasOwn(inputs, name) ? inputs[name] : undefined;
}

/** The names that a text with expressions can give, as in `mail-${string}`. */
export function nameType(field: Field, inputs: Inputs): string {
  if (!field.hasTemplate) return quoted(field.text);
  const parts = compileTemplate(field.text).parts.map((part) => {
    if (typeof part === "string") return quoted(part).slice(1, -1).replace(/[`$]/g, "\\$&");
    const input = inputNamedBy(part.expression.source, inputs);
    return `\${${input?.type === "string" ? inputType(input, "read") : "string"}}`;
  });
  return `\`${parts.join("")}\``;
}
