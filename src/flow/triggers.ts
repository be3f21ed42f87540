import type { Json, JsonObject } from "../expressions/json.ts";
import { checkShape, chooseKey } from "./check-shape.ts";
import { type Input, writtenValue } from "./declarations.ts";
import type { Field } from "./field.ts";
import { ANYTHING, about, BOOLEAN, mapOf, optionalSettings, type Shape, settings, TEXT } from "./shapes.ts";
import { isTemplated } from "./values.ts";

const KINDS = {
  manual: () =>
    about(
      "Fired by a person, from the command line, the API or the console.",
      optionalSettings({ confirm: about("Ask before starting.", BOOLEAN) }),
    ),
  workflow: () => about("Fired by another flow's call.", optionalSettings({})),
};

export type TriggerKind = keyof typeof KINDS;
export const TRIGGER_KINDS = Object.keys(KINDS) as TriggerKind[];

export interface Trigger {
  kind: TriggerKind;
  /** Values for the flow's inputs, which a caller's own replace. */
  input: JsonObject;
  confirm?: boolean;
  description?: string;
}

export function triggerShape(kind: TriggerKind): Shape {
  return settings(
    { [kind]: KINDS[kind]() },
    {
      input: about("Values for the flow's inputs when this trigger fires.", mapOf(ANYTHING)),
      description: about("What it is for.", TEXT),
    },
  );
}

export function readTriggers(section: Field | undefined, inputs: Map<string, Input>): Map<string, Trigger> {
  if (!section) return new Map([["manual", { kind: "manual", input: {} }]]);
  if (section.entries.size === 0) section.report("trigger.missing", 'Name a trigger here, or leave "triggers" out.');
  return new Map(section.pairs().map(([name, field]) => [name, readTrigger(name, field, inputs)]));
}

function readTrigger(name: string, field: Field, inputs: Map<string, Input>): Trigger {
  const kind = chooseKey(field, "kind", TRIGGER_KINDS, () => ["input", "description"]) as TriggerKind | undefined;
  if (kind) checkShape(field, triggerShape(kind), `"${name}"`);
  const trigger: Trigger = { kind: kind ?? "manual", input: inputValues(field.get("input"), inputs) };
  const description = field.get("description");
  if (description) trigger.description = description.text;
  if (field.get("manual")?.get("confirm")?.value === true) trigger.confirm = true;
  return trigger;
}

function inputValues(section: Field | undefined, inputs: Map<string, Input>): JsonObject {
  const values: [string, Json][] = [];
  for (const [name, { key, value }] of section?.entries ?? []) {
    const input = inputs.get(name);
    if (!input) key.reportUnknown("input", name, inputs.keys());
    else if (isTemplated(value)) value.report("unsupported", "${{ }} in a trigger's input is not supported yet.");
    else values.push([name, writtenValue(name, input, value)]);
  }
  return Object.fromEntries(values);
}
