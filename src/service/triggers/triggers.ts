import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { demand, demandReach, type Principal, reaches } from "../../access/principal.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { ABSENT, RECORD_LENGTH } from "../../store/triggers.ts";
import { fireEvent } from "../../triggers/events/arrival.ts";
import type { HookRequest } from "../../triggers/kind.ts";
import { settle } from "../../triggers/schedule/settle.ts";
import { kindOf } from "../../triggers/table.ts";
import { settingsOf, type Trigger, triggerId } from "../../triggers/trigger.ts";
import { findRepository, WHICH } from "../definitions/definitions.ts";
import type { Needs } from "../needs.ts";
import { type Operation, operation } from "../operation.ts";
import { countUpTo } from "../request.ts";
import {
  FIRING,
  RECORD,
  recordOf,
  TRIGGER,
  type TriggerJson,
  type TriggerNeeds,
  type TriggerRecord,
  triggerJson,
} from "./trigger-json.ts";

/** Working out the next times of thousands must not hold up the runs. */
const TRIGGERS_PER_TURN = 50;

const LIMIT = countUpTo(RECORD_LENGTH).default(100);
export const NAMED = z.strictObject({ flow: z.string(), trigger: z.string() });

/** Those of flows, and what other dialects watch. The latter may start anything, so a caller who is limited has none. */
async function namedTriggers(
  { store, flows }: Pick<TriggerNeeds, "store" | "flows">,
  caller: Principal,
  filter: { owner?: string; kind?: string },
): Promise<Trigger[]> {
  const rows = await store.triggers.list<Trigger>(filter);
  return rows.filter((row) => row.dialect === flows.name || (!caller.flows && !row.schedule));
}

export async function findTrigger(
  { store, flows }: TriggerNeeds,
  caller: Principal,
  { flow, trigger }: z.output<typeof NAMED>,
): Promise<Trigger> {
  demandReach(caller, "flows", flow);
  const rows = await namedTriggers({ store, flows }, caller, { owner: flow });
  const row = rows.find(({ owner, name }) => owner === flow && name === trigger);
  if (row) return row;
  await flows.find(flow, caller);
  const names = rows.map(({ name }) => name);
  const hint = names.length > 0 ? ` ${advice(trigger, names)}` : "";
  throw new Refusal("missing", `"${flow}" has no trigger ${JSON.stringify(trigger)} that fires by itself.${hint}`);
}

/** A trigger that its flow no longer has is shown for as long as it keeps events that reached no run. */
export async function withMissed({ store }: Pick<Needs, "store">, absent: Trigger[]): Promise<Trigger[]> {
  const keepers: Trigger[] = [];
  for (const row of absent)
    if (row.hasMissedEvents && (await store.triggers.events.missedAfter(row.id, 0, 1)).length > 0) keepers.push(row);
  return keepers;
}

/** Also finds one of those. */
export async function findKeeper(
  needs: TriggerNeeds,
  caller: Principal,
  named: z.output<typeof NAMED>,
): Promise<Trigger> {
  demandReach(caller, "flows", named.flow);
  const absent = await namedTriggers(needs, caller, { owner: named.flow, kind: ABSENT });
  const found = absent.find(({ owner, name }) => owner === named.flow && name === named.trigger);
  return found?.hasMissedEvents ? found : findTrigger(needs, caller, named);
}

export const listTriggers = operation(
  {
    needs: "read",
    summary: "Lists the triggers that fire by themselves",
    request: z.strictObject({ flow: z.string().optional() }),
    answer: z.array(TRIGGER),
  },
  async (needs: TriggerNeeds, caller, { flow }) => {
    const absent = await namedTriggers(needs, caller, { owner: flow, kind: ABSENT });
    const rows = [...(await namedTriggers(needs, caller, { owner: flow })), ...(await withMissed(needs, absent))];
    const shown: TriggerJson[] = [];
    for (const row of rows.filter(({ owner }) => reaches(caller, "flows", owner)))
      if (shown.push(await triggerJson(needs, row, 1)) % TRIGGERS_PER_TURN === 0) await nextTurn();
    const nameOf = ({ flow, trigger }: TriggerJson): string => `${flow} ${trigger}`;
    return shown.sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
  },
);

