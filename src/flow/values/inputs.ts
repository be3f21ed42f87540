import { asNumber, type Json, type JsonObject, keysOf, member, stringifyJson } from "../../expressions/json.ts";
import { DEFAULT_LIMITS, type Limits } from "../../expressions/limits.ts";
import { isLongJson, OverLimit, readJson, readJsonAtOnce } from "../../expressions/read-json.ts";
import { advice } from "../../expressions/suggest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type Input, inputProblem } from "./declarations.ts";

const MAX_UNKNOWN_TOLD = 50;

type Declared = { inputs: Record<string, Input> };

/** A caller's mistake in starting a flow. The message has a line for each. */
export class InputError extends Refusal {
  constructor(message: string) {
    super("invalid", message);
  }
}

/** An approval's fields, checked as inputs are. Unless `needsAll`, one that is required may be left out. */
export function bindFields(
  fields: Declared["inputs"],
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

/** Checks what is offered, and gives a value to each input that is `wanted`. */
export function bind(flow: Declared, offered: JsonObject, wanted = Object.entries(flow.inputs)): JsonObject {
  const mistakes = unknownInputs(flow, keysOf(offered));
  const bound = wanted.map(([name, input]): [string, Json] => {
    const value = Object.hasOwn(offered, name) ? member(offered, name) : input.default;
    const mistake = value === undefined ? `The input "${name}" is required.` : inputProblem(name, input, value);
    if (mistake) mistakes.push(mistake);
    return [name, value ?? null];
  });
  if (mistakes.length > 0) throw new InputError(mistakes.join("\n"));
  return Object.fromEntries(bound);
}

/** Reads `name=text` pairs, each by its input's type. */
export function inputsFromText(
  flow: Declared,
  pairs: Record<string, string>,
  limits: Limits = DEFAULT_LIMITS,
): JsonObject {
  const given = Object.entries(flow.inputs).filter(([name]) => Object.hasOwn(pairs, name));
  const values = given.map(([name, input]) => [name, fromText(name, input, pairs[name] ?? "", limits)]);
  return bind(flow, { ...pairs, ...Object.fromEntries(values) }, given);
}

type Offer = { input?: JsonObject; textInput?: Record<string, string> };

/** Reads the long texts in slices, and offers them as values. Without a flow, none is declared to be text. */
export async function withLongTextsRead<Request extends Offer>(
  request: Request,
  limits: Limits,
  flow?: Declared,
): Promise<Request> {
  let read = request;
  for (const [name, text] of Object.entries(request.textInput ?? {})) {
    const declared = flow?.inputs[name];
    if (!isLongJson(text) || (flow && (!declared || staysText(declared, text)))) continue;
    const value = await readJson(text, `The input "${name}"`, limits).catch((error: Error) => {
      if (error instanceof OverLimit) throw new InputError(error.message);
      return text;
    });
    const { [name]: _, ...textInput } = read.textInput ?? {};
    read = { ...read, textInput, input: { ...read.input, [name]: value } };
  }
  return read;
}

function staysText({ type, choices, default: usual }: Input, text: string): boolean {
  return type === "string" || (type === "any" && (typeof usual === "string" || choices?.includes(text) === true));
}

function unknownInputs(flow: Declared, names: readonly string[]): string[] {
  const unknown = names.filter((name) => !Object.hasOwn(flow.inputs, name));
  const told = unknown
    .slice(0, MAX_UNKNOWN_TOLD)
    .map((name) => `Unknown input ${JSON.stringify(name)}. ${advice(name, Object.keys(flow.inputs))}`);
  return unknown.length > told.length ? [...told, `${unknown.length - told.length} more inputs are unknown.`] : told;
}

/** Text that does not fit the type stays text, for the type check to refuse. */
function fromText(name: string, input: Input, text: string, limits: Limits): Json {
  if (staysText(input, text)) return text;
  const { type } = input;
  try {
    const json = type === "any" ? text : text.replace(/^\+?(-?)0*(?=\d)/, "$1");
    const value = readJsonAtOnce(json, `The input "${name}"`, limits);
    // With no type to go by, `1.10` may be a version, and a number would lose its zero.
    return type === "any" && asNumber(value) !== undefined && stringifyJson(value) !== text ? text : value;
  } catch (error) {
    if (error instanceof OverLimit) throw new InputError(error.message);
    return text;
  }
}
