import { asNumber, type Json, type JsonObject, member, parseJson, stringifyJson } from "../expressions/json.ts";
import { type Input, inputProblem } from "./declarations.ts";
import type { Flow } from "./load.ts";
import { advice } from "./suggest.ts";
import type { TriggerKind } from "./triggers.ts";

const MAX_UNKNOWN_TOLD = 50;

type Declared = Pick<Flow, "inputs">;

/** A caller's mistake in starting a flow. The message has a line for each. */
export class InputError extends Error {}

/** The named trigger, or else the only one of the kind. A person may fire any by name; a call only a `workflow` one. */
export function chooseTrigger(flow: Flow, name: string | undefined, kind: TriggerKind): string {
  const all = Object.keys(flow.triggers);
  const ofKind = all.filter((trigger) => flow.triggers[trigger]?.kind === kind && !flow.triggers[trigger].after);
  const allowed = kind === "manual" ? all : ofKind;
  const [only, second] = ofKind;
  if (allowed.length === 0) {
    throw new InputError(`"${flow.name}" cannot be called. Give it a trigger such as "called: { workflow: {} }".`);
  }
  if (name !== undefined) {
    if (allowed.includes(name)) return name;
    const noun = kind === "manual" ? "trigger" : `${kind} trigger`;
    throw new InputError(`"${flow.name}" has no ${noun} ${JSON.stringify(name)}. ${advice(name, allowed)}`);
  }
  if (only !== undefined && second === undefined) return only;
  const [count, choices] = only === undefined ? ["no", allowed] : ["more than one", ofKind];
  throw new InputError(`"${flow.name}" has ${count} ${kind} trigger. Name one of: ${choices.join(", ")}.`);
}

/** A run's inputs: what was given, else the trigger's value, else the default. */
export function bindInputs(flow: Flow, trigger: string, given: JsonObject): JsonObject {
  return bind(flow, { ...flow.triggers[trigger]?.input, ...given });
}

/** An approval's fields, checked as inputs are. Unless `needsAll`, one that is required may be left out. */
export function bindFields(
  fields: Flow["inputs"],
  given: JsonObject,
  texts: Record<string, string>,
  needsAll: boolean,
): JsonObject {
  const offered = { ...given, ...inputsFromText({ inputs: fields }, texts) };
  const optional = Object.entries(fields).map(([name, field]) => [
    name,
    Object.hasOwn(offered, name) ? field : { default: null, ...field },
  ]);
  return bind({ inputs: needsAll ? fields : Object.fromEntries(optional) }, offered);
}

function bind(flow: Declared, offered: JsonObject): JsonObject {
  const mistakes = unknownInputs(flow, Object.keys(offered));
  const bound = Object.entries(flow.inputs).map(([name, input]): [string, Json] => {
    const value = Object.hasOwn(offered, name) ? member(offered, name) : input.default;
    const mistake = value === undefined ? `The input "${name}" is required.` : inputProblem(name, input, value);
    if (mistake) mistakes.push(mistake);
    return [name, value ?? null];
  });
  if (mistakes.length > 0) throw new InputError(mistakes.join("\n"));
  return Object.fromEntries(bound);
}

/** Reads `name=text` pairs, each by its input's type. */
export function inputsFromText(flow: Declared, pairs: Record<string, string>): JsonObject {
  const mistakes = unknownInputs(flow, Object.keys(pairs));
  const values = Object.entries(flow.inputs).flatMap(([name, input]): [string, Json][] => {
    const text = member(pairs, name);
    if (typeof text !== "string") return [];
    const value = fromText(input, text);
    const mistake = inputProblem(name, input, value);
    if (mistake) mistakes.push(mistake);
    return [[name, value]];
  });
  if (mistakes.length > 0) throw new InputError(mistakes.join("\n"));
  return Object.fromEntries(values);
}

function unknownInputs(flow: Declared, names: string[]): string[] {
  const unknown = names.filter((name) => !Object.hasOwn(flow.inputs, name));
  const told = unknown
    .slice(0, MAX_UNKNOWN_TOLD)
    .map((name) => `Unknown input ${JSON.stringify(name)}. ${advice(name, Object.keys(flow.inputs))}`);
  return unknown.length > told.length ? [...told, `${unknown.length - told.length} more inputs are unknown.`] : told;
}

/** Text that does not fit the type stays text, for the type check to refuse. */
function fromText({ type, choices, default: usual }: Input, text: string): Json {
  if (type === "string" || (type === "any" && (typeof usual === "string" || choices?.includes(text)))) return text;
  try {
    const value = parseJson(type === "any" ? text : text.replace(/^\+?(-?)0*(?=\d)/, "$1"));
    // With no type to go by, `1.10` may be a version, and a number would lose its zero.
    return type === "any" && asNumber(value) !== undefined && stringifyJson(value) !== text ? text : value;
  } catch {
    return text;
  }
}
