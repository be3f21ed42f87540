import { isAbsolute } from "node:path";
import { FLOW_NAME, FLOW_NAME_RULE } from "../catalog/flow-name.ts";
import type { EndStatus } from "../engine/run.ts";
import { parseDurationMs } from "../expressions/duration.ts";
import type { Json, JsonObject } from "../expressions/json.ts";
import {
  ANYTHING,
  about,
  BOOLEAN,
  DURATION,
  either,
  listOf,
  mapOf,
  matching,
  oneOf,
  optionalSettings,
  type Shape,
  settings,
  TEXT,
} from "../expressions/shapes.ts";
import { itemsOf, readSchedule, scheduleShape } from "../triggers/schedule/kind.ts";
import type { Declaration } from "../triggers/trigger.ts";
import type { Calendar } from "./calendars/calendars.ts";
import { checkShape, chooseKey } from "./read/check-shape.ts";
import type { Field } from "./read/field.ts";
import type { ComputedInputs, ComputeInput } from "./triggers/computed-input.ts";
import { agentShape, fixedSelector } from "./values/agent-choice.ts";
import { type Input, writtenValue } from "./values/declarations.ts";
import { hasTemplate, isTemplated } from "./values/values.ts";

const DEFAULT_STABLE_MS = 10_000;
const ENDINGS = ["succeeded", "failed", "canceled", "completed"];

const KINDS = {
  manual: () =>
    about(
      "Fired by a person, from the command line, the API or the console.",
      optionalSettings({ confirm: about("Ask before starting.", BOOLEAN) }),
    ),
  schedule: scheduleShape,
  workflow: () =>
    about(
      "Fired by another flow's call or, with after, when another flow's run ends.",
      optionalSettings({
        after: about("The flow to follow.", TEXT),
        on: about(
          "How its run must have ended. Default: succeeded.",
          either(`one or a list of ${ENDINGS.join(", ")}`, oneOf(...ENDINGS), listOf(oneOf(...ENDINGS), 1)),
        ),
      }),
    ),
  webhook: () =>
    about(
      "Fired by a signed POST to /v1/hooks/FLOW/TRIGGER.",
      settings({
        secret: about(
          "The name of the secret that signs it.",
          matching(/^[A-Za-z]\w*$/, "a secret's name, such as github, and never the secret itself"),
        ),
      }),
    ),
  file: () =>
    about(
      "Fires once for each version of a matching file.",
      either(
        'a pattern, or a map with "path"',
        TEXT,
        settings(
          { path: about("A pattern such as /srv/inbox/*.csv.", TEXT) },
          {
            stable: about("For how long the file must not have changed. Default: 10s.", DURATION),
            agent: about(
              "Whose files: an agent's name, or the labels of several. Default: the server's.",
              agentShape(),
            ),
          },
        ),
      ),
    ),
};

export type TriggerKind = keyof typeof KINDS;
export const TRIGGER_KINDS = Object.keys(KINDS) as TriggerKind[];

export interface Trigger extends Pick<Declaration, "schedule" | "files"> {
  kind: TriggerKind;
  /** Values for the flow's inputs, which a caller's own replace. */
  input: JsonObject;
  /** Those that have `${{ }}`. Only a loaded flow has them, not the catalog. */
  compute?: (seen: Parameters<ComputeInput>[0], given: JsonObject, nowMs: number) => JsonObject;
  /** The names of those. */
  computed?: string[];
  confirm?: boolean;
  description?: string;
  after?: { flow: string; on: EndStatus[] };
  /** Its name. */
  secret?: string;
}

