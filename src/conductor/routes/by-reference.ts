import { attemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { bodyText } from "../../service/http-exchange.ts";
import { eventFor, type Report } from "../report.ts";
import { hasType, openRow, openRows, runningChild } from "../rows/open-rows.ts";
import { model, payload, readShape } from "../schemas/fields.ts";
import { resultStatus } from "../schemas/requests.ts";
import type { ApiCall, Routes } from "./call.ts";
import { changeWorkflow, rowsOf, settle, unlessMissing } from "./lookup.ts";
import { waiter } from "./waiting.ts";
import { showChanged } from "./workflows.ts";

const DEFAULT_SIGNAL_WAIT_MS = 5000;

const reportShape = model({ status: resultStatus, outputData: payload.default({}) });

function reportOf(call: ApiCall): Report {
  const outputData = bodyText(call.request) ? call.json() : null;
  return { ...readShape(reportShape, { status: call.segment("status"), outputData }), workerId: call.text("workerid") };
}

/** Unlike a result sent by id, it keeps all of the row that it does not mention. */
function amend(live: RunSnapshot, row: Attempt, { status, outputData, workerId }: Report): Change {
  const rows = rowsOf(live);
  const merged: Report = {
    status,
    outputData: { ...rows.output(row), ...outputData },
    workerId: workerId ?? row.worker,
    reasonForIncompletion: row.error,
    callbackAfterSeconds: rows.callbackAfterSeconds(row),
  };
  const intervention = { action: status.toLowerCase(), attempt: row.seq };
  return { event: eventFor(live, row, merged), intervention };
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
  let row: Attempt | undefined;
  const decide = (live: RunSnapshot): Change | undefined => {
    const rows = rowsOf(live);
    row = openRow(rows, ref);
    if (row) return amend(live, row, report);
    const ended = rows.all().findLast((each) => each.task === ref || rows.referenceName(each) === ref);
    if (!ended || rows.status(ended) !== report.status) throw noRunningTask(call);
  };
  const live = await changeWorkflow(call, call.segment("id"), decide, (sent) => sent);
  await settle(call, live);
  return row && attemptId(live.run.head.id, row.seq);
}

/** Gives the report to the run's first unfinished WAIT, or else to one in its sub-workflows. Returns whether any took it. */
async function signal(call: ApiCall, id: string, report: Report, seen: Set<string> = new Set()): Promise<boolean> {
  seen.add(id);
  const decide = (live: RunSnapshot): Change | undefined => {
    const rows = rowsOf(live);
    const wait = openRows(live.run).find((row) => hasType(rows, row, "WAIT"));
    return wait && amend(live, wait, report);
  };
  const { live, wait, children } = await changeWorkflow(call, id, decide, (live) => {
    const [rows, wait] = [rowsOf(live), live.applied.length > 0];
    return { live, wait, children: wait ? [] : openRows(live.run).flatMap((row) => runningChild(rows, row) ?? []) };
  });
  // The next signal may be meant for a WAIT that the parent reaches only once it hears of this one.
  if (wait) await Promise.all([call.needs.runs.delivered(live), settle(call, live)]);
  for (const child of children) {
    if (!seen.has(child) && (await signal(call, child, report, seen).catch(unlessMissing))) return true;
  }
  return wait;
}

async function deliverSignal(call: ApiCall): Promise<void> {
  const id = call.segment("id");
  if (!(await signal(call, id, reportOf(call))))
    throw new Refusal("missing", `Found no blocked task in workflow ${id} to signal`);
}

export const BY_REFERENCE_ROUTES: Routes = {
  "POST /tasks/:id/:ref/:status": updateByReference,
  "POST /tasks/:id/:ref/:status/sync": async (call) => {
    if (!(await updateByReference(call))) throw noRunningTask(call);
    return showChanged(call);
  },
  "POST /tasks/:id/:status/signal": deliverSignal,
  "POST /tasks/:id/:status/signal/sync": async (call) => {
    const wait = waiter(call, call.integer("timeoutMillis") ?? DEFAULT_SIGNAL_WAIT_MS, new Set());
    await deliverSignal(call);
    return wait(call.segment("id"));
  },
};
