import type { AnyNode, Identifier, MemberExpression, Node, Pattern } from "acorn";
import { ancestor } from "acorn-walk";

/** One use of a global: `tasks.a.output[i]` has the path `tasks`, `a`, `output`. A called method is not part of it. */
export interface Reference {
  path: string[];
  offset: number;
}

const BUILTINS = new Set(
  `AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView Date Error EvalError
  FinalizationRegistry Float16Array Float32Array Float64Array Function Infinity Int16Array Int32Array Int8Array
  InternalError Iterator JSON Map Math NaN Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set
  SharedArrayBuffer String Symbol SyntaxError TypeError URIError Uint16Array Uint32Array Uint8Array Uint8ClampedArray
  WeakMap WeakRef WeakSet decodeURI decodeURIComponent encodeURI encodeURIComponent escape eval globalThis isFinite
  isNaN parseFloat parseInt undefined unescape`.split(/\s+/),
);
const HOLDS_VAR = /^(Program|StaticBlock|FunctionDeclaration|FunctionExpression|ArrowFunctionExpression)$/;
const HOLDS_LET = /^(Program|StaticBlock|BlockStatement|SwitchStatement|For(In|Of)?Statement)$/;

export function findReferences(root: Node): Reference[] {
  const scopeOf = bindingsIn(root);
  const references: Reference[] = [];
  const use = ({ name, start }: Identifier, _state: unknown, ancestors: Node[]): void => {
    if (BUILTINS.has(name) || scopeOf(name, ancestors)) return;
    references.push({ path: [name, ...staticMembers(ancestors as AnyNode[])], offset: start });
  };
  // The walker calls a name that is assigned to a VariablePattern, which its types leave out.
  const visitors = { Identifier: use, VariablePattern: use };
  ancestor(root, visitors);
  return references.sort((a, b) => a.offset - b.offset);
}

/** Finds the nearest of a node's ancestors that declares a name. */
export function bindingsIn(root: Node): (name: string, ancestors: Node[]) => Node | undefined {
  const scopes = declarations(root);
  return (name, ancestors) => ancestors.findLast((scope) => scopes.get(scope)?.has(name));
}

/** The key of `a.b`, `a["b"]` or `a[0]`. */
export function staticKey({ computed, property }: MemberExpression): string | undefined {
  if (!computed) return property.type === "Identifier" ? property.name : undefined;
  const value = property.type === "Literal" ? property.value : undefined;
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

function staticMembers(ancestors: AnyNode[]): string[] {
  const keys: string[] = [];
  for (let index = ancestors.length - 1; ; index--) {
    const [child, parent] = [ancestors[index], ancestors[index - 1]];
    if (parent?.type === "CallExpression" && parent.callee === child) return keys.slice(0, -1);
    const key = parent?.type === "MemberExpression" && parent.object === child ? staticKey(parent) : undefined;
    if (key === undefined) return keys;
    keys.push(key);
  }
}

function declarations(root: Node): Map<Node, Set<string>> {
  const scopes = new Map<Node, Set<string>>([[root, new Set(root.type === "Program" ? ["arguments"] : [])]]);
  const declare = (scope: Node, names: string[]): void => {
    const declared = scopes.get(scope) ?? new Set();
    for (const name of names) declared.add(name);
    scopes.set(scope, declared);
  };
  const around = (ancestors: Node[], holds: RegExp): Node =>
    ancestors.slice(0, -1).findLast((node) => holds.test(node.type)) ?? root;
  ancestor(root, {
    VariableDeclaration(node, _state, ancestors) {
      const names = node.declarations.flatMap(({ id }) => boundNames(id));
      declare(around(ancestors, node.kind === "var" ? HOLDS_VAR : HOLDS_LET), names);
    },
    Function(node, _state, ancestors) {
      declare(node, node.params.flatMap(boundNames));
      if (node.type !== "ArrowFunctionExpression") declare(node, ["arguments"]);
      declare(node.type === "FunctionDeclaration" ? around(ancestors, HOLDS_VAR) : node, boundNames(node.id));
    },
    Class(node, _state, ancestors) {
      declare(node.type === "ClassDeclaration" ? around(ancestors, HOLDS_LET) : node, boundNames(node.id));
    },
    CatchClause(node) {
      declare(node, boundNames(node.param));
    },
  });
  return scopes;
}

function boundNames(pattern: Pattern | null | undefined): string[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap((part) => boundNames(part.type === "Property" ? part.value : part));
    case "ArrayPattern":
      return pattern.elements.flatMap(boundNames);
    case "RestElement":
      return boundNames(pattern.argument);
    case "AssignmentPattern":
      return boundNames(pattern.left);
    default:
      return [];
  }
}
