import * as z from "zod";
import type { LiveRun } from "../../runtime/live-run.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { shown } from "../../runtime/shown.ts";
import type { Api } from "../api.ts";
import { MASKED, TIME } from "../shapes.ts";
import { timeText } from "../time-text.ts";
import { blameFor } from "../why/ending.ts";
import { countUpTo } from "./request.ts";
import { conditionOf, RUN_FILTER } from "./run-filter.ts";

const QUERY = RUN_FILTER.omit({ status: true }).extend({
  limit: countUpTo(10_000).default(1000),
});
const GROUP = z.object({
  flow: z.string(),
  task: z.string().nullable().describe("Whose failure led to the end. Null if no task is to blame"),
  node: z.string().optional().describe("That task's id in the diagram"),
  error: z.string().describe("That of the newest run"),
  count: z.int(),
  run: z.string().describe("The newest"),
  startedAt: TIME,
  masked: MASKED,
});
const FAILURES = z.object({
  total: z.int().describe("How many failed runs match, of which the newest `limit` are grouped"),
  groups: z.array(GROUP).describe("The largest first"),
});
/** Ids, times and addresses. A short number on its own, such as a status or an exit code, tells failures apart. */
const PARTICULARS = /\b(?!\d{1,3}(?![\w-]|[.:]\d))[\w.:-]*\d[\w.:-]*/g;
const COMPARED_LENGTH = 300;
const LOADED_AT_ONCE = 50;

export type Failures = z.output<typeof FAILURES>;
type Group = z.output<typeof GROUP>;

export function failureRoutes(api: Api, runtime: Runtime): void {
  api.add(
    {
      at: "GET /v1/failures",
      needs: "read",
      summary: "Groups failed runs by flow, task and error",
      query: QUERY,
      answer: FAILURES,
    },
    async ({ query, principal }) => {
      const where = conditionOf({ ...query, status: "failed" }, principal);
      const { total, hits } = await runtime.store.search.runs(where, { limit: query.limit });
      const groups = new Map<string, Group>();
      for (let at = 0; at < hits.length; at += LOADED_AT_ONCE) {
        const some = hits
          .slice(at, at + LOADED_AT_ONCE)
          .map((id) => runtime.readRun(id, (live) => groupOf(runtime, live)));
        for (const one of await Promise.all(some)) {
          if (!one) continue;
          const key = JSON.stringify([
            one.flow,
            one.task,
            one.error.slice(0, COMPARED_LENGTH).replace(PARTICULARS, ""),
          ]);
          const group = groups.get(key);
          if (group) group.count++;
          else groups.set(key, one);
        }
      }
      return { total, groups: [...groups.values()].sort((a, b) => b.count - a.count) };
    },
  );
}

function groupOf({ definitions }: Runtime, live: LiveRun): Group {
  const { id, flow, dialect, error, createdAt } = live.run.head;
  const { culprit, earlier = culprit } = blameFor(live.run);
  const node = earlier && definitions.dialect(dialect).nodeIdOf?.(live, earlier);
  const [task, startedAt] = [earlier?.task ?? null, timeText(createdAt)];
  return shown(live.run.head, { flow, task, node, error: earlier?.error ?? error ?? "", count: 1, run: id, startedAt });
}
