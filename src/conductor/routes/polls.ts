import type { Attempt } from "../../engine/run.ts";
import type { PollRequest, Unsealed } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { isGone } from "../../service/http-exchange.ts";
import { pollFor } from "../../service/workers/claim.ts";
import { asMap } from "../rows/rows.ts";
import { queueName } from "../tasks/worker.ts";
import { type TaskView, taskView } from "../views/task.ts";
import { type ApiCall, NO_CONTENT, type Routes } from "./call.ts";
import { rowsOf } from "./lookup.ts";

const DEFAULT_WAIT_MS = 100;
const MAX_WAIT_MS = 5000;

interface PollParameters {
  taskType: string;
  domain: string | undefined;
  workerId: string | undefined;
  count: number;
  waitMs: number;
}

export function taskPoll(
  call: ApiCall,
  { taskType, domain, workerId, count, waitMs }: PollParameters,
): PollRequest<TaskView> {
  const [queue, isItGone] = [queueName(taskType, domain), () => isGone(call.request)];
  const request = { queue, count, waitMs, worker: workerId, isGone: isItGone, view: claimedView };
  return pollFor(call.needs, call.principal, request, { taskType, domain });
}

function claimedView(live: RunSnapshot, attempt: Attempt, { input }: Unsealed): TaskView {
  const task = taskView(rowsOf(live), attempt);
  if (input !== attempt.input) task.inputData = asMap(input);
  if (attempt.isSecret) task.outputData = asMap(attempt.output);
  return task;
}

function poll(call: ApiCall, count: number, waitMs: number): Promise<TaskView[]> {
  const [taskType, domain, workerId] = [call.segment("type"), call.text("domain"), call.text("workerid")];
  return call.needs.runs.poll(taskPoll(call, { taskType, domain, workerId, count, waitMs }));
}

export const POLL_ROUTES: Routes = {
  "GET /tasks/poll/:type": async (call) => (await poll(call, 1, DEFAULT_WAIT_MS))[0] ?? NO_CONTENT,
  "GET /tasks/poll/batch/:type": (call) => {
    const count = call.integer("count") ?? 1;
    const waitMs = call.integer("timeout") ?? DEFAULT_WAIT_MS;
    if (waitMs > MAX_WAIT_MS) throw new Refusal("invalid", "Long Poll Timeout value cannot be more than 5 seconds");
    return count > 0 ? poll(call, count, waitMs) : [];
  },
};
