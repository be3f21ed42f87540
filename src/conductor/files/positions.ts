import { type AnyNode, parseExpressionAt } from "acorn";
import { countSymbols } from "../../expressions/limits.ts";

/** A tree of more would take hundreds of megabytes, only to give a mistake its line. */
const MAX_SYMBOLS = 2_000_000;

function syntaxErrorIn(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

/** Where a text that is not JSON goes wrong, and how. */
export function syntaxMistake(text: string): { offset: number; message: string } {
  const message = syntaxErrorIn(text) ?? "";
  const [, reason, position] = /^(.*?)(?: in JSON)? at position (\d+)/.exec(message) ?? [];
  if (reason) return { offset: Number(position), message: reason };
  if (!message.startsWith("Unexpected token")) return { offset: text.trimEnd().length, message };
  // This one message has no position. The shortest beginning of the text that has the mistake ends with it.
  let [low, high] = [0, text.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (syntaxErrorIn(text.slice(0, middle + 1))?.startsWith("Unexpected token")) high = middle;
    else low = middle + 1;
  }
  return { offset: low, message: `Unexpected ${JSON.stringify(text.charAt(low))}` };
}

/** Finds the value at a path such as `[0].tasks[2].name` in JSON text, or else the nearest that holds it. */
export function locator(text: string): (path: string) => number {
  if (countSymbols(text) > MAX_SYMBOLS) return () => 0;
  try {
    const root = parseExpressionAt(text, 0, { ecmaVersion: "latest" });
    return (path) => offsetOf(root, path);
  } catch {
    // JSON may nest deeper than the parser can follow.
    return () => 0;
  }
}

function offsetOf(node: AnyNode, path: string): number {
  if (node.type === "ArrayExpression") {
    const [step = "", index] = /^\[(\d+)\]/.exec(path) ?? [];
    const item = node.elements[Number(index)];
    if (item) return offsetOf(item, path.slice(step.length));
  }
  // A key may itself have dots and brackets, so the path is matched against the keys instead of being split.
  for (const property of node.type === "ObjectExpression" ? node.properties : []) {
    if (property.type !== "Property" || property.key.type !== "Literal") continue;
    const step = `.${property.key.value}`;
    const rest = path.slice(step.length);
    if (path.startsWith(step) && /^($|[.[])/.test(rest)) return offsetOf(property.value, rest);
  }
  return node.start;
}
