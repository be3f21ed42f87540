import type { RunEvent } from "../../engine/events.ts";
import type { RunView } from "../../engine/state.ts";
import type { AuditEntry } from "../../store/audit.ts";
import { type Intervention, type StoredMessage, senderOf } from "../../store/run-records.ts";

const ACTIONS = new Map([
  ["started", "run.start"],
  ["approved", "run.approve"],
  ["rejected", "run.reject"],
  ["requeued", "run.requeue"],
  ["unlocked", "lock.break"],
]);

function actionOf(event: RunEvent, intervention: Intervention | undefined): string | undefined {
  if (["pause", "resume", "cancel", "migrate", "acknowledge"].includes(event.type)) return `run.${event.type}`;
  const named = intervention && ACTIONS.get(intervention.action);
  return named ?? (event.type === "control" ? `run.${event.command.op}` : intervention && "run.resolve");
}

/** What the audit says of an event, if it is an operator's. What workers and timers do is only in the journal. */
export function auditEntryFor(
  run: RunView,
  event: RunEvent,
  by: string,
  intervention: Intervention | undefined,
): AuditEntry | undefined {
  const action = actionOf(event, intervention);
  if (!action) return undefined;
  const parts = [
    run.attempt(intervention?.attempt ?? 0)?.task,
    action === "run.resolve" ? intervention?.action : intervention?.lock,
    event.type === "cancel" && event.force && "Forced",
    event.type === "cancel" ? event.reason : intervention?.note,
  ];
  const { namespace, flow, id, rerunOf } = run.head;
  if (action === "run.start" && rerunOf)
    return { namespace, by, action: "run.rerun", target: flow, run: id, detail: `Of ${rerunOf}` };
  const detail = parts.filter(Boolean).join(": ") || undefined;
  return { namespace, by, via: intervention?.via, action, target: flow, run: id, detail };
}

/** Of a publication that is given up. */
export function discardEntry({ id, namespace, to }: StoredMessage, detail: string): AuditEntry {
  return { namespace, by: "server", action: "notification.discard", target: to, run: senderOf({ id }), detail };
}
