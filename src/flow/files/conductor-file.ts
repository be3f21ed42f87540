import { isObject, type Json, member } from "../../expressions/json.ts";
import type { FlowSource } from "../compile/checked.ts";

/** A flow may be written as JSON too, but its tasks are a map where Conductor's are a list. */
export function isConductorFile({ file, source }: FlowSource): boolean {
  const isNamedJson = /\.json$/i.test(file);
  try {
    const json: Json = JSON.parse(source.trimStart());
    const tasks = member(json, "tasks");
    return isNamedJson ? !isObject(tasks) : Array.isArray(tasks ?? json);
  } catch {
    return isNamedJson;
  }
}
