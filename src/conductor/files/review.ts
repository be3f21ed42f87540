import type { Diagram } from "../../catalog/diagram.ts";
import type { Review } from "../../catalog/dialect.ts";
import { isObject, type Json, member } from "../../expressions/json.ts";
import { OverLimit, tryReadJson } from "../../expressions/read-json.ts";
import { normalizeText } from "../../flow/read/problem.ts";
import { Source } from "../../flow/read/source.ts";
import { workflowDiagram } from "../graph/diagram.ts";
import { withValidSchemas } from "../json-schema.ts";
import { type DefinitionContext, readWorkflowDef } from "../schemas/definitions.ts";
import { tryShape } from "../schemas/fields.ts";
import { Invalid } from "../schemas/invalid.ts";
import { workflowDefShape } from "../schemas/shapes.ts";
import { countTasks } from "../schemas/walk.ts";
import { locator, syntaxMistake } from "./positions.ts";

/** Checks the text of one workflow as registering it would. */
export function reviewWorkflow(written: string, context: DefinitionContext): Review {
  const text = normalizeText(written);
  const source = new Source("", text);
  const problems = (): Review["problems"] => source.problems.map((problem) => ({ ...problem, severity: "error" }));
  let json: Json | undefined;
  try {
    json = tryReadJson(text, "The definition", context.limits);
  } catch (error) {
    if (!(error instanceof OverLimit)) throw error;
    source.report(0, "conductor.invalid", error.message);
    return { problems: problems() };
  }
  if (json === undefined) {
    const { offset, message } = syntaxMistake(text);
    source.report(offset, "conductor.syntax", `This is not JSON: ${message}.`);
    return { problems: problems() };
  }
  try {
    const def = withValidSchemas(readWorkflowDef(json, context), context.limits);
    return { name: def.name, version: def.version, problems: [], diagram: workflowDiagram(def) };
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    const locate = locator(text);
    for (const { path, message } of error.violations)
      source.report(locate(`.${path}`), "conductor.invalid", path ? `${path}: ${message}` : message);
    return { problems: problems(), diagram: sketch(json, context) };
  }
}

/** A workflow that breaks a rule can still be drawn, if it has the right shape. */
function sketch(json: Json, { limits }: DefinitionContext): Diagram | undefined {
  if (!isObject(json) || countTasks(member(json, "tasks")) > limits.tasks) return undefined;
  const def = tryShape(workflowDefShape, json).data;
  const diagram = def && workflowDiagram(def);
  const ids = new Set(diagram?.nodes.map(({ id }) => id).filter(Boolean));
  return ids.size === diagram?.nodes.length ? diagram : undefined;
}
