import * as z from "zod";
import { shown } from "../../runtime/sealing/shown.ts";
import type { Intervention, JournalEntry } from "../../store/run-records.ts";
import { MASKED, TIME, timeText } from "../shapes.ts";
import { ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { itemIndex } from "./run-json.ts";

const ENTRY = z.object({
  at: TIME,
  by: z.string().nullable().describe("A key's name, a trigger or a calling run"),
  action: z.string(),
  task: z.string().nullable(),
  item: z.int().nullable(),
  note: z.string().nullable().describe("The reason or comment, or a signal's name"),
  masked: MASKED,
});

export type HistoryEntry = z.output<typeof ENTRY>;

/** For the events that come with no intervention, as those from Conductor's API do. */
const ACTIONS: Partial<Record<JournalEntry["type"], string>> = {
  cancel: "canceled",
  pause: "paused",
  resume: "resumed",
  control: "changed",
};

export const getHistory = runOperation(
  { needs: "read", summary: "Lists who did what to a run, when and why", request: ONE_RUN, answer: z.array(ENTRY) },
  async (parts, _caller, { id }) => {
    const journal = await parts.store.readJournal(id);
    return readExistingRun(parts, id, ({ run, graph }) => {
      function entry(
        at: number,
        by: string | undefined,
        { action, attempt: seq = 0, note }: Intervention,
      ): HistoryEntry {
        const attempt = run.attempt(seq);
        const [task, item] = attempt ? [attempt.task, itemIndex(attempt, run, graph)] : [null, null];
        return shown(run.head, { at: timeText(at), by: by ?? null, action, task, item, note: note ?? null });
      }
      const later = journal.flatMap(({ type, at, by, intervention }) => {
        const action = type !== "start" && (intervention?.action ?? ACTIONS[type]);
        return action ? entry(at, by, { ...intervention, action }) : [];
      });
      const { createdAt, startedBy, rerunOf } = run.head;
      const start = { action: "started", note: rerunOf && `A rerun of ${rerunOf}` };
      return [entry(journal[0]?.at ?? createdAt, startedBy, start), ...later];
    });
  },
);
