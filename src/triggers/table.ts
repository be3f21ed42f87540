import { stringifyJson } from "../expressions/json.ts";
import { alert } from "./alert/kind.ts";
import { email } from "./email/kind.ts";
import { file } from "./file/kind.ts";
import type { StoredKind, TriggerKind } from "./kind.ts";
import { manual } from "./manual/kind.ts";
import { message } from "./message/kind.ts";
import { schedule } from "./schedule/kind.ts";
import { type Declaration, settingsOf } from "./trigger.ts";
import { webhook } from "./webhook/kind.ts";
import { workflow } from "./workflow/kind.ts";

/** By the key that a flow writes. */
export const KINDS: Record<string, TriggerKind> = { manual, schedule, workflow, webhook, alert, file, message, email };

/** Those too that a dialect adds, and no flow can write. */
export const STORED_KINDS = new Map<string, StoredKind>(Object.entries(KINDS));

/** Whatever has times is a schedule, such as an alert's check. A newer server may have stored a kind that this one lacks. */
export function kindOf(trigger: Pick<Declaration, "kind" | "schedule">): StoredKind | undefined {
  return trigger.schedule ? schedule : STORED_KINDS.get(trigger.kind);
}

export function identityOf(trigger: Declaration): string {
  const settings = settingsOf(trigger);
  return stringifyJson([trigger.kind, kindOf(trigger)?.identity?.(settings) ?? settings]);
}
