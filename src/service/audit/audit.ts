import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { countUpTo } from "../request.ts";
import { RUN_FILTER } from "../runs/filter.ts";
import { findRun, splitKeyed } from "../runs/find.ts";
import { TIME, TOTAL, timeText } from "../shapes.ts";

const QUERY = z.strictObject({
  by: z.string().optional(),
  action: z
    .string()
    .regex(/^[a-zA-Z]+(\.[a-zA-Z]+)?$/, "Expected an action such as run.cancel, or a noun such as run")
    .optional(),
  target: z.string().optional(),
  run: z.union([z.guid().toLowerCase(), z.string().includes("/")], "Expected a run's whole id, or FLOW/KEY").optional(),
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
  via: z.string().optional().describe("MCP, if it came through that"),
  action: z.string(),
  target: z.string(),
  run: z.string().nullable(),
  detail: z.string().nullable(),
});

export type AuditJson = z.output<typeof ENTRY>;

type Query = Omit<z.output<typeof QUERY>, "limit">;

/** An id is taken as it is, since the audit outlasts its run. */
async function filterOf(parts: Needs, caller: Principal, query: Query): Promise<Query & { sinceMs?: number }> {
  const run = query.run && splitKeyed(query.run) ? await findRun(parts, caller, query.run) : query.run;
  return { ...query, run, sinceMs: query.since };
}

export const countAudit = operation(
  {
    needs: "administer",
    summary: "Counts the entries that match",
    request: QUERY.omit({ limit: true }),
    answer: TOTAL,
  },
  async (parts, caller, query) => ({ total: await parts.store.audit.count(await filterOf(parts, caller, query)) }),
);

export const readAudit = operation(
  { needs: "administer", summary: "Lists who did what, newest first", request: QUERY, answer: z.array(ENTRY) },
  async (parts, caller, query) =>
    (await parts.store.audit.read({ ...(await filterOf(parts, caller, query)), limit: query.limit })).map((entry) => ({
      ...entry,
      at: timeText(entry.at),
      run: entry.run ?? null,
      detail: entry.detail || null,
    })),
);
