import { reachesQueue } from "../../access/principal.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { overLimit } from "../../expressions/limits.ts";
import type { Change, PollRequest, Sent } from "../../runtime/change.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { fittingLogs, logRoom } from "../../service/workers/log.ts";
import { lateResultNote, resultChange } from "../../service/workers/report.ts";
import type { LogEntry } from "../../store/run-records.ts";
import { eventFor } from "../report.ts";
import { ROW_STATE } from "../rows/row-state.ts";
import { readTaskResult, type TaskResult } from "../schemas/requests.ts";
import { queueName } from "../tasks/worker.ts";
import type { TaskView } from "../views/task.ts";
import { type ApiCall, NO_CONTENT, type Routes } from "./call.ts";
import { changeTask, rowsOf, settle, withWorkflow } from "./lookup.ts";
import { taskPoll } from "./polls.ts";

const MAX_LOG_ENTRIES = 1000;

/** Each entry is a row in the result's transaction, so those past a bound become the lines of one. */
function logsOf({ logs }: TaskResult): { text: string; at?: number }[] {
  const entries = logs.map(({ log: text = "", createdTime: at }) => ({ text, at }));
  const rest = entries.splice(MAX_LOG_ENTRIES);
  if (rest.length > 0) entries.push({ at: rest[0]?.at ?? 0, text: rest.map(({ text }) => text).join("\n") });
  return entries;
}

/** The result itself must be taken. The note counts toward the limit, so a full log gets no more of them. */
function logsWithin(live: RunSnapshot, attempt: Attempt, entries: ReturnType<typeof logsOf>, room: number): LogEntry[] {
  const logs = fittingLogs(live, attempt, entries, room);
  if (logs.length === entries.length || room < 0) return logs;
  const text = `${overLimit("The task's log", "logBytes", live.graph.limits)}, so entries were left out`;
  return [...logs, { attempt: attempt.seq, at: live.nowMs, stream: "baton", text }];
}

/** `next` is asked in the result's own transaction, with the attempt as the result left it. */
async function update(
  call: ApiCall,
  result: TaskResult,
  next?: (live: RunSnapshot, attempt: Attempt) => PollRequest<TaskView> | undefined,
): Promise<Sent> {
  const { taskId, workflowInstanceId, extendLease, status, workerId: worker } = result;
  const { reasonForIncompletion: error, outputData: output } = result;
  // The workflow that a result names need not be the task's, but it has to exist and be going.
  const namesOther = !extendLease && parseAttemptId(taskId)?.run !== workflowInstanceId;
  const isLate = namesOther && (await withWorkflow(call, workflowInstanceId, ({ run }) => hasEnded(run.head.status)));
  const logs = extendLease ? [] : logsOf(result);
  const room = logs.length > 0 ? await logRoom(call.needs, taskId) : 0;
  const decide = (live: RunSnapshot, attempt: Attempt): Change => {
    const thenPoll = next && ((after: RunSnapshot) => next(after, after.run.attempt(attempt.seq) ?? attempt));
    // Conductor leaves its own tasks' logs as they are, so only a flow's task gets the note.
    const ifIgnored = (): LogEntry[] =>
      extendLease || status === "IN_PROGRESS" || rowsOf(live).node(attempt)
        ? []
        : lateResultNote(live, attempt, { worker, status, error, output });
    if (isLate) return { logs: ifIgnored(), thenPoll };
    const change = resultChange(call.principal, attempt, eventFor(live, attempt, result), worker, status.toLowerCase());
    return Object.assign(change, { logs: logsWithin(live, attempt, logs, room), ifIgnored, thenPoll });
  };
  const sent = await changeTask(call, taskId, decide, output);
  await settle(call, sent);
  return sent;
}

export const RESULT_ROUTES: Routes = {
  "POST /tasks": async (call) => {
    const result = readTaskResult(call.json());
    await update(call, result);
    return result.taskId;
  },
  "POST /tasks/update-v2": async (call) => {
    const result = readTaskResult(call.json());
    const { claimed } = await update(call, result, (live, attempt) => {
      if (result.extendLease || !hasEnded(attempt.status)) return undefined;
      const [taskType, { domain }] = [rowsOf(live).taskType(attempt), ROW_STATE.of(attempt)];
      // The result is taken by now, so a queue that is out of reach must not refuse the request.
      if (!reachesQueue(call.principal, queueName(taskType, domain))) return undefined;
      return taskPoll(call, { taskType, domain, workerId: result.workerId, count: 1, waitMs: 0 });
    });
    return (await claimed)?.[0] ?? NO_CONTENT;
  },
};
