import type { StepView } from "../engine/kind.ts";
import { compileBody } from "../expressions/expression.ts";
import { isObject, type Json, type JsonObject } from "../expressions/json.ts";
import { evaluate } from "../expressions/sandbox.ts";

const JAVA_METHODS = /\.\s*(get|size|isEmpty|contains|containsKey|put|add)\s*\(/;

// Conductor hands scripts Java's maps and lists, and definitions call their methods. It is one line, so that
// errors keep their line numbers. `get` cannot go on Object.prototype, where property descriptors would inherit it.
const JAVA_PRELUDE = `void function () {
  const add = (target, methods) => {
    for (const name in methods) Object.defineProperty(target, name, { value: methods[name], writable: true });
    return target;
  };
  add(Array.prototype, {
    get(index) { return this[index]; }, size() { return this.length; }, isEmpty() { return this.length === 0; },
    contains(item) { return this.includes(item); }, add(item) { this.push(item); return true; },
  });
  const map = add({}, {
    get(key) { return Object.hasOwn(this, key) ? this[key] : null; }, size() { return Object.keys(this).length; },
    isEmpty() { return Object.keys(this).length === 0; }, containsKey(key) { return Object.hasOwn(this, key); },
    put(key, value) { const before = this[key] ?? null; this[key] = value; return before; },
  });
  const walk = (value) => {
    if (value === null || typeof value !== "object") return;
    if (!Array.isArray(value)) Object.setPrototypeOf(value, map);
    Object.values(value).forEach(walk);
  };
  walk($);
}();`.replace(/\s+/g, " ");

export function isJavaScript(evaluatorType: Json | undefined): boolean {
  return evaluatorType === "javascript" || evaluatorType === "graaljs";
}

/** What the sandbox runs for one of Conductor's scripts. */
export function scriptRequest(source: string, $: Json): { code: string; globals: JsonObject; undefinedAsNull: true } {
  return { code: JAVA_METHODS.test(source) ? JAVA_PRELUDE + source : source, globals: { $ }, undefinedAsNull: true };
}

/** Runs a condition inside the step. Throws a ScriptError. */
export function evaluateInStep(source: string, $: JsonObject, step: StepView): Json {
  return (
    evaluate({ ...scriptRequest(source, $), nowMs: step.nowMs, seed: step.seed(), meter: step }, step.limits) ?? null
  );
}

/** Gives a member of `$`. With `inner`, the script reads only that member of it. */
export type Members = (key: string, inner?: string) => Json | undefined;

/** Builds only as much of `$` as a script can reach, so that a loop's condition costs the same in every round. */
export function narrowing(source: string): (names: () => string[], read: Members) => JsonObject {
  const paths = pathsRead(source);
  return (names, read) => {
    const wanted = paths?.every((path) => path.length > 0) ? paths : names().map((name) => [name]);
    const $ = new Map<string, Json>();
    // Whole members come last, and replace the parts.
    for (const [key = "", inner] of wanted.toSorted((a, b) => b.length - a.length)) {
      const [before, value] = [$.get(key), read(key, inner)];
      if (value !== undefined) $.set(key, isObject(before) && isObject(value) ? { ...before, ...value } : value);
    }
    return Object.fromEntries($);
  };
}

function pathsRead(source: string): string[][] | undefined {
  try {
    const { references } = compileBody(source);
    const isOpaque = /\b(eval|Function|this|globalThis)\b/.test(source);
    return isOpaque ? undefined : references.filter(({ path }) => path[0] === "$").map(({ path }) => path.slice(1));
  } catch {
    // The sandbox may run what this parser cannot read, and otherwise reports the mistake.
    return undefined;
  }
}
