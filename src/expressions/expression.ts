import type { AnyNode } from "acorn";
import { JavaScript, SYNTAX } from "./javascript.ts";
import { isObject, type Json, type JsonObject } from "./json.ts";
import type { Limits } from "./limits.ts";
import { type Lookup, plainPath, readPath } from "./path.ts";
import { findReferences, type Reference } from "./references.ts";
import { evaluate, type Meter } from "./sandbox.ts";
import { compileShortcut } from "./shortcut.ts";

export type { Lookup, Reference };

/** What `Date` and `Math.random` derive from, and who is charged. */
export interface Clock {
  nowMs: number;
  seed: number;
  meter?: Meter;
}

export interface Expression {
  readonly source: string;
  /** What goes to the sandbox. */
  readonly code: string;
  readonly needsSandbox: boolean;
  readonly references: Reference[];
  /** The globals that `code` needs, and no more of them than it can reach. */
  gather(lookup: Lookup): JsonObject;
  /** Throws a ScriptError. */
  evaluate(lookup: Lookup, clock: Clock, limits: Limits): Json | undefined;
}

export class ExpressionSyntaxError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

const SPACE_OR_COMMENT = /\s+|\/\/.*|\/\*[\s\S]*?\*\//y;

export function compileExpression(source: string): Expression {
  const { start, end, next } = findExpression(source, 0);
  if (next < source.length) throw new ExpressionSyntaxError("Unexpected text after the expression", next);
  return compile(source, `(${source.slice(0, end)})`, () => JavaScript.parseExpressionAt(source, start, SYNTAX));
}

/** Compiles the body of a function, whose value is what it returns. */
export function compileBody(source: string): Expression {
  const options = { ...SYNTAX, allowReturnOutsideFunction: true };
  return compile(source, `(function () {${source}\n})()`, () => JavaScript.parse(source, options));
}

/** Where the expression at `from` starts and ends, and where the text goes on after space and comments. */
export function findExpression(text: string, from: number): { start: number; end: number; next: number } {
  // Given an offset, acorn would count the lines before it each time.
  const { start, end } = parsing(from, () => JavaScript.parseExpressionAt(text.slice(from), 0, SYNTAX));
  let next = from + end;
  SPACE_OR_COMMENT.lastIndex = next;
  while (SPACE_OR_COMMENT.test(text)) next = SPACE_OR_COMMENT.lastIndex;
  return { start: from + start, end: from + end, next };
}

function parsing<T>(from: number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof RangeError) throw new ExpressionSyntaxError("The expression nests too deeply", from);
    const { message, pos } = error as SyntaxError & { pos: number };
    throw new ExpressionSyntaxError(message.replace(/ \(\d+:\d+\)$/, ""), from + pos);
  }
}

function compile(source: string, code: string, read: () => AnyNode): Expression {
  const tree = parsing(0, read);
  const references = parsing(0, () => findReferences(tree));
  // `Math.PI` looks like a path, but refers to nothing of ours.
  const path = references.length === 1 ? plainPath(tree) : undefined;
  const needs = neededKeys(references);
  const shortcut = compileShortcut(tree, new Set(needs.keys()));
  const gather = (lookup: Lookup): JsonObject => gatherNeeds(needs, lookup);
  return {
    source,
    code,
    needsSandbox: !path,
    references,
    gather,
    evaluate: (lookup, clock, limits) =>
      path
        ? readPath(path, lookup)
        : (shortcut?.(lookup) ?? evaluate({ code, globals: gather(lookup), ...clock }, limits)),
  };
}

/** As much of the globals as the references can reach. */
export function gather(references: Reference[], lookup: Lookup): JsonObject {
  return gatherNeeds(neededKeys(references), lookup);
}

function gatherNeeds(needs: Map<string, Set<string | undefined>>, lookup: Lookup): JsonObject {
  return collect([...needs.keys()], (root) => narrow(lookup, root, needs.get(root)));
}

/** The members used of each global. `undefined` among them stands for the whole. */
function neededKeys(references: Reference[]): Map<string, Set<string | undefined>> {
  const needs = new Map<string, Set<string | undefined>>();
  for (const { path } of references) {
    const [root = "", key] = path;
    needs.set(root, (needs.get(root) ?? new Set<string | undefined>()).add(key));
  }
  return needs;
}

function narrow(lookup: Lookup, root: string, needed: Set<string | undefined> | undefined): Json | undefined {
  if (!needed || needed.has(undefined)) return lookup(root);
  const members = collect([...needed] as string[], (key) => lookup(root, key));
  if (Object.keys(members).length === needed.size) return members;
  // A miss may mean that the global is absent or no object, as in `item.length`.
  const whole = lookup(root);
  return isObject(whole) ? members : whole;
}

function collect(keys: string[], read: (key: string) => Json | undefined): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, read(key)]).filter(([, value]) => value !== undefined));
}
