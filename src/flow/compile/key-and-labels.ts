import type { Launch } from "../../engine/run.ts";
import { isObject, type Json } from "../../expressions/json.ts";
import { about, mapOf, matching, type Shape, TEXT } from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import { InputError } from "../values/inputs.ts";
import { canonical } from "../values/values.ts";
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
    ([name, field]) => [name, readText(`The label "${name}"`, field, computed)] as const,
  );
  if (labels.length > MAX_LABELS) section?.report("limit", `A flow may have at most ${MAX_LABELS} labels.`);
  if (!key && labels.length === 0) return undefined;
  return (...given) => ({
    ...(key && { key: key(...given) }),
    ...(labels.length > 0 && { labels: Object.fromEntries(labels.map(([name, text]) => [name, text(...given)])) }),
  });
}

function readText(noun: string, field: Field, computed: ComputedInputs): (...given: Given) => string {
  if (!field.hasTemplate || field.form !== "scalar") {
    const { text } = field;
    const problem = !field.isRejected && problemOf(text);
    if (problem) field.report("value.invalid", `${noun} ${problem}.`);
    return () => text;
  }
  const compute = computed.compile(field);
  return (...given) => {
    const value = compute(...given);
    // The number 1042 and the text "1042" are written alike in FLOW/KEY.
    const text = typeof value === "string" ? value : canonical(value);
    const problem = kindProblemOf(value) ?? problemOf(text);
    if (problem) throw new InputError(`${noun}, ${field.text.trim()}, ${problem}.`);
    return text;
  };
}

function kindProblemOf(value: Json): string | undefined {
  const kind = value === null ? "null" : Array.isArray(value) ? "a list" : isObject(value) && "a map";
  return kind ? `must be text or a number, but is ${kind}` : undefined;
}

function problemOf(text: string): string | undefined {
  if (text.trim() === "") return "must not be empty";
  if (text.length > MAX_LENGTH) return `has ${text.length} characters, and may have at most ${MAX_LENGTH}`;
  return undefined;
}
