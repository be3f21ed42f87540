import type { Review } from "../catalog/dialect.ts";
import { type Limits, NO_LIMITS } from "../expressions/limits.ts";
import { type CalendarDates, calendarFiles } from "./calendars/calendars.ts";
import { checkPaths } from "./check/check-paths.ts";
import type { FlowSource } from "./compile/checked.ts";
import { entriesOf } from "./compile/listed-files.ts";
import { loadFlow } from "./compile/load.ts";
import { readDocument } from "./read/document.ts";
import { Source } from "./read/source.ts";

/** By each calendar that is a file, what decides its dates. */
function readings(text: string, limits: Limits): [name: string, reading: string][] {
  const files = calendarFiles(readDocument(new Source("", text), limits));
  return files.map(({ name, file, order }) => [name, JSON.stringify([file.text, order])]);
}

/** A new text for a saved flow. It keeps the file's name, the folder, and the files and calendars' dates that it still names. */
export function revise(before: FlowSource, source: string, limits: Limits): FlowSource {
  const listed = new Set(
    entriesOf(before.files && readDocument(new Source("", source), limits)).map(({ text }) => text),
  );
  const saved = { ...before, files: before.files?.filter(({ listedAs }) => listed.has(listedAs)) };
  if (!saved.calendars) return { ...saved, source };
  const dates = new Map(readings(saved.source, NO_LIMITS).map(([name, read]) => [read, saved.calendars?.[name]]));
  const kept = readings(source, limits).flatMap(([name, read]) => (dates.get(read) ? [[name, dates.get(read)]] : []));
  return { ...saved, source, calendars: kept.length > 0 ? (Object.fromEntries(kept) as CalendarDates) : undefined };
}

/** All that `baton check` would say. */
export function reviewFlow({ source, ...options }: FlowSource, limits: Limits): Review {
  const { flow, problems } = loadFlow(source, { ...options, limits });
  if (flow) return { name: flow.name, problems: checkPaths(flow.graph) };
  return { problems: problems.map((problem) => ({ ...problem, severity: "error" })) };
}
