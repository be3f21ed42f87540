import { isObject, type Json, member } from "../../expressions/json.ts";
import type { FlowSource } from "../compile/checked.ts";

/** A task definition has none of these. */
const WORKFLOW_KEYS = ["tasks", "version", "schemaVersion", "inputParameters", "outputParameters"];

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

/** A definition whose `tasks` is misspelled is still a workflow, so that the mistake is found. */
export function isWorkflow(json: Json): boolean {
  const isTaskList = (value: Json): boolean => Array.isArray(value) && !!member(value[0], "taskReferenceName");
  return (
    isObject(json) && Object.entries(json).some(([key, value]) => WORKFLOW_KEYS.includes(key) || isTaskList(value))
  );
}
