import type { Launch } from "../engine/run.ts";
import { type JsonObject, keysOf } from "../expressions/json.ts";
import { type Limits, payloadProblem } from "../expressions/limits.ts";
import { advice } from "../expressions/suggest.ts";
import { SUMMARIZED_VALUES } from "../expressions/summarize.ts";
import { Refusal } from "../runtime/refusal.ts";
import { kindOf } from "../triggers/table.ts";
import type { ComputeInput } from "./compile/computed-input.ts";
import type { Declarations, Flow } from "./compile/load.ts";
import { isAutomatic } from "./compile/triggers.ts";
import { type Fired, timeOf, triggerFacts } from "./values/fired.ts";
import { bind, InputError, inputsFromText } from "./values/inputs.ts";
import { type SettingSource, settingsFor } from "./values/settings.ts";

export interface StartRequest {
  trigger?: string;
  input?: JsonObject;
  /** Inputs as typed on a command line, each read by its declared type. */
  textInput?: Record<string, string>;
  fired?: Fired;
}

export type Start = Pick<Launch, "trigger" | "input" | "settings" | "key" | "labels">;

export class Unconfirmed extends Refusal {
  constructor(readonly trigger: string) {
    super("conflict", `The trigger "${trigger}" asks first. Send "confirmed": true to start it.`);
  }
}

/** Settles the trigger, inputs, key and labels of a run, or refuses the request. Load the sandbox first, if the flow needs it. */
export function prepareStart(
  flow: Flow,
  request: StartRequest,
  kind: string,
  limits: Limits,
  source: SettingSource,
  nowMs: number = Date.now(),
): Start {
  const trigger = chooseTrigger(flow, request.trigger, kind);
  const { input: typed = {}, textInput } = request;
  // This refuses a mass of unknown inputs before they are copied.
  if (keysOf(typed).length > SUMMARIZED_VALUES) bind(flow, typed, []);
  const given = textInput ? { ...typed, ...inputsFromText(flow, textInput, limits) } : typed;
  const [written, fired = {}] = [flow.triggers[trigger], request.fired];
  const settings = settingsFor(flow.name, flow.settings, source);
  const seen = seenByTrigger(flow, trigger, fired, settings, nowMs);
  const input = bindInputs(flow, trigger, { ...written?.compute?.(seen, given, nowMs), ...given });
  const problem = payloadProblem("The run's input", input, limits);
  if (problem) throw new InputError(problem);
  return { trigger, input, ...(settings && { settings }), ...flow.nameRun?.({ ...seen, inputs: input }, nowMs) };
}

/** Adds to a made-up event the members that a real one always has. */
export function completed(flow: Flow, name: string | undefined, fired: Fired): Fired {
  const [only, second] = Object.values(flow.triggers);
  const trigger = name !== undefined ? flow.triggers[name] : second ? undefined : only;
  const event = trigger && fired.facts && kindOf(trigger)?.eventOf?.(trigger, fired.facts, Date.now());
  return event ? { ...fired, facts: { ...fired.facts, ...event.facts } } : fired;
}

/** Which of the trigger's keys skips an event that somebody has made up, if one does. */
export function skippedBy(
  flow: Flow,
  request: StartRequest,
  source: SettingSource,
  nowMs = Date.now(),
): "if" | "match" | undefined {
  const [name, { fired }] = [chooseTrigger(flow, request.trigger, "manual"), request];
  if (!fired?.facts) return undefined;
  const trigger = flow.triggers[name];
  const event = trigger && kindOf(trigger)?.eventOf?.(trigger, fired.facts, nowMs);
  if (event && !event.facts) return "match";
  const seen = seenByTrigger(flow, name, fired, settingsFor(flow.name, flow.settings, source), nowMs);
  return trigger?.evaluate?.("if", seen, nowMs) === false ? "if" : undefined;
}

/** What the expressions of a trigger see. */
export function seenByTrigger(
  flow: Flow,
  name: string,
  fired: Fired,
  settings: Start["settings"],
  nowMs: number,
): Parameters<ComputeInput>[0] {
  const trigger = triggerFacts(name, flow.triggers[name], fired, nowMs);
  return { trigger, run: { time: timeOf(fired, nowMs) }, settings: settings ?? {} };
}

/** The named trigger, or else the only one of the kind. A person may fire any by name; a call only a `workflow` one. */
export function chooseTrigger(flow: Declarations, name: string | undefined, kind: string): string {
  const all = Object.entries(flow.triggers).flatMap(([key, { rules }]) => (rules?.signal ? [] : key));
  if (name !== undefined && flow.triggers[name]?.rules?.signal)
    throw new InputError(`The trigger "${name}" sends a signal, and starts no run.`);
  const ofKind = Object.entries(flow.triggers).flatMap(([key, of]) =>
    of.kind === kind && !isAutomatic(of) ? key : [],
  );
  const allowed = kind === "manual" ? all : ofKind;
  const [only, second] = ofKind;
  if (allowed.length === 0) {
    throw new InputError(`"${flow.name}" cannot be called. Give it a trigger such as "called: { workflow: {} }".`);
  }
  if (name !== undefined) {
    if (allowed.includes(name)) return name;
    const noun = kind === "manual" ? "trigger" : `${kind} trigger`;
    throw new InputError(`"${flow.name}" has no ${noun} ${JSON.stringify(name)}. ${advice(name, allowed)}`);
  }
  if (only !== undefined && second === undefined) return only;
  const [count, choices] = only === undefined ? ["no", allowed] : ["more than one", ofKind];
  throw new InputError(`"${flow.name}" has ${count} ${kind} trigger. Name one of: ${choices.join(", ")}.`);
}

/** A run's inputs: what was given, else the trigger's value, else the default. */
export function bindInputs(flow: Flow, trigger: string, given: JsonObject): JsonObject {
  return bind(flow, { ...flow.triggers[trigger]?.input, ...given });
}
