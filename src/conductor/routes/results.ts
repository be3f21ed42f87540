import { parseAttemptId } from "../../engine/ids.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import { eventFor } from "../report.ts";
import { stateOf } from "../rows/node.ts";
import { readTaskResult, type TaskResult } from "../schemas/requests.ts";
import type { TaskView } from "../views/task.ts";
import { type ApiCall, NO_CONTENT, type Routes } from "./call.ts";
import { isItsWorker, rowsOf, settle, withTask, withWorkflow } from "./lookup.ts";
import { poll } from "./polls.ts";
import { logRoom, writeLogs } from "./tasks.ts";

const MAX_LOG_ENTRIES = 1000;
const LATE_NOTE_LENGTH = 2000;

/** Work that was given up on may have been done all the same, and an operator needs to know. */
function noteLateResult(live: LiveRun, { seq, status, cause, resolved }: Attempt, result: TaskResult): void {
  const wasGivenUp = status === "canceled" || cause !== undefined || resolved !== undefined;
  if (!wasGivenUp || result.extendLease || result.status === "IN_PROGRESS") return;
  const what = `${result.status} ${result.reasonForIncompletion ?? stringifyJson(result.outputData ?? {})}`;
  const text = `A late result from ${result.workerId ?? "a worker"} changed nothing: ${what}`;
  live.log({ attempt: seq, at: live.nowMs, stream: "baton", text: `${text.slice(0, LATE_NOTE_LENGTH)}\n` });
}

/** Each entry is a row in the result's transaction, so those past a bound become the lines of one. */
function logsOf({ logs }: TaskResult): TaskResult["logs"] {
  const rest = logs.slice(MAX_LOG_ENTRIES);
  if (rest.length === 0) return logs;
  return [
    ...logs.slice(0, MAX_LOG_ENTRIES),
    { createdTime: rest[0]?.createdTime ?? 0, log: rest.map(({ log = "" }) => log).join("\n") },
  ];
}

/** The result itself must be taken. The note counts toward the limit, so a full log gets no more of them. */
function noteFullLog(live: LiveRun, { seq }: Attempt, room: number): void {
  const text = `${overLimit("The task's log", "logBytes", live.graph.limits)}, so entries were left out`;
  if (room >= 0) live.log({ attempt: seq, at: live.nowMs, stream: "baton", text });
}

/** Whoever ends a task without being its worker does what an operator does, and the audit says so. */
function send(call: ApiCall, live: LiveRun, attempt: Attempt, result: TaskResult): boolean {
  const event = eventFor(live, attempt, result);
  if (event.type !== "report" || isItsWorker(call, attempt)) return live.send(event, result.workerId);
  return live.send(event, call.principal.name, { action: result.status.toLowerCase(), attempt: attempt.seq });
}

/** `andThen` runs in the result's own transaction, on the attempt as the result left it. */
async function update(
  call: ApiCall,
  result: TaskResult,
  andThen?: (live: LiveRun, attempt: Attempt) => void,
): Promise<void> {
  const { taskId, workflowInstanceId, extendLease } = result;
  // The workflow that a result names need not be the task's, but it has to exist and be going.
  const namesOther = !extendLease && parseAttemptId(taskId)?.run !== workflowInstanceId;
  const isLate = namesOther && (await withWorkflow(call, workflowInstanceId, ({ run }) => hasEnded(run.head.status)));
  const logs = extendLease ? [] : logsOf(result);
  const room = logs.length > 0 ? await logRoom(call, taskId) : 0;
  const live = await withTask(call, taskId, (live, attempt) => {
    if (!isLate && send(call, live, attempt, result)) {
      if (!writeLogs(live, attempt, logs, room)) noteFullLog(live, attempt, room);
    }
    // Conductor leaves its own tasks' logs as they are, so only a flow's task gets the note.
    else if (!rowsOf(live).node(attempt)) noteLateResult(live, attempt, result);
    andThen?.(live, live.run.attempt(attempt.seq) ?? attempt);
    return live;
  });
  await settle(call, live);
}

export const RESULT_ROUTES: Routes = {
  "POST /tasks": async (call) => {
    const result = readTaskResult(call.json());
    await update(call, result);
    return result.taskId;
  },
  "POST /tasks/update-v2": async (call) => {
    const result = readTaskResult(call.json());
    let next: Promise<TaskView[]> | undefined;
    await update(call, result, (live, attempt) => {
      if (result.extendLease || !hasEnded(attempt.status)) return;
      const parameters = {
        taskType: rowsOf(live).taskType(attempt),
        domain: stateOf(attempt).domain,
        workerId: result.workerId,
        count: 1,
        waitMs: 0,
      };
      // The result is stored by then, so a failed poll must not make the worker send it again.
      next ??= poll(call, parameters).catch(() => []);
    });
    return (await next)?.[0] ?? NO_CONTENT;
  },
};
