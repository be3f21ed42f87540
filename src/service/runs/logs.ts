import * as z from "zod";
import { attemptId, MAX_ATTEMPTS } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import { isHeadFull } from "../../runtime/dispatch/attempt-log.ts";
import { shownLog } from "../../runtime/sealing/shown.ts";
import type { RunProgress } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";
import { WAIT_MS, WHOLE_NUMBER } from "../request.ts";
import { MASKED, TIME, timeText } from "../shapes.ts";
import { ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { itemIndex } from "./run-json.ts";

const QUERY = ONE_RUN.extend({
  after: WHOLE_NUMBER.default(0),
  waitMs: WAIT_MS,
  page: z.enum(["first", "last"]).default("first").describe("Which page of the entries after `after`"),
  attempt: WHOLE_NUMBER.pipe(z.number().max(MAX_ATTEMPTS))
    .optional()
    .describe("Keeps the entries of the attempt with this number"),
}).refine(({ attempt, waitMs }) => attempt === undefined || waitMs === 0, "Only the whole log can be waited for");

const ENTRY = z.object({
  n: z.int(),
  attempt: z.string(),
  task: z.string(),
  item: z.int().nullable().describe("Its index in the nearest each"),
  at: TIME,
  stream: z.enum(["stdout", "stderr", "worker", "baton"]),
  text: z.string(),
  masked: MASKED,
});
const PAGE = z.object({
  run: z.string(),
  entries: z.array(ENTRY),
  next: z.int().describe("The `after` of the next page"),
  skipped: z.literal(true).optional().describe("There are entries between `after` and this last page"),
  full: z.literal(true).optional().describe("This last page ends at the limit of a task that is still going"),
  more: z.boolean().describe("More entries are stored already"),
  ended: z.boolean(),
});

export type LogPage = z.output<typeof PAGE>;

export const getLogs = runOperation(
  { needs: "read", summary: "Gives a page of a run's log", request: QUERY, answer: PAGE },
  async (parts, _caller, { id, after, waitMs, page, attempt: only }) => {
    if (waitMs > 0) await waitForNews(parts, id, after, waitMs);
    const [owner, isLast] = [{ run: id, attempt: only }, page === "last"];
    const stored = await parts.store.readLogs({ ...owner, after, isLast });
    const [earlier] = isLast && stored[0] ? await parts.store.readLogsBefore(owner, stored[0].n, 1) : [];
    const skipped = (earlier && earlier.n > after) || undefined;
    let next = stored.at(-1)?.n ?? after;
    // The run is read last, so it has the masks for all that its log had.
    const { head, writers, logCount } = await readExistingRun(parts, id, ({ run, graph, loaded }) => ({
      head: run.head,
      logCount: loaded.logCount,
      writers: stored.map(({ attempt }) => {
        const writer = run.attempt(attempt);
        if (!writer) return undefined;
        const isExecuting = Boolean(writer.job?.executor) && !hasEnded(writer.status);
        return { task: writer.task, item: itemIndex(writer, run, graph), isExecuting };
      }),
    }));
    const lines = await shownLog(parts.store, head, stored);
    const entries = lines.map(({ n, attempt, at, stream, text, masked }, index) => {
      const { task = "", item = null } = writers[index] ?? {};
      return { n, attempt: attemptId(id, attempt), task, item, at: timeText(at), stream, text, masked };
    });
    const writer = isLast && writers.at(-1)?.isExecuting ? stored.at(-1)?.attempt : undefined;
    const full =
      (writer && isHeadFull(await parts.store.logBytes({ run: id, attempt: writer }), parts.limits)) || undefined;
    let more = logCount > next && (only === undefined || entries.length > 0);
    // The last entries may have gone with a loop's old rounds.
    if (more && stored.length === 0 && (await parts.store.readLogs({ ...owner, after })).length === 0)
      [next, more] = [logCount, false];
    return { run: id, entries, next, skipped, full, more, ended: hasEnded(head.status) };
  },
);

/** Returns at once if there is more to read, and otherwise at the run's next change. */
async function waitForNews(parts: Needs, id: string, after: number, waitMs: number): Promise<void> {
  let seen: number | undefined;
  const hasNews = ({ version, status, logCount }: RunProgress): boolean => {
    seen ??= version;
    return logCount > after || hasEnded(status) || version !== seen;
  };
  await parts.runs.untilProgress(id, hasNews, waitMs);
}
