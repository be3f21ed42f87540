import type { JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { Delivery } from "../../runtime/definitions.ts";
import type { Shown } from "../../runtime/sealing/shown.ts";
import type { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Notice } from "../events/actions.ts";
import type { WorkflowView } from "../views/workflow.ts";
import type { WorkflowEvent } from "./changes.ts";

/** What a listener subscribes by. A task's change has no `event`. */
export type Change = {
  event?: WorkflowEvent;
  status: string;
  /** The workflow's `workflowStatusListenerEnabled`. */
  isEnabled: boolean;
  sink?: string;
};

/** A change as it is stored for one listener. */
export type Notification = Change & { run: string; body: JsonObject };

/** What sending takes. */
export interface Means extends Delivery {
  limits: Limits;
  publishers: Publishers;
  secret(name: string): string | undefined;
  toHandlers(notice: Notice): Promise<void>;
}

export interface Listener {
  wants(change: Change): boolean;
  send(notification: Notification, means: Means): Promise<void>;
}

export interface ListenerKind {
  /** The secret that sets it up. */
  name: string;
  /** Unset for the listener of tasks. */
  bodyOf?(workflow: Shown<WorkflowView>, event: WorkflowEvent): JsonObject;
  /** Throws if the secret is not valid. */
  read(secret: string): Listener;
}