export const getTrigger = operation(
  {
    needs: "read",
    summary: "Gives a trigger's next times, and what it fired and skipped, newest first",
    request: NAMED.extend({ limit: LIMIT }),
    answer: RECORD,
  },
  async (needs: TriggerNeeds, caller, request) =>
    recordOf(needs, await findKeeper(needs, caller, request), request.limit),
);

export const listTriggersOfDefinition = operation(
  {
    needs: "read",
    summary: "Lists the triggers that start a definition by themselves, each with its next times and its record",
    request: WHICH.extend({ limit: LIMIT }),
    answer: z.array(RECORD),
  },
  async (needs: TriggerNeeds, caller, { limit, ...which }) => {
    const { flow } = which;
    const [dialect, repository] = await findRepository(needs, caller, which);
    if (caller.flows && dialect.name !== needs.flows.name)
      throw new Refusal("forbidden", `A schedule may start any workflow, and ${caller.name} is limited to some.`);
    const absent = await needs.store.triggers.list<Trigger>({ dialect: dialect.name, owner: flow, kind: ABSENT });
    const rows = [...((await repository.triggersOf(flow)) as Trigger[]), ...(await withMissed(needs, absent))];
    rows.sort((a, b) => (a.name < b.name ? -1 : 1));
    const shown: TriggerRecord[] = [];
    for (const row of rows) {
      // All but a schedule can be addressed by its owner.
      shown.push({ ...(await recordOf(needs, row, limit)), ...(row.schedule && { flow }) });
      await nextTurn();
    }
    return shown;
  },
);

interface Switch {
  enabled: boolean;
  action: string;
  target: string;
  /** For a dialect that also notes the change. It is given the row under its lock, and may refuse. */
  extraOf?(row: Trigger): JsonObject;
}

/** Enables or disables a trigger of any dialect. */
export function switchTrigger(
  { scheduler, clock }: Pick<Needs, "scheduler" | "clock">,
  caller: Principal,
  { id }: Trigger,
  { enabled, action, target, extraOf }: Switch,
): Promise<Trigger> {
  demand(caller, "operate");
  return scheduler.change(id, { by: caller.name, action, target }, (row) =>
    settle(row, { ...row, enabled, extra: extraOf?.(row) ?? row.extra }, clock.now()),
  );
}

const SWITCH = NAMED.extend({ when: z.string().optional().describe("Gives 409 unless the trigger's is still this") });

function switching(
  verb: "enable" | "disable",
  summary: string,
): Operation<typeof SWITCH, typeof TRIGGER, TriggerNeeds> {
  return operation({ needs: "operate", summary, request: SWITCH, answer: TRIGGER }, async (needs, caller, request) => {
    const row = await findTrigger(needs, caller, request);
    const { when } = await triggerJson(needs, row, 1);
    demandUnchanged(request.when, when, `The trigger has been changed meanwhile, to ${when}.`);
    const change = { enabled: verb === "enable", action: `trigger.${verb}`, target: `${row.owner}.${row.name}` };
    return triggerJson(needs, await switchTrigger(needs, caller, row, change));
  });
}

export const enableTrigger = switching("enable", "Lets a trigger fire from now on");
export const disableTrigger = switching("disable", "Stops a trigger from firing");

/** The trigger's kind checks the sender. */
export const receiveHook = operation(
  {
    needs: "public",
    summary: "Fires a webhook or alert trigger. The request must show the trigger's secret, as its kind and scheme say",
    request: NAMED,
    answer: z.object({ run: z.string().nullable(), repeated: z.boolean(), outcome: FIRING.shape.outcome.optional() }),
  },
  async ({ store, catalog, flows, scheduler }: TriggerNeeds, _caller, { flow, trigger }, sent: HookRequest) => {
    const [row] = await store.triggers.list<Trigger>({ id: triggerId(store.namespace, flows.name, flow, trigger) });
    const kind = row && kindOf(row);
    if (!row || !kind?.receive) throw new Refusal("missing", "There is no such webhook.");
    await catalog.refresh();
    return kind.receive(settingsOf(row), sent, (event) => fireEvent(scheduler.needs, row, event), scheduler.server);
  },
);
