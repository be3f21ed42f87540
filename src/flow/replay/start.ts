import type { Host } from "../../engine/kind.ts";
import type { Launch, Outcome, RunHead } from "../../engine/run.ts";
import type { Json, JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Flow } from "../compile/load.ts";
import { prepareStart, seenByTrigger } from "../start.ts";
import { firedOf } from "../values/fired.ts";
import type { SettingSource } from "../values/settings.ts";
import { isSameJson } from "../values/values.ts";

/** What a recorded run is played through. */
export interface Stage {
  /** The version that the run has, and the text that would take its place. */
  before: Flow;
  after: Flow;
  limits: Limits;
  /** For what the run has no record of. */
  settings: SettingSource;
  hosts: Host[];
  /** The flow of a run that it has called, if that is still stored. */
  flowOf(run: string): Promise<string | undefined>;
  /** Whether that run would end as it did, with the other flows that change. */
  endsAlike(run: string, flow: string): Promise<boolean>;
  /** Undefined if it meets a limit. */
  runScript(input: Json): Promise<Outcome | undefined>;
  /** The doubtful inputs that count as given. */
  given?: string[];
}

/** How the new text would have started the run. Throws a Refusal if it would not. */
export function launchAgain(head: RunHead, { before, after, limits, settings, given = [] }: Stage): Launch {
  const { namespace, dialect, definition, flow, flowVersion, startedBy, requester, depth, masks } = head;
  const leftOut = perhapsLeftOut(head, before).filter((key) => !given.includes(key));
  const input = Object.fromEntries(Object.entries(head.input).filter(([key]) => !leftOut.includes(key)));
  const request = { trigger: head.trigger, input, fired: firedOf(head) };
  const source = { ...settings, get: (name: string) => head.settings?.[name] ?? settings.get(name) };
  const start = prepareStart(after, request, "manual", limits, source, head.createdAt);
  const holds = (flow: Flow): unknown =>
    flow.triggers[head.trigger]?.evaluate?.(
      "if",
      seenByTrigger(flow, head.trigger, request.fired, { ...head.settings, ...start.settings }, head.createdAt),
      head.createdAt,
    );
  // A start by hand has no event, and asks no condition.
  if (request.fired.facts && holds(after) === false && holds(before) !== false)
    throw new Refusal("conflict", `The trigger "${head.trigger}" would skip its event.`);
  // The rest of `extra` is what the run has gathered since.
  const extra = Object.fromEntries(Object.entries(head.extra).filter(([key]) => key === "fired" || key === "secret"));
  return { namespace, dialect, definition, flow, flowVersion, startedBy, requester, depth, masks, extra, ...start };
}

/** The inputs that would have another value if the start left them out. A run does not tell whether it did. */
export function doubtfulInputs(head: RunHead, { before, after }: Stage): string[] {
  const unchanged = perhapsLeftOut(head, after);
  return perhapsLeftOut(head, before).filter((key) => Object.hasOwn(after.inputs, key) && !unchanged.includes(key));
}

/** The inputs that have the value which the flow supplies. */
function perhapsLeftOut(head: RunHead, flow: Flow): string[] {
  const { trigger: name, createdAt, settings = {} } = head;
  const [trigger, fired] = [flow.triggers[name], firedOf(head)];
  const supplied: JsonObject = { ...trigger?.input };
  try {
    Object.assign(supplied, trigger?.compute?.(seenByTrigger(flow, name, fired, settings, createdAt), {}, createdAt));
  } catch {
    // It was started by hand, with values for what its trigger works out from an event.
    return [];
  }
  const usual = (key: string) => (Object.hasOwn(supplied, key) ? supplied[key] : flow.inputs[key]?.default);
  return Object.keys(head.input).filter((key) => isSameJson(head.input[key], usual(key)));
}
