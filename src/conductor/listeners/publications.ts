import type { Publication } from "../../engine/events.ts";
import type { AppliedStep } from "../../engine/graph.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { type Rows, workflowStatus } from "../rows/rows.ts";
import type { WorkflowDef } from "../schemas/definitions.ts";
import { closingEvents, openingEvent, taskChanges, type WorkflowEvent } from "./changes.ts";
import type { Change, Listener, ListenerKind, Notification } from "./listener.ts";
import { taskNotification, workflowAt } from "./payloads.ts";

export type Subscriber = Pick<ListenerKind, "name" | "bodyOf"> & Pick<Listener, "wants">;

/** What each of these listeners is to be told of a step, in order. */
export function publicationsOf(step: AppliedStep, rows: Rows, def: WorkflowDef, to: Subscriber[]): Publication[] {
  const [{ head }, isEnabled] = [step.run, def.workflowStatusListenerEnabled];
  function publication(receiver: string, change: Change, body: JsonObject): Publication {
    const payload: Notification = { ...change, run: head.id, body };
    return { type: "publication", dialect: CONDUCTOR, receiver, atMs: step.nowMs, payload };
  }
  const events = [openingEvent(step) ?? [], closingEvents(step)].flat();
  return to.flatMap(({ name, bodyOf, wants }) => {
    if (!bodyOf)
      return taskChanges(rows, step).flatMap(({ row, status }) =>
        wants({ status, isEnabled }) ? publication(name, { status, isEnabled }, taskNotification(rows, row)) : [],
      );
    return events.flatMap((event: WorkflowEvent) => {
      const change = { event, status: workflowStatus(head), isEnabled, sink: def.workflowStatusListenerSink };
      return wants(change) ? publication(name, change, bodyOf(workflowAt(event, rows, def), event)) : [];
    });
  });
}
