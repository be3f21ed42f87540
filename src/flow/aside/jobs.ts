// The work on a flow's text that may be long. Each job takes and gives plain data, so that any thread can do it.
import { stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { FlowSource } from "../compile/checked.ts";
import { loadFlow, packSavedFlow } from "../compile/load.ts";
import { datesIn, namedCalendarFiles } from "../files/calendar-files.ts";
import { showsTasks } from "../files/subfolders.ts";
import { reviewFlow, revise } from "../revision.ts";

/** The declarations are JSON, which keeps exact numbers. */
function check({ source, ...options }: FlowSource, limits: Limits) {
  const { flow, ...rest } = loadFlow(source, { ...options, limits });
  if (!flow) return { ...rest, declarations: undefined };
  const { name, description, inputs, triggers, alerts } = flow;
  return { ...rest, declarations: stringifyJson({ name, description, inputs, triggers, alerts }) };
}

export const JOBS = { check, reviewFlow, revise, packSavedFlow, namedCalendarFiles, datesIn, showsTasks };

export type Jobs = typeof JOBS;
