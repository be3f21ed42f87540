import * as z from "zod";
import { operation } from "../operation.ts";
import { countUpTo } from "../request.ts";
import { RUN_STATUS, TOTAL } from "../shapes.ts";
import { conditionOf, RUN_FILTER } from "./filter.ts";
import { RUN_SUMMARY, type RunSummary, runSummary } from "./run-json.ts";

const LIST = RUN_FILTER.extend({ limit: countUpTo(1000).default(100) });

export const listRuns = operation(
  { needs: "read", summary: "Lists runs, newest first", request: LIST, answer: z.array(RUN_SUMMARY) },
  async ({ store, definitions }, caller, request) => {
    const { flow, status, before, limit, ...searched } = request;
    const isPlain = Object.keys(searched).length === 0 && caller.hasKey && !caller.flows;
    const found = isPlain ? undefined : await store.search.newestRuns(conditionOf(request, caller), limit);
    if (found?.length === 0) return [];
    const ids = found?.map(({ id }) => id);
    const summaries: RunSummary[] = [];
    for (const head of await store.listRuns({ ids, flow, status, before, limit })) {
      // A definition that cannot be read must not hide its runs.
      const graph = head.due && !head.due.date ? await definitions.graph(head).catch(() => undefined) : undefined;
      summaries.push(runSummary(head, graph));
    }
    return summaries;
  },
);

export const countRuns = operation(
  { needs: "read", summary: "Counts the runs that match", request: RUN_FILTER, answer: TOTAL },
  async ({ store }, caller, filter) => {
    const counts = await store.search.countRuns(conditionOf(filter, caller), RUN_STATUS.options);
    return { total: [...counts.values()].reduce((sum, count) => sum + count, 0) };
  },
);
