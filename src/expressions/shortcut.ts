import type { AnyNode } from "acorn";
import { type Lookup, plainPath, readPath } from "./path.ts";
import { ScriptError } from "./sandbox.ts";

type Primitive = string | number | boolean | null | undefined;
type Part = (lookup: Lookup) => Primitive;

const MAX_DEPTH = 32;
/** Thrown where only the sandbox knows the answer. */
const UNSURE = new ScriptError("unsure");

const BINARY: Record<string, (a: Primitive, b: Primitive) => Primitive> = {
  "===": (a, b) => a === b,
  "!==": (a, b) => a !== b,
  "<": (a, b) => numeric(a) < numeric(b),
  "<=": (a, b) => numeric(a) <= numeric(b),
  ">": (a, b) => numeric(a) > numeric(b),
  ">=": (a, b) => numeric(a) >= numeric(b),
  "+": (a, b) => numeric(a) + numeric(b),
  "-": (a, b) => numeric(a) - numeric(b),
};

/**
 * Works out the comparisons and counters that polling loops are made of, such as `a.b === "x"` and `vars.n + 1`, without
 * the cost of entering the sandbox. The function gives undefined whenever the sandbox must be asked after all.
 */
export function compileShortcut(
  tree: AnyNode,
  roots: ReadonlySet<string>,
): ((lookup: Lookup) => boolean | number | undefined) | undefined {
  const whole = compilePart(tree, roots, 0);
  if (!whole) return undefined;
  return (lookup) => {
    try {
      const value = whole(lookup);
      // Adding zero turns -0 into 0, as JSON does.
      if (typeof value === "number") return Number.isSafeInteger(value) ? value + 0 : undefined;
      return typeof value === "boolean" ? value : undefined;
    } catch (error) {
      if (error instanceof ScriptError) return undefined;
      throw error;
    }
  };
}

function compilePart(node: AnyNode, roots: ReadonlySet<string>, depth: number): Part | undefined {
  if (depth > MAX_DEPTH) return undefined;
  const inner = (child: AnyNode): Part | undefined => compilePart(child, roots, depth + 1);
  const path = plainPath(node);
  if (path) return roots.has(path.root) ? (lookup) => primitive(readPath(path, lookup)) : undefined;
  if (node.type === "ParenthesizedExpression") return inner(node.expression);
  if (node.type === "Literal") return node.regex || node.bigint ? undefined : () => primitive(node.value);
  if (node.type === "UnaryExpression" && node.operator === "!") {
    const operand = inner(node.argument);
    return operand && ((lookup) => !operand(lookup));
  }
  if (node.type !== "BinaryExpression" && node.type !== "LogicalExpression") return undefined;
  const [left, right, apply] = [inner(node.left), inner(node.right), BINARY[node.operator]];
  if (!left || !right) return undefined;
  if (node.operator === "&&") return (lookup) => left(lookup) && right(lookup);
  if (node.operator === "||") return (lookup) => left(lookup) || right(lookup);
  return apply && ((lookup) => apply(left(lookup), right(lookup)));
}

function primitive(value: unknown): Primitive {
  if (typeof value === "object" && value !== null) throw UNSURE;
  return value as Primitive;
}

function numeric(value: Primitive): number {
  if (typeof value !== "number") throw UNSURE;
  return value;
}
