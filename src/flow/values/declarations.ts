import { asNumber, isObject, type Json } from "../../expressions/json.ts";
import { ANYTHING, about, listOf, oneOf, optionalSettings, TEXT } from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import { canonical, show } from "./values.ts";

const TYPES = {
  string: { noun: "text", fits: (value) => typeof value === "string" },
  number: { noun: "a number", fits: (value) => asNumber(value) !== undefined },
  integer: { noun: "a whole number", fits: (value) => Number.isInteger(asNumber(value)) },
  boolean: { noun: "true or false", fits: (value) => typeof value === "boolean" },
  object: { noun: "a JSON object", fits: isObject },
  array: { noun: "a JSON array", fits: Array.isArray },
  any: { noun: "anything", fits: () => true },
} satisfies Record<string, { noun: string; fits(value: Json): boolean }>;

/** What a flow declares about one of its inputs. Without a default it is required. */
export interface Input {
  type: keyof typeof TYPES;
  description?: string;
  default?: Json;
  choices?: Json[];
}

export const INPUT_SHAPE = optionalSettings({
  type: about("What values it takes. Default: any.", oneOf(...Object.keys(TYPES))),
  default: about("Its value when none is given. Without a default the input is required.", ANYTHING),
  choices: about("The only values allowed.", listOf(ANYTHING, 1)),
  description: about("What it is for.", TEXT),
});

export function readInputs(section: Field | undefined): Map<string, Input> {
  return new Map(section?.pairs().map(([name, field]) => [name, readInput(name, field)]));
}

function readInput(name: string, field: Field): Input {
  const [type = "", description] = [field.get("type")?.text, field.get("description")?.text];
  const [choices, usual] = [field.get("choices"), field.get("default")];
  const input: Input = { type: Object.hasOwn(TYPES, type) ? (type as Input["type"]) : "any" };
  if (description !== undefined) input.description = description;
  if (choices?.items.length) input.choices = choices.items.map((choice) => writtenValue(name, input, choice));
  if (usual) input.default = usual.value === null ? null : writtenValue(name, input, usual);
  return input;
}

/** A value that the flow itself gives to an input. For a string, `007` is what was typed. */
export function writtenValue(name: string, input: Input, field: Field): Json {
  const value = input.type === "string" && field.form === "scalar" && field.value !== null ? field.text : field.value;
  const problem = inputProblem(name, input, value);
  if (problem) field.report("input.invalid", problem);
  return value;
}

export function inputProblem(name: string, { type, choices, default: usual }: Input, value: Json): string | undefined {
  if (value === null && usual === null) return undefined;
  const refuse = (expected: string): string => `The input "${name}" must be ${expected}, not ${show(value)}.`;
  if (!TYPES[type].fits(value)) return refuse(TYPES[type].noun);
  if (!choices) return undefined;
  const text = canonical(value);
  return choices.some((choice) => canonical(choice) === text) ? undefined : refuse(`one of ${show(choices)}`);
}
