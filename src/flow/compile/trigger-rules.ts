// The expressions by which a trigger filters, matches, debounces and addresses its events.
import { EXPRESSIONS, type RuleExpression } from "../../triggers/rules.ts";
import type { Field } from "../read/field.ts";
import { InputError } from "../values/inputs.ts";
import { isTemplated, show } from "../values/values.ts";
import { type ComputedInputs, type ComputeInput, joined } from "./computed-input.ts";

/** It throws an InputError, and gives nothing for an expression that the trigger does not have. */
export type EvaluateRule = (rule: RuleExpression, ...given: Parameters<ComputeInput>) => string | boolean | undefined;

export function compileRules(trigger: Field | undefined, inputs: ComputedInputs): EvaluateRule | undefined {
  const compiled = new Map<RuleExpression, [Field, ComputeInput]>();
  for (const rule of EXPRESSIONS) {
    const field = rule.split(".").reduce((at, key) => at?.get(key), trigger);
    if (!field || field.isRejected) continue;
    const isBare = rule === "if" || (rule === "workflow.match" && !isTemplated(field));
    if (!isBare && /^trigger[.[]/.test(field.text) && !isTemplated(field))
      field.report("value.invalid", `This would be the same text for every event. Write "\${{ ${field.text} }}".`);
    const compute = isBare ? inputs.compileBare(field) : inputs.compileText(field);
    compiled.set(rule, [field, compute]);
  }
  if (compiled.size === 0) return undefined;
  return (rule, ...given) => {
    const [field, compute] = compiled.get(rule) ?? [];
    if (!field || !compute) return undefined;
    const value = rule === "if" ? compute(...given) : joined([compute(...given)]);
    if (typeof value === "boolean" || (rule !== "if" && typeof value === "string" && value !== "")) return value;
    const expected = rule === "if" ? "true or false" : "text or a number";
    throw new InputError(field.error(`"${rule}" must give ${expected}, but gave ${show(value)}`, 0).message);
  };
}
