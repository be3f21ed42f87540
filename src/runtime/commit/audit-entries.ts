import type { RunEvent } from "../../engine/events.ts";
import type { RunView } from "../../engine/state.ts";
import type { AuditEntry } from "../../store/audit.ts";
import type { Intervention } from "../../store/store.ts";

const ACTIONS = new Map([
  ["started", "run.start"],
  ["approved", "run.approve"],
  ["rejected", "run.reject"],
  ["requeued", "run.requeue"],
  ["unlocked", "lock.break"],
]);

function actionOf(event: RunEvent, deed: Intervention | undefined): string | undefined {
  if (["pause", "resume", "cancel"].includes(event.type)) return `run.${event.type}`;
  const named = deed && ACTIONS.get(deed.action);
  return named ?? (event.type === "control" ? `run.${event.command.op}` : deed && "run.resolve");
}

/** What the audit says of an event, if it is an operator's. What workers and timers do is only in the journal. */
export function auditEntryFor(
  run: RunView,
  event: RunEvent,
  by: string,
  deed: Intervention | undefined,
): AuditEntry | undefined {
  const action = actionOf(event, deed);
  if (!action) return undefined;
  const parts = [
    run.attempt(deed?.attempt ?? 0)?.task,
    action === "run.resolve" ? deed?.action : deed?.lock,
    event.type === "cancel" && event.force && "Forced",
    event.type === "cancel" ? event.reason : deed?.note,
  ];
  return { by, action, target: run.head.flow, run: run.head.id, detail: parts.filter(Boolean).join(": ") || undefined };
}
