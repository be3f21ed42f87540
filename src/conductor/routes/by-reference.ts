import { attemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import { bodyText } from "../../runtime/http-exchange.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { eventFor, type Report } from "../report.ts";
import { hasType, openRow, openRows, runningChild } from "../rows/open-rows.ts";
import { model, payload, readShape } from "../schemas/fields.ts";
import { resultStatus } from "../schemas/requests.ts";
import type { ApiCall, Routes } from "./call.ts";
import { rowsOf, settle, viewOf, withWorkflow } from "./lookup.ts";
import { waiter } from "./waiting.ts";

const DEFAULT_SIGNAL_WAIT_MS = 5000;

const reportShape = model({ status: resultStatus, outputData: payload.default({}) });

function reportOf(call: ApiCall): Report {
  const outputData = bodyText(call.request) ? call.json() : null;
  return { ...readShape(reportShape, { status: call.segment("status"), outputData }), workerId: call.text("workerid") };
}

/** Unlike a result sent by id, it keeps all of the row that it does not mention. */
function amend(call: ApiCall, live: LiveRun, row: Attempt, { status, outputData, workerId }: Report): void {
  const rows = rowsOf(live);
  const merged: Report = {
    status,
    outputData: { ...rows.output(row), ...outputData },
    workerId: workerId ?? row.worker,
    reasonForIncompletion: row.error,
    callbackAfterSeconds: rows.callbackAfterSeconds(row),
  };
  live.send(eventFor(live, row, merged), call.principal.name, {
    action: status.toLowerCase(),
    attempt: row.seq,
  });
}

function noRunningTask(call: ApiCall): Refusal {
  return new Refusal(
    "missing",
    `Found no running task ${call.segment("ref")} of workflow ${call.segment("id")} to update`,
  );
}

/** Gives the task's id, or undefined if it has ended with that status already, as when a client sends its call again. */
async function updateByReference(call: ApiCall): Promise<string | undefined> {
  const [report, ref] = [reportOf(call), call.segment("ref")];
  const { live, row } = await withWorkflow(call, call.segment("id"), (live) => {
    const rows = rowsOf(live);
    const row = openRow(rows, ref);
    if (row) amend(call, live, row, report);
    else {
      const ended = rows.all().findLast((each) => each.task === ref || rows.referenceName(each) === ref);
      if (!ended || rows.status(ended) !== report.status) throw noRunningTask(call);
    }
    return { live, row };
  });
  await settle(call, live);
  return row && attemptId(live.run.head.id, row.seq);
}

/** Gives the report to the run's first unfinished WAIT, or else to one in its sub-workflows. Returns whether any took it. */
async function signal(call: ApiCall, id: string, report: Report, seen: Set<string> = new Set()): Promise<boolean> {
  seen.add(id);
  const { live, wait, children } = await withWorkflow(call, id, (live) => {
    const [rows, open] = [rowsOf(live), openRows(live.run)];
    const wait = open.find((row) => hasType(rows, row, "WAIT"));
    if (wait) amend(call, live, wait, report);
    return { live, wait, children: wait ? [] : open.flatMap((row) => runningChild(rows, row) ?? []) };
  });
  // The next signal may be meant for a WAIT that the parent reaches only once it hears of this one.
  if (wait) await Promise.all([call.conductor.runtime.delivered(live), settle(call, live)]);
  for (const child of children) {
    if (!seen.has(child) && (await signal(call, child, report, seen).catch(unlessNeverStarted))) return true;
  }
  return wait !== undefined;
}

async function deliverSignal(call: ApiCall): Promise<void> {
  const id = call.segment("id");
  if (!(await signal(call, id, reportOf(call))))
    throw new Refusal("missing", `Found no blocked task in workflow ${id} to signal`);
}

function unlessNeverStarted(error: unknown): false {
  if (error instanceof Refusal && error.code === "missing") return false;
  throw error;
}

export const BY_REFERENCE_ROUTES: Routes = {
  "POST /tasks/:id/:ref/:status": updateByReference,
  "POST /tasks/:id/:ref/:status/sync": async (call) => {
    if (!(await updateByReference(call))) throw noRunningTask(call);
    return withWorkflow(call, call.segment("id"), (live) => viewOf(live, true));
  },
  "POST /tasks/:id/:status/signal": deliverSignal,
  "POST /tasks/:id/:status/signal/sync": async (call) => {
    const wait = waiter(call, call.integer("timeoutMillis") ?? DEFAULT_SIGNAL_WAIT_MS, new Set());
    await deliverSignal(call);
    return wait(call.segment("id"));
  },
};
