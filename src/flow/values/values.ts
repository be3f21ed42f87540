import type { Evaluate, StepContext, StepView } from "../../engine/kind.ts";
import type { Token } from "../../engine/run.ts";
import {
  type Clock,
  type Expression,
  ExpressionSyntaxError,
  gather,
  type Lookup,
  type Reference,
} from "../../expressions/expression.ts";
import { isObject, type Json, type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import { countSymbols, type Limits, payloadProblem } from "../../expressions/limits.ts";
import { ScriptError } from "../../expressions/sandbox.ts";
import { LONG } from "../../expressions/secret-forms.ts";
import { EvaluationError, TEMPLATE_START, type Template, writtenBy } from "../../expressions/template.ts";
import type { Field } from "../read/field.ts";
import type { Code } from "./code.ts";
import { itemPlace, type Scope } from "./scope.ts";
import { deferred, secretsIn, taped } from "./sealing.ts";
import { noteSeen } from "./seen.ts";

const MAX_SHOWN_LENGTH = 80;
const HTML_ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;" };

export function isTemplated(field: Field): boolean {
  return field.text.includes(TEMPLATE_START);
}

/** Code that another program runs, which cannot hold `${{ }}`. `advise` is given the first expression, if it is plain. */
export function fixedCode(field: Field, code: string, advise: (expression?: string) => string): Evaluate<string> {
  const { text } = field;
  const start = text.indexOf(TEMPLATE_START);
  if (start >= 0) field.report(code, advise(/^\$\{\{\s*([\w$.]+)\s*\}\}/.exec(text.slice(start))?.[1]), start);
  return () => text;
}

export function reportSyntax(field: Field, error: ExpressionSyntaxError): void {
  const start = error.offset - 1;
  if (field.text.startsWith(TEMPLATE_START, start) && start >= 0) {
    field.report("expression.wrapped", "This is already JavaScript. Remove the ${{ and }} around it.", start);
  } else field.report("expression.syntax", `Invalid JavaScript: ${error.message}.`, error.offset);
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (sign) => HTML_ESCAPES[sign] as string);
}

