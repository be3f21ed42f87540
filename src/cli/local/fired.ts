// The event that `baton run --fired` makes up.
import { isObject } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import type { Flow } from "../../flow/compile/load.ts";
import { seenByTrigger } from "../../flow/start.ts";
import { type Fired, TRIGGER_MEMBERS } from "../../flow/values/fired.ts";
import { LOCAL_SETTINGS, settingsFor } from "../../flow/values/settings.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { readJson } from "../options.ts";

export function readFired(text: string): Fired {
  const facts = readJson("--fired", text);
  if (!isObject(facts))
    throw new Refusal("invalid", '--fired must be a JSON object, such as {"body": {"ref": "main"}}.');
  const unknown = Object.keys(facts).find((name) => !TRIGGER_MEMBERS.has(name));
  if (unknown === undefined) return { facts };
  throw new Refusal(
    "invalid",
    `--fired has "${unknown}", which no trigger gives. ${advice(unknown, [...TRIGGER_MEMBERS])}`,
  );
}

export function demandCondition(flow: Flow, name: string, fired: Fired): void {
  const nowMs = Date.now();
  const seen = seenByTrigger(flow, name, fired, settingsFor(flow.name, flow.settings, LOCAL_SETTINGS), nowMs);
  if (flow.triggers[name]?.evaluate?.("if", seen, nowMs) === false)
    throw new Refusal("conflict", `The trigger "${name}" skips this event, since its "if" is false.`);
}
