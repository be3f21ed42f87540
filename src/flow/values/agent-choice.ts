import type { Evaluate } from "../../engine/kind.ts";
import type { Selector } from "../../tasks/placement.ts";
import { fixedSelector, SELECTOR_RULE, selectorFrom } from "../../triggers/selector.ts";
import type { Field } from "../read/field.ts";
import { taped } from "./sealing.ts";
import { eachValue, show, type Values } from "./values.ts";

export function readSelector(field: Field, values: Values): Evaluate<Selector> {
  if (!field.hasTemplate) {
    const selector = fixedSelector(field) ?? "";
    return () => selector;
  }
  const evaluate = taped(
    values.withoutSecrets(() =>
      field.form === "map" ? eachValue(field, (label) => values.text(label)) : values.json(field),
    ),
  );
  return (step, token) => {
    const value = evaluate(step, token);
    const selector = selectorFrom(value);
    if (selector !== undefined) return selector;
    throw field.error(`This must give ${SELECTOR_RULE}, but gave ${show(value)}`);
  };
}
