import type { Json, JsonObject } from "../../expressions/json.ts";
import { ANYTHING, about, mapOf, type Shape, settings, TEXT } from "../../expressions/shapes.ts";
import type { Surroundings, TriggerKind } from "../../triggers/kind.ts";
import { RULE_SHAPES, readRules } from "../../triggers/rules.ts";
import { KINDS, kindOf } from "../../triggers/table.ts";
import type { Declaration } from "../../triggers/trigger.ts";
import type { After } from "../../triggers/workflow/kind.ts";
import { checkShape, chooseKey } from "../read/check-shape.ts";
import type { Field } from "../read/field.ts";
import { type Input, writtenValue } from "../values/declarations.ts";
import type { ComputedInputs, ComputeInput } from "./computed-input.ts";
import { compileRules, type EvaluateRule } from "./trigger-rules.ts";

/** It also has the settings that its kind has read, of which those that others use are named here. */
export interface Trigger extends Pick<Declaration, "kind" | "schedule" | "rules"> {
  /** Values for the flow's inputs, which a caller's own replace. */
  input: JsonObject;
  /** Those that have `${{ }}`. Only a loaded flow has them, not the catalog. */
  compute?: (seen: Parameters<ComputeInput>[0], given: JsonObject, nowMs: number) => JsonObject;
  /** The names of those. */
  computed?: string[];
  /** Only a loaded flow has this too. */
  evaluate?: EvaluateRule;
  confirm?: boolean;
  description?: string;
  after?: After;
  /** The other namespaces that may call it. */
  from?: string[];
}

interface Around extends Surroundings {
  inputs: Map<string, Input>;
  hasKey: boolean;
}

export function triggerShape(name: string, kind: TriggerKind): Shape {
  return settings(
    { [name]: kind.shape() },
    {
      input: about("Values for the flow's inputs when this trigger fires.", mapOf(ANYTHING)),
      description: about("What it is for.", TEXT),
      ...(!["manual", "schedule"].includes(name) && RULE_SHAPES),
    },
  );
}

export function readTriggers(section: Field | undefined, around: Around): Map<string, Trigger> {
  if (!section) return new Map([["manual", { kind: "manual", input: {} }]]);
  if (section.entries.size === 0) section.report("trigger.missing", 'Name a trigger here, or leave "triggers" out.');
  return new Map(section.pairs().map(([name, field]) => [name, readTrigger(name, field, around)]));
}

/** Whether it fires without a person or a call, and so has a state and a record on a server. */
export function isAutomatic(trigger: Trigger): boolean {
  return kindOf(trigger)?.describe(trigger, "", "") !== undefined;
}

function readTrigger(name: string, field: Field, around: Around): Trigger {
  const key =
    chooseKey(field, "kind", Object.keys(KINDS), () => ["input", "description", ...Object.keys(RULE_SHAPES)]) ?? "";
  const [kind, setting, description] = [KINDS[key], field.get(key), field.get("description")];
  if (kind) checkShape(field, triggerShape(key, kind), `"${name}"`);
  const trigger: Trigger = { kind: key || "manual", ...inputValues(field.get("input"), around) };
  if (description) trigger.description = description.text;
  if (!kind || !setting || setting.isRejected) return trigger;
  Object.assign(trigger, kind.read(setting, around));
  const rules = readRules(field);
  if (rules) checkRules(field, trigger, around);
  if (isAutomatic(trigger) && !rules?.signal) requireInputs(field, around.inputs);
  return rules ? { ...trigger, rules } : trigger;
}

function checkRules(field: Field, trigger: Trigger, { hasKey }: Around): void {
  const keyOf = (name: string): Field | undefined => field.entries.get(name)?.key;
  for (const name of trigger.kind === "workflow" && !trigger.after ? Object.keys(RULE_SHAPES) : [])
    keyOf(name)?.report("value.invalid", `"${name}" is for a trigger that an event fires, and a call fires this one.`);
  if (!keyOf("signal")) return;
  if (!hasKey) keyOf("signal")?.report("key.missing", '"signal" finds a run by its key. Give the flow a "key".');
  keyOf("input")?.report("value.invalid", 'A trigger with "signal" starts no run, so it takes no "input".');
}

/** Nobody is there to give them when it fires. */
function requireInputs(field: Field, inputs: Map<string, Input>): void {
  for (const [name, input] of inputs) {
    if (input.default === undefined && !field.get("input")?.get(name))
      field.report(
        "input.missing",
        `The input "${name}" is required. Give it here under "input", or give it a default.`,
      );
  }
}

function inputValues(section: Field | undefined, around: Around): Pick<Trigger, "input" | "computed"> {
  const values: [string, Json][] = [];
  const computed: string[] = [];
  for (const [name, { key, value }] of section?.entries ?? []) {
    const input = around.inputs.get(name);
    if (!input) key.reportUnknown("input", name, around.inputs.keys());
    else if (value.hasTemplate) computed.push(name);
    else values.push([name, writtenValue(name, input, value)]);
  }
  return { input: Object.fromEntries(values), ...(computed.length > 0 && { computed }) };
}

export function withExpressions(declared: Trigger, field: Field | undefined, inputs: ComputedInputs): Trigger {
  const evaluate = compileRules(field, inputs);
  const trigger = evaluate ? { ...declared, evaluate } : declared;
  if (!trigger.computed) return trigger;
  const section = field?.get("input");
  const parts = trigger.computed.map((name) => [name, inputs.compile(section?.get(name) as Field)] as const);
  const compute: Trigger["compute"] = (seen, given, nowMs) =>
    Object.fromEntries(
      parts.filter(([name]) => !Object.hasOwn(given, name)).map(([name, part]) => [name, part(seen, nowMs)]),
    );
  return { ...trigger, compute };
}
