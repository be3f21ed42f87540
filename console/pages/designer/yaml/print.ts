import { readTree } from "./tree.ts";
import { Numeral, type Value, valueAt } from "./value.ts";

const INDENT = "  ";

/** Text is quoted only if YAML would otherwise read it differently. */
function scalar(text: string, isInFlow: boolean): string {
  const { value, isBroken } = readTree(isInFlow ? `k: [${text}]` : `k: ${text}`);
  const isPlain = !isBroken && !/\p{Cc}/u.test(text) && valueAt(value, isInFlow ? ["k", 0] : ["k"]) === text;
  return isPlain ? text : JSON.stringify(text);
}

export function printKey(key: string): string {
  return scalar(key, true);
}

/** On one line. `isInFlow` is whether it stands inside `{ }` or `[ ]`. */
export function printInline(value: Value, isInFlow: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => printInline(item, true)).join(", ")}]`;
  if (value instanceof Map) {
    const entries = [...value].map(([key, item]) => `${printKey(key)}: ${printInline(item, true)}`);
    return entries.length > 0 ? `{ ${entries.join(", ")} }` : "{}";
  }
  if (value instanceof Numeral) return value.text;
  return typeof value === "string" ? scalar(value, isInFlow) : String(value);
}

/** What follows the colon of a key that is indented by `indent`. */
export function printBlock(key: string, value: Value, indent: string): string {
  const inner = indent + INDENT;
  if (value instanceof Map && value.size > 0)
    return [...value].map(([name, item]) => `\n${inner}${printKey(name)}:${printBlock(name, item, inner)}`).join("");
  if (key === "edges" && Array.isArray(value) && value.length > 0)
    return value.map((item) => `\n${inner}- ${printInline(item, false)}`).join("");
  if (typeof value === "string" && value.includes("\n")) {
    const lines = value.replace(/\n$/, "").split("\n");
    return ` ${value.endsWith("\n") ? "|" : "|-"}${lines.map((line) => `\n${line && inner}${line}`).join("")}`;
  }
  return ` ${printInline(value, false)}`;
}
