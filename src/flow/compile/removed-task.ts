import { REMOVED } from "../../engine/migration/removed.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Task } from "../model.ts";
import { Field } from "../read/field.ts";

/** Stands in for the task of an attempt that was made under an earlier version. */
export function removedTask({ task: name, replaced }: Attempt, { source }: Field): Task {
  const field = new Field(source, 0, { form: "scalar", text: name, value: name });
  const node = { name, kind: REMOVED, edges: [], reportsFailure: replaced?.type === "fail" };
  const parts = { body: undefined, cleanup: undefined, halves: undefined, lock: undefined, rate: undefined };
  return { ...parts, key: field, field, verb: replaced?.type, undo: undefined, links: [], node };
}
