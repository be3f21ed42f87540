import type { AnyNode } from "acorn";
import { asNumber, type Json } from "./json.ts";
import { staticKey } from "./references.ts";
import { ScriptError } from "./sandbox.ts";

/** Reads a global, or with `key` one own member of it. What is not there is `undefined`. */
export type Lookup = (root: string, key?: string) => Json | undefined;

/** An expression such as `tasks.a.output?.items[0]`, which needs no sandbox. */
export interface Path {
  root: string;
  steps: { key: string; optional: boolean }[];
}

export function plainPath(expression: AnyNode): Path | undefined {
  const steps: Path["steps"] = [];
  let node: AnyNode = expression.type === "ChainExpression" ? expression.expression : expression;
  for (; node.type === "MemberExpression"; node = node.object) {
    const key = staticKey(node);
    if (key === undefined) return undefined;
    steps.push({ key, optional: node.optional });
  }
  return node.type === "Identifier" ? { root: node.name, steps: steps.reverse() } : undefined;
}

/** Gives what the sandbox would, its errors included. */
export function readPath({ root, steps }: Path, lookup: Lookup): Json | undefined {
  const first = steps[0] && lookup(root, steps[0].key);
  let value = first === undefined ? lookup(root) : first;
  if (value === undefined) throw new ScriptError(`ReferenceError: '${root}' is not defined`);
  for (const { key, optional } of steps.slice(first === undefined ? 0 : 1)) {
    if (value === undefined || value === null) {
      if (optional) return undefined;
      throw new ScriptError(`TypeError: cannot read property '${key}' of ${value}`);
    }
    const holder: Record<string, Json> = Object(asNumber(value) ?? value);
    if (key in holder && !Object.hasOwn(holder, key)) throw new ScriptError("The result is not JSON: it is a function");
    value = holder[key];
  }
  return value;
}
