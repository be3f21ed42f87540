import * as z from "zod";
import { operation } from "../operation.ts";
import { countUpTo } from "../request.ts";
import { RUN_FILTER } from "../runs/filter.ts";
import { TIME, TOTAL, timeText } from "../shapes.ts";

const QUERY = z.strictObject({
  by: z.string().optional(),
  action: z
    .string()
    .regex(/^[a-zA-Z]+(\.[a-zA-Z]+)?$/, "Expected an action such as run.cancel, or a noun such as run")
    .optional(),
  target: z.string().optional(),
  run: z.guid("Expected a run's whole id").toLowerCase().optional(),
  since: RUN_FILTER.shape.since.describe("At or after"),
  before: z
    .string()
    .regex(/^[\da-f]{30}$/, "Expected an entry's id")
    .optional()
    .describe("The last id of the page before"),
  limit: countUpTo(1000).default(100),
});
const ENTRY = z.object({
  id: z.string(),
  at: TIME,
  by: z.string(),
  action: z.string(),
  target: z.string(),
  run: z.string().nullable(),
  detail: z.string().nullable(),
});

export type AuditJson = z.output<typeof ENTRY>;

export const countAudit = operation(
  {
    needs: "administer",
    summary: "Counts the entries that match",
    request: QUERY.omit({ limit: true }),
    answer: TOTAL,
  },
  async ({ store }, _caller, query) => ({ total: await store.audit.count({ ...query, sinceMs: query.since }) }),
);

export const readAudit = operation(
  { needs: "administer", summary: "Lists who did what, newest first", request: QUERY, answer: z.array(ENTRY) },
  async ({ store }, _caller, query) =>
    (await store.audit.read({ ...query, sinceMs: query.since })).map((entry) => ({
      ...entry,
      at: timeText(entry.at),
      run: entry.run ?? null,
      detail: entry.detail || null,
    })),
);
