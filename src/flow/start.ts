import type { Launch } from "../engine/run.ts";
import type { JsonObject } from "../expressions/json.ts";
import { type Limits, payloadProblem } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";
import { bindInputs, chooseTrigger, InputError, inputsFromText } from "./inputs.ts";
import type { Flow } from "./load.ts";
import { type Fired, timeOf, triggerFacts } from "./triggers/fired.ts";
import type { TriggerKind } from "./triggers.ts";

export interface StartRequest {
  trigger?: string;
  input?: JsonObject;
  /** Inputs as typed on a command line, each read by its declared type. */
  textInput?: Record<string, string>;
  fired?: Fired;
}

/** Settles the trigger and inputs of a run, or refuses the request. Load the sandbox first, if the flow needs it. */
export function prepareStart(
  flow: Flow,
  request: StartRequest,
  kind: TriggerKind,
  limits: Limits,
  nowMs: number = Date.now(),
): Pick<Launch, "trigger" | "input"> {
  try {
    const trigger = chooseTrigger(flow, request.trigger, kind);
    const given = { ...request.input, ...inputsFromText(flow, request.textInput ?? {}) };
    const [written, fired = {}] = [flow.triggers[trigger], request.fired];
    const seen = { trigger: triggerFacts(trigger, written, fired, nowMs), run: { time: timeOf(fired, nowMs) } };
    const input = bindInputs(flow, trigger, { ...written?.compute?.(seen, given, nowMs), ...given });
    const problem = payloadProblem("The run's input", input, limits);
    if (problem) throw new InputError(problem);
    return { trigger, input };
  } catch (error) {
    throw error instanceof InputError ? new Refusal("invalid", error.message) : error;
  }
}
