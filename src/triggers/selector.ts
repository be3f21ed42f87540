// How a trigger or a task names its agents.
import { isObject, type Json } from "../expressions/json.ts";
import { either, mapOf, type Shape, TEXT } from "../expressions/shapes.ts";
import { AGENT_NAME, LABEL_NAME, LABEL_VALUE, labelsText, type Selector } from "../tasks/placement.ts";
import type { Setting } from "./kind.ts";

/** Longer, and the name of its queue would be shortened. */
const MAX_LABELS_LENGTH = 150;
export const SELECTOR_RULE = "an agent's name, or a map of labels, in letters, digits and . - _";

export function agentShape(): Shape {
  return either("an agent's name, or a map of labels", TEXT, mapOf(TEXT));
}

export function selectorFrom(value: Json): Selector | undefined {
  if (typeof value === "string") return AGENT_NAME.test(value) ? value : undefined;
  const isLabel = ([key, text]: [string, Json]): boolean =>
    LABEL_NAME.test(key) && typeof text === "string" && LABEL_VALUE.test(text);
  if (!isObject(value) || !Object.entries(value).every(isLabel)) return undefined;
  const labels = value as Record<string, string>;
  return labelsText(labels).length <= MAX_LABELS_LENGTH ? labels : undefined;
}

/** For where no run is there to fill in an expression. */
export function fixedSelector(field: Setting): Selector | undefined {
  const written =
    field.form === "map" ? Object.fromEntries(field.pairs().map(([key, { text }]) => [key, text])) : field.text;
  const selector = selectorFrom(written);
  if (selector === undefined) field.report("value.invalid", `This must be ${SELECTOR_RULE}.`);
  return selector;
}
