// Strings with `${...}` in them.
import { type Json, member, tryParseJson } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { writeJavaText } from "./java-text.ts";
import { parsePath } from "./parse.ts";
import { Resolution } from "./resolution.ts";
import { MAX_NESTING, TOO_DEEP } from "./scanner.ts";
import { compilePath } from "./select.ts";

export type Resolve = (resolution: Resolution) => Json;

/** `isMatchList`: the value is a list of a path's matches, which prints differently from a list in the data. */
type Lookup = { resolve: Resolve; isMatchList: boolean };

/** Text, or an expression: `written` with its braces, and the parts between them. */
type Part = string | { written: string; inner: Part[] };

const TASK_ID = "CPEWF_TASK_ID";
const ENV_PREFIX = "workflow.env.";

/** Names that are no path. Conductor fills the last two from its environment, and leaves them as written when unset. */
export function isBuiltInName(name: string): boolean {
  return [TASK_ID, "NETFLIX_ENV", "NETFLIX_STACK"].includes(name);
}

/** Gives a string where there is nothing to resolve. A lone expression keeps its value's type. */
export function compileTemplate(text: string): Resolve | string {
  if (!text.includes("${")) return text;
  try {
    return compileText(text);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    // Only a run that needs the value fails, since the definition may be a stored one.
    return () => {
      throw error;
    };
  }
}

function compileText(text: string): Resolve | string {
  const parts = split(text, closingBraces(text), 0, text.length, 0);
  const [first = ""] = parts;
  if (parts.length > 1) return compileSplice(parts);
  if (typeof first === "string") return first;
  const lookupFor = compileExpression(first.written, first.inner);
  return (resolution) => lookupFor(resolution).resolve(resolution);
}

/** Where each `{` is closed, found in one pass so that unclosed ones cost nothing more. */
function closingBraces(text: string): Int32Array {
  const closing = new Int32Array(text.length);
  const open: number[] = [];
  for (let index = 0; index < text.length; index++) {
    if (text[index] === "{") open.push(index);
    else if (text[index] === "}" && open.length > 0) closing[open.pop() ?? 0] = index;
  }
  return closing;
}

function split(text: string, closing: Int32Array, start: number, end: number, depth: number): Part[] {
  const parts: Part[] = [];
  let literalStart = start;
  const addLiteral = (literalEnd: number): void => {
    if (literalEnd > literalStart) parts.push(text.slice(literalStart, literalEnd).replaceAll("$${", () => "${"));
  };
  for (let index = start; index < end; index++) {
    if (!text.startsWith("${", index) || text[index - 1] === "$") continue;
    const close = closing[index + 1];
    // As on Conductor, all that follows an unclosed `${` is text.
    if (!close) break;
    if (depth > MAX_NESTING) throw new RangeError(TOO_DEEP);
    addLiteral(index);
    parts.push({ written: text.slice(index, close + 1), inner: split(text, closing, index + 2, close, depth + 1) });
    index = close;
    literalStart = close + 1;
  }
  addLiteral(end);
  return parts;
}

function compileSplice(parts: Part[]): (resolution: Resolution) => string {
  const pieces = parts.map((part) => (typeof part === "string" ? part : compileExpression(part.written, part.inner)));
  return (resolution) => {
    const { limits } = resolution.roots;
    let text = "";
    const write = (piece: string): void => {
      resolution.splicedBytes += Buffer.byteLength(piece);
      if (resolution.splicedBytes > limits.payloadBytes) {
        throw new RangeError(overLimit("The text built from ${...}", "payloadBytes", limits));
      }
      text += piece;
    };
    for (const piece of pieces) {
      if (typeof piece === "string") write(piece);
      else {
        const { resolve, isMatchList } = piece(resolution);
        writeJavaText(resolve(resolution), isMatchList, write, resolution.roots.knownOrder);
      }
    }
    return text;
  };
}

/** A path with an expression inside it can be parsed only once that one has its value. */
function compileExpression(written: string, inner: Part[]): (resolution: Resolution) => Lookup {
  if (inner.every((part) => typeof part === "string")) {
    const lookup = compileLookup(written, inner.join(""));
    return () => lookup;
  }
  const splice = compileSplice(inner);
  return (resolution) => compileLookup(written, splice(resolution));
}

function compileLookup(written: string, text: string): Lookup {
  const single = (resolve: Resolve): Lookup => ({ resolve, isMatchList: false });
  if (!text.trim()) return single(() => "");
  if (text === TASK_ID) return single(({ roots }) => roots.taskId ?? written);
  // Secrets are filled in at dispatch, so that no run stores one.
  if (isBuiltInName(text) || text.startsWith("workflow.secrets.")) return single(() => written);
  if (text.startsWith(ENV_PREFIX) && text.includes(".", ENV_PREFIX.length)) return single(compileInsideVariable(text));
  const path = parsePath(text);
  if (!path) return single(() => null);
  return { resolve: compilePath(path), isMatchList: path.isList };
}

/** `workflow.env.NAME.path` reads the variable's text as JSON. */
function compileInsideVariable(text: string): Resolve {
  const dot = text.indexOf(".", ENV_PREFIX.length);
  return ({ roots }) => {
    const variable = member(roots.get("workflow", "env"), text.slice(ENV_PREFIX.length, dot));
    return typeof variable === "string" ? readInside(variable, text.slice(dot), roots.limits) : null;
  };
}

/** Reads a text as JSON, and follows steps such as `.a[0]` in it. */
export function readInside(text: string, steps: string, limits: Limits): Json {
  const [path, value] = [parsePath(`value${steps}`), tryParseJson(text) ?? null];
  const get = (_: string, key?: string): Json | undefined => (key === undefined ? value : member(value, key));
  return path ? compilePath(path)(new Resolution({ taskId: undefined, get, names: () => [], limits })) : null;
}
