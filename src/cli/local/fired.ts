// The event that `baton run --fired` makes up.
import { isObject } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import { type Fired, TRIGGER_MEMBERS } from "../../flow/values/fired.ts";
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
