import pLimit from "p-limit";
import * as z from "zod";
import { attemptId } from "../../engine/ids.ts";
import { GOING } from "../../engine/run.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Condition } from "../../store/search.ts";
import { operation } from "../operation.ts";
import { JSON_OBJECT, MASKED, TIME, timeOrNull, timeText } from "../shapes.ts";
import { conditionOf, RUN_FILTER } from "./filter.ts";
import { itemIndex } from "./run-json.ts";

const LOADED_AT_ONCE = 50;
const APPROVAL = z.object({
  run: z.string(),
  flow: z.string(),
  input: JSON_OBJECT.describe("The run's inputs"),
  attempt: z.string(),
  task: z.string(),
  item: z.int().nullable(),
  prompt: z.string(),
  fields: JSON_OBJECT,
  since: TIME,
  expiresAt: TIME.nullable().describe("By its own timeout"),
  masked: MASKED,
});
/** Narrows the search only: a run's data may hold the same pairs. */
const MAY_BE_ASKING: Condition[] = [
  { is: "in", field: "run.status", values: [...GOING] },
  { is: "pair", field: "attempt.record", key: "asks", value: "true" },
  { is: "pair", field: "attempt.record", key: "status", value: "running" },
];

export type ApprovalJson = z.output<typeof APPROVAL>;

export const listApprovals = operation(
  {
    needs: "read",
    summary: "Lists the approvals that wait, oldest first",
    request: RUN_FILTER,
    answer: z.array(APPROVAL),
  },
  async (parts, caller, filter) => {
    const where: Condition = { is: "all", of: [conditionOf(filter, caller), ...MAY_BE_ASKING] };
    const { hits } = await parts.store.search.runsOfAttempts(where, {});
    const found = await pLimit(LOADED_AT_ONCE).map(hits, (id) => parts.runs.readRun(id, approvalsOf));
    return found.flatMap((approvals) => approvals ?? []).sort((a, b) => a.since.localeCompare(b.since));
  },
);

function approvalsOf({ run, graph }: RunSnapshot): ApprovalJson[] {
  const { id, flow, input } = run.head;
  return run.allAttempts().flatMap((attempt) => {
    const request = graph.explainer?.approvalRequest?.(attempt);
    if (!request) return [];
    return shown(run.head, {
      run: id,
      flow,
      input,
      attempt: attemptId(id, attempt.seq),
      task: attempt.task,
      item: itemIndex(attempt, run, graph),
      prompt: request.prompt,
      fields: request.fields as JsonObject,
      since: timeText(attempt.startedAt ?? attempt.createdAt),
      expiresAt: timeOrNull(graph.nodeOf(attempt, run).deadline?.(attempt, run)?.atMs),
    });
  });
}
