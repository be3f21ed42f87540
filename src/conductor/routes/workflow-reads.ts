import { Refusal } from "../../runtime/refusal.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import { extraOf } from "../rows/extra.ts";
import { asMap, workflowStatus } from "../rows/rows.ts";
import { readShape, texts } from "../schemas/fields.ts";
import { all, among } from "../search/fields.ts";
import { skippedAhead } from "../views/task.ts";
import type { ApiCall, Pieces, Routes } from "./call.ts";
import { eachWorkflow, jsonList, listable, MAX_PAGE_SIZE, pageOf } from "./listing.ts";
import { rowsOf, shownTask, viewOf, withWorkflow } from "./lookup.ts";

export const WORKFLOW_READ_ROUTES: Routes = {
  "GET /workflow/:id/status": (call) =>
    withWorkflow(call, call.segment("id"), ({ run: { head } }) =>
      shown(head, {
        workflowId: head.id,
        correlationId: extraOf(head).correlationId || undefined,
        output: call.flag("includeOutput", false) ? asMap(head.output) : undefined,
        variables: call.flag("includeVariables", false) ? head.vars : undefined,
        status: workflowStatus(head),
      }),
    ),

  "GET /workflow/:id/tasks": (call) => {
    const { offset, limit } = pageOf(call, "count", 15);
    const statuses = new Set(call.list("status").map((status) => status.toUpperCase()));
    const isWanted = (status: string): boolean => statuses.size === 0 || statuses.has(status);
    return withWorkflow(call, call.segment("id"), (live) => {
      const rows = rowsOf(live);
      const matches = [
        ...skippedAhead(rows).filter(({ status }) => isWanted(status)),
        ...rows.all().filter((row) => isWanted(rows.status(row))),
      ];
      const results = matches
        .slice(offset, offset + limit)
        .map((row) => ("taskId" in row ? row : shownTask(live, row, rows)));
      return { totalHits: matches.length, results };
    });
  },

  "GET /workflow/running/:name": async (call) => {
    const [from, to] = [call.integer("startTime"), call.integer("endTime")];
    // Given both times, Conductor lists all that started between them, running or not.
    const wanted =
      from && to
        ? all({ is: ">=", field: "run.createdAt", value: from }, { is: "<=", field: "run.createdAt", value: to })
        : among("run.shownStatus", "RUNNING", "PAUSED");
    const named = [among("run.flow", call.segment("name")), among("run.flowVersion", call.integer("version") ?? 1)];
    return (await call.needs.store.search.runs(listable(call, ...named, wanted))).hits;
  },
  // Here `:id` is a workflow's name.
  "GET /workflow/:id/correlated/:correlationId": (call) => correlator(call)(call.segment("correlationId")),
  "POST /workflow/:id/correlated": async (call) => {
    const ids = call.jsonList();
    if (ids.length > MAX_PAGE_SIZE)
      throw new Refusal("invalid", `Cannot look up more than ${MAX_PAGE_SIZE} correlation ids in one request`);
    return byCorrelationId([...new Set(readShape(texts, ids))], correlator(call));
  },
};

function correlator(call: ApiCall): (correlationId: string) => Promise<Pieces> {
  const includeTasks = call.flag("includeTasks", false);
  const status = call.flag("includeClosed", false) ? all() : among("run.shownStatus", "RUNNING");
  return async (correlationId) => {
    const where = listable(call, among("run.flow", call.segment("id")), among("run.reference", correlationId), status);
    const { hits } = await call.needs.store.search.runs(where);
    return jsonList(eachWorkflow(call, hits, (live) => viewOf(live, includeTasks)));
  };
}

async function* byCorrelationId(ids: string[], find: (correlationId: string) => Promise<Pieces>): Pieces {
  yield "{";
  for (const [index, id] of ids.entries()) {
    yield `${index > 0 ? "," : ""}${JSON.stringify(id)}:`;
    yield* await find(id);
  }
  yield "}";
}
