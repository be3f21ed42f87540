import type { RunHead } from "../../engine/run.ts";

/** What Conductor knows of a run beyond what the engine does. */
export type Extra = {
  correlationId?: string;
  taskToDomain?: Record<string, string>;
  createdBy?: string;
  failedTaskId?: string;
};

export function extraOf(head: RunHead): Extra {
  return head.extra as Extra;
}
