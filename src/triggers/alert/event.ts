import { isObject, type Json, type JsonObject, member } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { TriggerEvent } from "../kind.ts";

const MAX_SUBJECT_LENGTH = 200;

/** `match` has the values that each label may have. */
export type AlertSettings = { secret: string; match: [label: string, values: string[]][]; holdMs: number };

/** A test may leave out any member of the alert. */
export function eventOf({ match, holdMs }: AlertSettings, facts: JsonObject, nowMs: number): TriggerEvent<never> {
  const { alert } = facts;
  const labels = member(alert, "labels");
  const pairs = Object.entries(isObject(labels) ? labels : {}).sort(([a], [b]) => (a < b ? -1 : 1));
  const others = pairs.flatMap(([name, value]) => (name === "alertname" ? [] : `${name}=${value}`));
  const subject = [member(labels, "alertname") ?? "Alert", ...others].join(" ").slice(0, MAX_SUBJECT_LENGTH);
  const startedAt = timeOf(member(alert, "startsAt")) ?? nowMs;
  const episode = { of: digestOf(pairs), startedAt, sender: digestOf(member(alert, "externalURL") ?? ""), holdMs };
  // To Prometheus, a missing label is an empty one.
  const isMatch = match.every(([name, values]) => values.includes(String(member(labels, name) ?? "")));
  const refusal = isMatch ? undefined : new Refusal("conflict", "Its labels do not match");
  if (member(alert, "status") !== "resolved") return refusal ? { subject, refusal } : { subject, facts, episode };
  // One that does not match may be held under an earlier `match`.
  const endedAt = Math.max(startedAt, timeOf(member(alert, "endsAt")) ?? nowMs);
  return { subject, refusal, episode: { ...episode, endedAt } };
}

function timeOf(text: Json | undefined): number | undefined {
  const ms = Date.parse(String(text));
  return Number.isNaN(ms) ? undefined : ms;
}
