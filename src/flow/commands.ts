import type { Resolution } from "../engine/run.ts";
import type { Json, JsonObject } from "../expressions/json.ts";

/** The items that an attempt is in, from the outermost. Each is the attempt of an `each`, and an index. */
export type ItemPath = [each: number, index: number][];

/** What an operator, or a calling run, can tell the run of a flow. Whoever sends one has checked that it fits. */
export type Command =
  /** From the failure, or from one of the flow's own tasks. `items` runs again the failed items that an `each` tolerated, and `item` or `path` only one. */
  | { op: "retry"; from?: string; items?: boolean; item?: number; path?: ItemPath }
  /** From the parent, which is being retried and waits for this run again. */
  | { op: "resume" }
  /** Tries again the undos that failed or were skipped. From the run that called it, it also undoes a success. */
  | { op: "undo"; caller?: string }
  /** In an ended run, counts a failed attempt as done, so that a retry goes on after it. */
  | { op: "excuse"; attempt: number; resolved: Resolution; output: Json }
  | { op: "signal"; name: string; data: Json; once?: string }
  | { op: "answer"; attempt: number; answer: Answer };

export const RESUME: Command = { op: "resume" };

export type Answer = { approved: boolean; by: string; comment: string | null; fields: JsonObject };
