import * as z from "zod";
import { attemptId } from "../../engine/ids.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { approvalRequest } from "../../flow/verbs/approval.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { conditionOf, RUN_FILTER } from "../../service/runs/filter.ts";
import { itemIndex } from "../../service/runs/run-json.ts";
import { JSON_OBJECT, MASKED, TIME } from "../../service/shapes.ts";
import { timeOrNull, timeText } from "../../service/time-text.ts";
import type { Condition } from "../../store/search.ts";
import type { Api } from "../api.ts";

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
  { is: "in", field: "run.status", values: ["running", "paused", "canceling"] },
  { is: "pair", field: "attempt.record", key: "asks", value: "true" },
  { is: "pair", field: "attempt.record", key: "status", value: "running" },
];

export type ApprovalJson = z.output<typeof APPROVAL>;

export function approvalRoutes(api: Api, runtime: Runtime): void {
  api.add(
    {
      at: "GET /v1/approvals",
      needs: "read",
      summary: "Lists the approvals that wait, oldest first",
      query: RUN_FILTER,
      answer: z.array(APPROVAL),
    },
    async ({ query, principal }) => {
      const where: Condition = { is: "all", of: [conditionOf(query, principal), ...MAY_BE_ASKING] };
      const { hits } = await runtime.store.search.runsOfAttempts(where, {});
      const found: (ApprovalJson[] | undefined)[] = [];
      for (let at = 0; at < hits.length; at += LOADED_AT_ONCE)
        found.push(
          ...(await Promise.all(hits.slice(at, at + LOADED_AT_ONCE).map((id) => runtime.readRun(id, approvalsOf)))),
        );
      return found.flatMap((approvals) => approvals ?? []).sort((a, b) => a.since.localeCompare(b.since));
    },
  );
}

function approvalsOf({ run, graph }: RunSnapshot): ApprovalJson[] {
  const { id, flow, input } = run.head;
  return run.allAttempts().flatMap((attempt) => {
    const request = approvalRequest(attempt);
    if (!request) return [];
    return shown(run.head, {
      run: id,
      flow,
      input,
      attempt: attemptId(id, attempt.seq),
      task: attempt.task,
      item: itemIndex(attempt, run, graph),
      prompt: request.prompt,
      fields: request.fields as unknown as JsonObject,
      since: timeText(attempt.startedAt ?? attempt.createdAt),
      expiresAt: timeOrNull(graph.nodeOf(attempt, run).deadline?.(attempt, run)?.atMs),
    });
  });
}
