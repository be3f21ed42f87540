// How a server reads flows: a small one at once, and a large one on another thread, so that it holds up nobody.
import type { Review } from "../../catalog/dialect.ts";
import { parseJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { inSlices, type Sliced } from "../../expressions/slices.ts";
import { type DeclaredFlow, type FlowSource, InvalidFlow } from "../compile/checked.ts";
import { type Declarations, type Flow, loadFlow, type PackedFlow } from "../compile/load.ts";
import { datesIn, isIcs, namedCalendarFiles } from "../files/calendar-files.ts";
import type { FlowReader } from "../files/flow-files.ts";
import { filesEntries } from "../files/listed-files.ts";
import { showsTasks } from "../files/subfolders.ts";
import { ifSmall } from "../read/effort.ts";
import { reportOversize } from "../read/oversize.ts";
import { formatProblems, type Problem } from "../read/problem.ts";
import { Source } from "../read/source.ts";
import { reviewFlow, revise } from "../revision.ts";
import { onThread } from "./threads.ts";

/** The outcome of a check. Only a small flow comes with its graph. */
export interface Verdict {
  source: FlowSource;
  named?: string;
  flow: Declarations | Flow | undefined;
  problems: Problem[];
  packed?: PackedFlow;
}

async function either<T>(text: string, here: () => T, elsewhere: () => Promise<T>): Promise<T> {
  // Many small ones together are long too.
  function* inTurn(): Sliced<{ result: T } | undefined> {
    yield;
    return ifSmall(text, here);
  }
  const small = await inSlices(inTurn());
  return small ? small.result : elsewhere();
}

async function oversize({ file, source: text }: FlowSource, limits: Limits): Promise<Problem[] | undefined> {
  const source = new Source(file, text);
  await inSlices(reportOversize(source, limits));
  return source.problems.length > 0 ? source.problems : undefined;
}

export async function judgeInBackground(source: FlowSource, limits: Limits): Promise<Verdict> {
  const verdict = await either<Omit<Verdict, "source">>(
    source.source,
    () => loadFlow(source.source, { ...source, limits }),
    async () => {
      const problems = await oversize(source, limits);
      if (problems) return { flow: undefined, problems };
      const { declarations, ...rest } = await onThread("check", source, limits);
      return { ...rest, flow: declarations ? (parseJson(declarations) as unknown as Declarations) : undefined };
    },
  );
  return { ...verdict, source };
}

export function accepted({ source, flow, problems, packed }: Verdict): DeclaredFlow {
  if (!flow) throw new InvalidFlow(formatProblems(problems, source.source), problems);
  return { ...source, flow, packed };
}

export async function checkInBackground(source: FlowSource, limits: Limits): Promise<DeclaredFlow> {
  return accepted(await judgeInBackground(source, limits));
}

export function reviewInBackground(source: FlowSource, limits: Limits): Promise<Review> {
  return either(
    source.source,
    () => reviewFlow(source, limits),
    async () => {
      const problems = (await oversize(source, limits))?.map((problem) => ({ ...problem, severity: "error" as const }));
      return problems ? { problems } : onThread("reviewFlow", source, limits);
    },
  );
}

/** Only files make it read either text. */
export async function reviseInBackground(saved: FlowSource, text: string, limits: Limits): Promise<FlowSource> {
  const here = (): FlowSource => revise(saved, text, limits);
  return saved.calendars || saved.files
    ? either(saved.source + text, here, () => onThread("revise", saved, text, limits))
    : here();
}

export function showsTasksInBackground(text: string): Promise<boolean> {
  return either(
    text,
    () => showsTasks(text),
    () => onThread("showsTasks", text),
  );
}

export const BACKGROUND_READER: FlowReader = {
  filesEntries: (source, limits) =>
    either(
      source.source,
      () => filesEntries(source, limits),
      async () => ((await oversize(source, limits)) ? [] : onThread("filesEntries", source, limits)),
    ),
  namedFiles: (source, limits) =>
    either(
      source.source,
      () => namedCalendarFiles(source, limits),
      async () => ((await oversize(source, limits)) ? [] : onThread("namedCalendarFiles", source, limits)),
    ),
  // A rule of an .ics file may take long to give no day at all.
  datesIn: async (text, file, order) => {
    const elsewhere = async (): Promise<string[]> => onThread("datesIn", text, file, order);
    return isIcs(text, file)
      ? elsewhere()
      : either<string[] | Promise<string[]>>(text, () => datesIn(text, file, order), elsewhere);
  },
  problems: async (source, limits) => (await judgeInBackground(source, limits)).problems,
};