interface Surroundings {
  inputs: Map<string, Input>;
  calendars: ReadonlyMap<string, Calendar>;
  computed: ComputedInputs;
  folder: string | undefined;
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

export function readTriggers(section: Field | undefined, around: Surroundings): Map<string, Trigger> {
  if (!section) return new Map([["manual", { kind: "manual", input: {} }]]);
  if (section.entries.size === 0) section.report("trigger.missing", 'Name a trigger here, or leave "triggers" out.');
  return new Map(section.pairs().map(([name, field]) => [name, readTrigger(name, field, around)]));
}

/** Whether it fires without a person or a call, and so has a state and a record on a server. */
export function isAutomatic({ kind, after }: Trigger): boolean {
  return kind !== "manual" && (kind !== "workflow" || after !== undefined);
}

function readTrigger(name: string, field: Field, around: Surroundings): Trigger {
  const kind = chooseKey(field, "kind", TRIGGER_KINDS, () => ["input", "description"]) as TriggerKind | undefined;
  if (kind) checkShape(field, triggerShape(kind), `"${name}"`);
  const trigger: Trigger = { kind: kind ?? "manual", ...inputValues(field.get("input"), around) };
  const [description, setting] = [field.get("description"), kind && field.get(kind)];
  if (description) trigger.description = description.text;
  if (!setting || setting.isRejected) return trigger;
  if (kind === "manual" && setting.get("confirm")?.value === true) trigger.confirm = true;
  if (kind === "schedule") trigger.schedule = readSchedule(setting, around.calendars);
  if (kind === "workflow" && setting.entries.size > 0) trigger.after = readAfter(setting);
  if (kind === "webhook") trigger.secret = setting.get("secret")?.text;
  if (kind === "file") trigger.files = readFiles(setting, around.folder);
  if (isAutomatic(trigger)) requireInputs(field, around.inputs);
  return trigger;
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

function readAfter(setting: Field): Trigger["after"] {
  const [after, on] = [setting.get("after"), setting.get("on")];
  if (!after) on?.report("key.missing", '"on" needs "after", which names the flow to follow.');
  else if (!FLOW_NAME.test(after.text)) after.report("value.invalid", `"after" must be ${FLOW_NAME_RULE}.`);
  const words = on ? itemsOf(on).map(({ text }) => text) : ["succeeded"];
  const statuses = words.flatMap((word) => (word === "completed" ? ["succeeded", "failed"] : word));
  return after && { flow: after.text, on: statuses as EndStatus[] };
}

function readFiles(setting: Field, folder: string | undefined): Trigger["files"] {
  const [path, named] = [setting.main("path"), setting.get("agent")];
  if (isTemplated(path) || path.text === "") path.report("value.invalid", "Write a pattern, such as /srv/inbox/*.csv.");
  else if (named && !isAbsolute(path.text)) path.report("value.invalid", "On an agent, this path must begin with /.");
  else if (folder === undefined && !isAbsolute(path.text))
    path.report("value.invalid", "A flow that is sent to a server has no folder, so this path must begin with /.");
  const stableMs = parseDurationMs(setting.get("stable")?.text) ?? DEFAULT_STABLE_MS;
  return {
    pattern: path.text,
    folder: (named ? undefined : folder) ?? "/",
    stableMs,
    ...(named && { agent: fixedSelector(named) }),
  };
}

function inputValues(
  section: Field | undefined,
  around: Surroundings,
): Pick<Trigger, "input" | "compute" | "computed"> {
  const values: [string, Json][] = [];
  const parts: [string, ComputeInput][] = [];
  for (const [name, { key, value }] of section?.entries ?? []) {
    const input = around.inputs.get(name);
    if (!input) key.reportUnknown("input", name, around.inputs.keys());
    else if (hasTemplate(value)) parts.push([name, around.computed.compile(value)]);
    else values.push([name, writtenValue(name, input, value)]);
  }
  const compute: Trigger["compute"] = (seen, given, nowMs) =>
    Object.fromEntries(
      parts.filter(([name]) => !Object.hasOwn(given, name)).map(([name, part]) => [name, part(seen, nowMs)]),
    );
  return {
    input: Object.fromEntries(values),
    ...(parts.length > 0 && { compute, computed: parts.map(([name]) => name) }),
  };
}
