import type { Launch } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { about, mapOf, matching, type Shape, TEXT } from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import { InputError } from "../values/inputs.ts";
import type { ComputedInputs, ComputeInput } from "./computed-input.ts";

const MAX_LENGTH = 200;
const MAX_LABELS = 20;

type Given = Parameters<ComputeInput>;

/** Works out a run's key and labels as it starts. It throws an InputError. */
export type NameRun = (...given: Given) => Pick<Launch, "key" | "labels">;

export function keyAndLabelsShapes(): Record<string, Shape> {
  const name = matching(/^[^\s=]{1,63}$/, "at most 63 characters long, with no space or equals sign");
  return {
    key: about("Text from the inputs. One run with that key goes at a time, and FLOW/KEY names it.", TEXT),
    labels: about("Text by which runs are found, by name. It may use the inputs.", mapOf(TEXT, name)),
  };
}

export function readKeyAndLabels(root: Field, computed: ComputedInputs): NameRun | undefined {
  const [keyField, section] = [root.get("key"), root.get("labels")];
  const key = keyField && readText("The key", keyField, computed);
  const labels = (section?.pairs() ?? []).map(
    ([name, field]) => [name, readText(`The label "${name}"`, field, computed, true)] as const,
  );
  if (labels.length > MAX_LABELS) section?.report("limit", `A flow may have at most ${MAX_LABELS} labels.`);
  if (!key && labels.length === 0) return undefined;
  return (...given) => {
    const texts = labels.flatMap(([name, read]) => {
      const text = read(...given);
      return text === undefined ? [] : [[name, text]];
    });
    return { ...(key && { key: key(...given) }), ...(texts.length > 0 && { labels: Object.fromEntries(texts) }) };
  };
}

function readText(
  noun: string,
  field: Field,
  computed: ComputedInputs,
  isOptional = false,
): (...given: Given) => string | undefined {
  const fixedProblem = !field.hasTemplate && !field.isRejected && problemOf(field.text);
  if (fixedProblem) field.report("value.invalid", `${noun} ${fixedProblem}.`);
  const compute = computed.compileText(field);
  return (...given) => {
    const value = compute(...given);
    if (isOptional && (value === null || (typeof value === "string" && value.trim() === ""))) return undefined;
    const problem = problemOf(value);
    if (problem) throw new InputError(`${noun}, ${field.text.trim()}, ${problem}.`);
    return value as string;
  };
}

function problemOf(value: Json): string | undefined {
  if (typeof value !== "string")
    return `must be made of text and numbers, but got ${value === null ? "null" : Array.isArray(value) ? "a list" : "a map"}`;
  if (value.trim() === "") return "must not be empty";
  if (value.length > MAX_LENGTH) return `has ${value.length} characters, and may have at most ${MAX_LENGTH}`;
  return undefined;
}
