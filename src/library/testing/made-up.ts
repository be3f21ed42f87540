// The agents and events that a test makes up.
import * as z from "zod";
import { AGENT } from "../../catalog/agents.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import type { FlowNeeds } from "../../flow/dialect.ts";
import { LABELS, NAME } from "../../service/agents/enrolment.ts";
import { firingJson } from "../../service/triggers/trigger-json.ts";
import { findTrigger } from "../../service/triggers/triggers.ts";
import { fireEvent } from "../../triggers/events/arrival.ts";
import { kindOf } from "../../triggers/table.ts";
import { settingsOf } from "../../triggers/trigger.ts";
import { adminIn } from "../direct-calls.ts";
import { BatonError } from "../errors.ts";
import type { Firing } from "../types.ts";
import { encode } from "../values.ts";

export const AGENTS = z.record(NAME, LABELS).default({});

export function enrol({ catalog }: FlowNeeds, agents: z.output<typeof AGENTS>): Promise<void> {
  return catalog.edit((editor) => {
    for (const [name, labels] of Object.entries(agents)) editor.set(AGENT, name, { name, labels });
  });
}

/** The event takes the way of a real one, through the trigger's `if`, `debounce` and `signal`. */
export async function fire(needs: FlowNeeds, flow: string, trigger: string, event: object): Promise<Firing> {
  const row = await findTrigger(needs, adminIn(needs), { flow, trigger });
  const { source, receive, eventOf, facts: known = [] } = kindOf(row) ?? {};
  if (!source && !receive)
    throw new BatonError("invalid", `"${trigger}" is a ${row.kind} trigger, which fires by itself in a test.`);
  const facts = encode(event) as JsonObject;
  const unknown = Object.keys(facts).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new BatonError("invalid", `A ${row.kind} trigger's event has no "${unknown}". ${advice(unknown, known)}`);
  const id = typeof facts.delivery === "string" ? facts.delivery : undefined;
  const at = needs.clock.now();
  const firing = await fireEvent(needs.scheduler.needs, row, eventOf?.(settingsOf(row), facts, at) ?? { facts, id });
  return firingJson(firing ?? { at, outcome: "skipped", reason: "It is a repeat, or it has resolved" });
}
