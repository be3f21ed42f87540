// The work on a flow's text that may be long. Each job takes and gives plain data, so that any thread can do it.

import type { Limits } from "../../expressions/limits.ts";
import type { FlowSource } from "../compile/checked.ts";
import { declarationsText, loadFlow, packSavedFlow } from "../compile/load.ts";
import { datesIn, namedCalendarFiles } from "../files/calendar-files.ts";
import { filesEntries } from "../files/listed-files.ts";
import { showsTasks } from "../files/subfolders.ts";
import { reviewFlow, revise } from "../revision.ts";

function check({ source, ...options }: FlowSource, limits: Limits) {
  const { flow, pack, ...rest } = loadFlow(source, { ...options, limits });
  return { ...rest, packed: pack?.(), declarations: flow && declarationsText(flow) };
}

export const JOBS = { check, reviewFlow, revise, packSavedFlow, namedCalendarFiles, filesEntries, datesIn, showsTasks };

export type Jobs = typeof JOBS;
