import * as z from "zod";
import { Refusal } from "../../runtime/refusal.ts";
import { fireEvent } from "../../triggers/fire.ts";
import type { HookRequest } from "../../triggers/kind.ts";
import { kindOf } from "../../triggers/table.ts";
import { settingsOf, type Trigger, triggerId } from "../../triggers/trigger.ts";
import { operation } from "../operation.ts";
import type { TriggerNeeds } from "./trigger-json.ts";
import { NAMED } from "./triggers.ts";

/** The trigger's kind checks the sender. */
export const receiveHook = operation(
  {
    needs: "public",
    summary: "Fires a webhook trigger. X-Hub-Signature-256 must have the body's HMAC-SHA256",
    request: NAMED,
    answer: z.object({ run: z.string().nullable(), repeated: z.boolean() }),
  },
  async ({ store, catalog, flows, scheduler }: TriggerNeeds, _caller, { flow, trigger }, sent: HookRequest) => {
    const [row] = await store.triggers.list<Trigger>({ id: triggerId(flows.name, flow, trigger) });
    const kind = row && kindOf(row);
    if (!row || !kind?.receive) throw new Refusal("missing", "There is no such webhook.");
    await catalog.refresh();
    return kind.receive(settingsOf(row), sent, (event) => fireEvent(scheduler.needs, row, event), scheduler.server);
  },
);