/** A value as a message shows it. */
export function show(value: Json): string {
  // Each value prints as one character or more, so those past this many cannot show.
  let left = MAX_SHOWN_LENGTH + 1;
  function start(part: Json): Json {
    if (left-- <= 0) return null;
    if (typeof part === "string") return part.slice(0, MAX_SHOWN_LENGTH + 1);
    if (Array.isArray(part)) return part.slice(0, left + 1).map(start);
    if (!isObject(part)) return part;
    const keys = Object.keys(part).slice(0, left + 1);
    return Object.fromEntries(keys.map((key) => [key, start(part[key] ?? null)]));
  }
  const text = stringifyJson(start(value));
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}...` : text;
}

/** Equal for equal values, whatever the order of their keys. `1.0` is `1`. */
export function canonical(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isObject(value)) return typeof value === "string" ? JSON.stringify(value) : String(value).replace(/\.0+$/, "");
  const pairs = Object.entries(value).map(([key, part]) => `${JSON.stringify(key)}:${canonical(part)}`);
  return `{${pairs.sort().join()}}`;
}

/** Whether both have one canonical text. It writes neither out, and stops at the first difference. */
export function isSameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((part, at) => isSameJson(part, b[at]));
  if (!isObject(a)) return !Array.isArray(b) && !isObject(b) && canonical(a) === canonical(b);
  const keys = Object.keys(a);
  return (
    isObject(b) && keys.length === Object.keys(b).length && keys.every((key) => isSameJson(a[key], member(b, key)))
  );
}

/** An object of the parts that are present. */
export function combine(parts: Record<string, Evaluate<Json> | undefined>): Evaluate<JsonObject> {
  const present = Object.entries(parts).flatMap(([key, part]) => (part ? [{ key, part }] : []));
  return (step, token) => Object.fromEntries(present.map(({ key, part }) => [key, part(step, token)]));
}

export function eachValue(map: Field, compile: (field: Field) => Evaluate<Json>): Evaluate<JsonObject> {
  return combine(Object.fromEntries(map.pairs().map(([key, field]) => [key, compile(field)])));
}

export function eachItem(list: Field, compile: (field: Field) => Evaluate<Json>): Evaluate<Json[]> {
  const items = list.items.map(compile);
  return (step, token) => items.map((item) => item(step, token));
}

/** Compiles fields into functions that work their values out in a run. A broken field is reported, and never run. */
export class Values {
  needsSandbox = false;

  constructor(
    private readonly scope: Scope,
    private readonly code: Code,
    private readonly limits: Limits,
  ) {}

  /** Whether the flow has room for the field's text as code. If not, that has been reported. */
  mayParse({ source, text, offset }: Field): boolean {
    return source.mayParse(countSymbols(text), offset, this.limits);
  }

  /** The secrets that the flow has named so far. */
  get secrets(): string[] {
    return [...this.scope.secrets];
  }

  /** What the flow's expressions read, each with the field that it is in. */
  get references(): readonly { field: Field; reference: Reference }[] {
    return this.scope.reads;
  }

  /** Compiles the settings of a task that go to an executor or worker. Gives whether they name a secret. */
  withSecrets<T>(compile: () => T): [compiled: T, hasSecrets: boolean] {
    const names = new Set<string>();
    this.scope.taskSecrets = names;
    const compiled = compile();
    this.scope.taskSecrets = undefined;
    return [compiled, names.size > 0];
  }

  /** For one of those settings that Baton itself acts on, such as a queue's name. */
  withoutSecrets<T>(compile: () => T): T {
    const names = this.scope.taskSecrets;
    this.scope.taskSecrets = undefined;
    const compiled = compile();
    this.scope.taskSecrets = names;
    return compiled;
  }

  /** Any value, with `${{ }}` filled in at every depth. `standIn` is what is stored if all of it depends on a secret. */
  json(field: Field, standIn: Json = field.text): Evaluate<Json> {
    if (!field.hasTemplate) return () => field.value;
    if (field.form === "map") return eachValue(field, (part) => this.json(part));
    if (field.form === "list") return eachItem(field, (part) => this.json(part));
    const template = this.compile(field, this.code.template);
    return template ? this.evaluator(field, template, standIn) : () => field.value;
  }

  /** A scalar as it was typed. What is not text becomes JSON. */
  text(field: Field): Evaluate<string> {
    const { text } = field;
    if (field.form === "scalar" && !isTemplated(field)) return () => text;
    const evaluate = this.json(field);
    return (step, token) => {
      const value = evaluate(step, token);
      if (typeof value === "string") return value;
      const problem = payloadProblem("The value", value, step.limits);
      if (problem) throw field.error(problem);
      return stringifyJson(value);
    };
  }

  /** Markup, in which what an expression gives stays text. */
  html(field: Field): Evaluate<Json> {
    const template = isTemplated(field) ? this.compile(field, this.code.template) : undefined;
    return template ? this.evaluator(field, writtenBy(template, escapeHtml), field.text) : () => field.text;
  }

  /** A map, or one expression that gives an object. */
  object(field: Field | undefined): Evaluate<JsonObject> {
    if (!field) return () => ({});
    const evaluate = this.json(field, {});
    return (step, token) => {
      const value = evaluate(step, token);
      if (isObject(value)) return value;
      throw field.error(`This must give an object, but gave ${show(value)}`);
    };
  }

  /** Text that `read` must accept: at load if it is fixed, else in the run. `expected` completes "must be ...". */
  parsed<T>(field: Field, read: (text: string) => T | undefined, expected: (text: string) => string): Evaluate<T> {
    const complain = (text: string): string => `${show(text)} must be ${expected(text)}`;
    if (!isTemplated(field) && read(field.text) === undefined)
      field.report("value.invalid", `${complain(field.text)}.`);
    const evaluate = taped(this.withoutSecrets(() => this.text(field)));
    return (step, token) => {
      const text = evaluate(step, token) as string;
      const result = read(text);
      if (result === undefined) throw field.error(complain(text));
      return result;
    };
  }

  matching(field: Field, pattern: RegExp, expected: string): Evaluate<string> {
    const read = (text: string): string | undefined => (pattern.test(text) ? text : undefined);
    return this.parsed(field, read, () => expected);
  }

  /** A queue's or lock's name. Runs share it, so it cannot be sealed, and must not be made from a secret. */
  sharedName(field: Field, noun: string): Evaluate<string> {
    const evaluate = this.matching(field, /\S/, noun);
    if (!isTemplated(field)) return evaluate;
    return (step, token) => {
      const name = evaluate(step, token);
      // A short secret, or a part of one such as a region, may well be in a name by chance.
      const holds = (secret: string): boolean =>
        secret.length >= LONG && name.includes(secret) && !field.text.includes(secret);
      if (step.head.masks?.some(holds)) throw field.error(`Everyone can see ${noun}, so it must not hold a secret`);
      return name;
    };
  }

  /** For a task in an `each`, text that differs between the run's items. Otherwise it gives null. */
  itemPlace(): Evaluate<string | null> {
    const { level } = this.scope.site;
    return (step, token) => itemPlace(step, token, level) ?? null;
  }

  /** `task.key`, for a verb that needs it whether or not its settings name it. */
  taskKey(): Evaluate<Json> {
    const lookup = this.lookupFor([]);
    return taped((step, token) => lookup(step, token)("task", "key") ?? null);
  }

  condition(field: Field): Evaluate<boolean> {
    const code = typeof field.value === "string" ? this.compile(field, this.code.expression) : undefined;
    const evaluate = code ? this.evaluator(field, code) : () => field.value;
    const { site } = this.scope;
    return (step, token) => {
      const value = evaluate(step, token);
      if (code) noteSeen(step, code.references, this.scope.lookup(step, token, code.references, site), show);
      if (typeof value === "boolean") return value;
      throw field.error(`"if" must give true or false, but ${field.text.trim()} gave ${show(value)}`, 0);
    };
  }

  /** The changes of a `set`, which all see the variables as they were before it. */
  assignments(set: Field, syntax: "json" | "bare"): Evaluate<JsonObject> {
    this.scope.noteWrites(set);
    return eachValue(set, (field) => this[syntax](field));
  }

  /** Sets the run's first variables, or `only` some of them, from top to bottom. */
  firstVars(vars: Field): (step: StepContext, token: Token, only?: Set<string>) => JsonObject {
    const soFar = new Set<string>();
    this.scope.varsSoFar = soFar;
    const parts = vars.pairs().map(([name, field]) => {
      const evaluate = this.json(field);
      soFar.add(name);
      // Setting variables measures them all, so it is put off until a value may read them.
      return { name, evaluate, mayReadVars: field.hasTemplate && stringifyJson(field.value).includes("vars") };
    });
    this.scope.varsSoFar = undefined;
    return (step, token, only) => {
      const pending: [string, Json][] = [];
      for (const { name, evaluate, mayReadVars } of parts) {
        if (only && !only.has(name)) continue;
        if (mayReadVars) step.setVars(Object.fromEntries(pending.splice(0)));
        pending.push([name, evaluate(step, token)]);
      }
      return Object.fromEntries(pending);
    };
  }

  /** What the script executor needs to run a function body. */
  script(field: Field): Evaluate<Json> {
    const body = this.compile(field, this.code.script);
    if (!body) return () => null;
    const { references, code } = body;
    const lookup = this.lookupFor(references);
    const input = (seen: Lookup): Json => ({ code, globals: gather(references, seen) });
    if (secretsIn(references).length > 0)
      return deferred({ field, references, lookup, standIn: input, evaluate: input });
    return (step, token) => input(lookup(step, token));
  }

  /** Any value, with each text in it read as an expression. */
  private bare(field: Field): Evaluate<Json> {
    if (field.form === "map") return eachValue(field, (part) => this.bare(part));
    if (field.form === "list") return eachItem(field, (part) => this.bare(part));
    const { value } = field;
    const expression = typeof value === "string" ? this.compile(field, this.code.expression) : undefined;
    return expression ? this.evaluator(field, expression) : () => value;
  }

  private compile<T extends { references: Reference[] }>(field: Field, compiler: (text: string) => T): T | undefined {
    if (!this.mayParse(field)) return undefined;
    try {
      const compiled = compiler(field.text);
      this.scope.noteReads(field, compiled.references);
      return compiled;
    } catch (error) {
      if (!(error instanceof ExpressionSyntaxError)) throw error;
      reportSyntax(field, error);
      return undefined;
    }
  }

  private lookupFor(references: Reference[]): Evaluate<Lookup> {
    const { site } = this.scope;
    return (step, token) => this.scope.lookup(step, token, references, site);
  }

  private evaluator(field: Field, code: Expression | Template, standIn: Json = null): Evaluate<Json> {
    this.needsSandbox ||= code.needsSandbox;
    const { references } = code;
    const lookup = this.lookupFor(references);
    function evaluate(seen: Lookup, clock: Clock, step: StepView): Json {
      let value: Json | undefined;
      try {
        value = code.evaluate(seen, { ...clock, meter: step }, step.limits);
      } catch (error) {
        if (error instanceof EvaluationError) throw field.error(error.message, error.offset);
        throw error instanceof ScriptError ? field.error(`${field.text.trim()} failed: ${error.message}`, 0) : error;
      }
      if (value === undefined) throw field.error(`${field.text.trim()} is undefined`, 0);
      return value;
    }
    if (secretsIn(references).length > 0)
      return deferred({ field, references, lookup, standIn: () => standIn, evaluate });
    const now: Evaluate<Json> = (step, token) =>
      evaluate(lookup(step, token), { nowMs: step.nowMs, seed: step.seed() }, step);
    return this.scope.taskSecrets ? taped(now) : now;
  }
}
