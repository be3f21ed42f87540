// The functions that a path can call, such as `.length()`.
import { asNumber, isObject, type Json, numberFromText } from "../../expressions/json.ts";
import { doubleText, writeJavaText } from "./java-text.ts";
import { noValue, type Resolution } from "./resolution.ts";

/** `target` is the value before the dot. Undefined is no match, where null is one. */
type PathFunction = (target: Json, operands: Json[], resolution: Resolution) => Json | undefined;

function itemAt(target: Json, index: number): Json | undefined {
  return Array.isArray(target) ? target.at(index) : noValue();
}

function itemsOf(value: Json): Json[] {
  return Array.isArray(value) ? value : [];
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Takes the numbers in the target and the operands, and gives a double: the sum of 1 and 2 is 3.0. */
function aggregate(combine: (numbers: number[]) => number): PathFunction {
  return (target, operands) => {
    const numbers = [...itemsOf(target), ...operands.flat()].map(asNumber).filter((number) => number !== undefined);
    const result = numbers.length > 0 ? combine(numbers) : Number.NaN;
    return Number.isFinite(result) ? numberFromText(doubleText(result)) : noValue();
  };
}

function deviation(numbers: number[]): number {
  const count = numbers.length;
  return Math.sqrt(
    Math.max(0, sum(numbers.map((number) => number * number)) / count - sum(numbers) ** 2 / count / count),
  );
}

function concat(target: Json, operands: Json[], resolution: Resolution): string {
  const strings = itemsOf(target).filter((item) => typeof item === "string");
  let text = "";
  for (const item of [...strings, ...operands.flat()]) {
    if (item === null) continue;
    writeJavaText(item, false, (piece) => {
      resolution.spend(piece.length);
      text += piece;
    });
  }
  return text;
}

function length(target: Json, [operand = target]: Json[]): number | null {
  if (Array.isArray(operand)) return operand.length;
  return isObject(operand) ? Object.keys(operand).length : null;
}

const FUNCTIONS: Record<string, PathFunction> = {
  sum: aggregate(sum),
  avg: aggregate((numbers) => sum(numbers) / numbers.length),
  min: aggregate((numbers) => numbers.reduce((least, number) => Math.min(least, number))),
  max: aggregate((numbers) => numbers.reduce((most, number) => Math.max(most, number))),
  stddev: aggregate(deviation),
  length,
  size: length,
  concat,
  keys: (target) => (isObject(target) ? Object.keys(target) : null),
  append: (target, operands) => (Array.isArray(target) ? [...target, ...operands] : target),
  first: (target) => itemAt(target, 0),
  last: (target) => itemAt(target, -1),
  index: (target, [index]) => itemAt(target, asNumber(index) ?? noValue()),
};

export function isFunction(name: string): boolean {
  return Object.hasOwn(FUNCTIONS, name);
}

export function callFunction(name: string, target: Json, operands: Json[], resolution: Resolution): Json[] {
  for (const value of [target, ...operands]) resolution.spend(1 + (length(value, []) ?? 0));
  const result = isFunction(name) ? FUNCTIONS[name]?.(target, operands, resolution) : noValue();
  return result === undefined ? [] : [result];
}
