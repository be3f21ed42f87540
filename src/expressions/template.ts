// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this file defines the syntax
import {
  type Clock,
  compileExpression,
  type Expression,
  ExpressionSyntaxError,
  findExpression,
  type Lookup,
  type Reference,
} from "./expression.ts";
import { type Json, stringifyJson } from "./json.ts";
import { type Limits, overLimit } from "./limits.ts";
import { ScriptError } from "./sandbox.ts";

/** `offset` is where the expression's source starts in the template's text. */
type Slot = { expression: Expression; offset: number };

export interface Template {
  readonly parts: (string | Slot)[];
  readonly needsSandbox: boolean;
  readonly references: Reference[];
  /** Throws an EvaluationError. */
  evaluate(lookup: Lookup, clock: Clock, limits: Limits): Json;
}

export class EvaluationError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

export const TEMPLATE_START = "${{";
const CLOSE = "}}";

/** Throws an ExpressionSyntaxError. */
export function compileTemplate(text: string): Template {
  const parts = split(text);
  const slots = parts.filter((part) => typeof part !== "string");
  const lone = parts.length === 1 ? slots[0] : undefined;
  return {
    parts,
    needsSandbox: slots.some(({ expression }) => expression.needsSandbox),
    references: slots.flatMap(({ expression, offset }) =>
      expression.references.map((reference) => ({ path: reference.path, offset: offset + reference.offset })),
    ),
    evaluate: (lookup, clock, limits) =>
      lone ? fill(lone, lookup, clock, limits) : splice(parts, lookup, clock, limits),
  };
}

/** The same template as text, in which each value has passed through `write`. */
export function writtenBy(template: Template, write: (value: string) => string): Template {
  return { ...template, evaluate: (lookup, clock, limits) => splice(template.parts, lookup, clock, limits, write) };
}

/** The template's fixed texts and its expressions' values, in order. Throws an EvaluationError. */
export function valuesOf({ parts }: Template, lookup: Lookup, clock: Clock, limits: Limits): Json[] {
  return parts.map((part, index) =>
    typeof part === "string" ? part : fill(part, lookup, { ...clock, seed: clock.seed + index }, limits),
  );
}

function split(text: string): Template["parts"] {
  const parts: Template["parts"] = [];
  let position = 0;
  for (let open = text.indexOf(TEMPLATE_START); open >= 0; open = text.indexOf(TEMPLATE_START, position)) {
    if (!text.includes(CLOSE, open)) throw new ExpressionSyntaxError(`This ${TEMPLATE_START} has no ${CLOSE}`, open);
    const { start, end, next } = findExpression(text, open + TEMPLATE_START.length);
    if (!text.startsWith(CLOSE, next)) throw new ExpressionSyntaxError(`Expected ${CLOSE} after the expression`, next);
    parts.push(text.slice(position, open), { expression: compileAt(text, start, end), offset: start });
    position = next + CLOSE.length;
  }
  return [...parts, text.slice(position)].filter((part) => part !== "");
}

function compileAt(text: string, start: number, end: number): Expression {
  try {
    return compileExpression(text.slice(start, end));
  } catch (error) {
    throw error instanceof ExpressionSyntaxError
      ? new ExpressionSyntaxError(error.message, start + error.offset)
      : error;
  }
}

function splice(
  parts: Template["parts"],
  lookup: Lookup,
  clock: Clock,
  limits: Limits,
  write = (value: string) => value,
): string {
  let text = "";
  for (const [index, part] of parts.entries()) {
    if (typeof part === "string") {
      text += part;
      continue;
    }
    // Two uses of `Math.random()` in one text must not give the same number.
    const value = fill(part, lookup, { ...clock, seed: clock.seed + index }, limits);
    text += write(typeof value === "string" ? value : stringifyJson(value));
    if (text.length > limits.payloadBytes) {
      throw new EvaluationError(overLimit(`The text with ${quote(part)}`, "payloadBytes", limits), part.offset);
    }
  }
  return text;
}

function fill(slot: Slot, lookup: Lookup, clock: Clock, limits: Limits): Json {
  let value: Json | undefined;
  try {
    value = slot.expression.evaluate(lookup, clock, limits);
  } catch (error) {
    throw error instanceof ScriptError
      ? new EvaluationError(`${quote(slot)} failed: ${error.message}`, slot.offset)
      : error;
  }
  if (value === undefined) throw new EvaluationError(`${quote(slot)} is undefined`, slot.offset);
  return value;
}

function quote({ expression }: Slot): string {
  return `${TEMPLATE_START} ${expression.source} ${CLOSE}`;
}
