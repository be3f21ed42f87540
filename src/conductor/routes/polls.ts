import { demandQueue } from "../../access/principal.ts";
import { isGone } from "../../runtime/http-exchange.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Lane } from "../../store/run-records.ts";
import { asMap } from "../rows/rows.ts";
import { queueName } from "../tasks/worker.ts";
import { type TaskView, taskView } from "../views/task.ts";
import { type ApiCall, NO_CONTENT, type Routes } from "./call.ts";
import { rowsOf } from "./lookup.ts";

const DEFAULT_WAIT_MS = 100;
const MAX_WAIT_MS = 5000;
/** A larger batch is served in part, which clients take as they take a short queue. */
const MAX_COUNT = 1000;
const KEYLESS_LANES: Lane[] = ["open"];
const KEYED_LANES: Lane[] = ["open", "guarded"];

export interface PollParameters {
  taskType: string;
  domain: string | undefined;
  workerId: string | undefined;
  count: number;
  waitMs: number;
}

export async function poll(
  call: ApiCall,
  { taskType, domain, workerId, count, waitMs }: PollParameters,
): Promise<TaskView[]> {
  const { runtime } = call.conductor;
  const { hasKey } = call.principal;
  const queue = queueName(taskType, domain);
  demandQueue(call.principal, queue);
  runtime.pollers.record({ queue, parts: { taskType, domain }, worker: workerId, hasKey, at: runtime.clock.now() });
  const claimed = await runtime.poll({
    queue,
    lanes: hasKey ? KEYED_LANES : KEYLESS_LANES,
    count,
    waitMs,
    worker: workerId,
    isGone: () => isGone(call.request),
    view(live, attempt, { input }) {
      const task = taskView(rowsOf(live), attempt);
      if (input !== attempt.input) task.inputData = asMap(input);
      return task;
    },
  });
  return claimed.filter((task) => task !== undefined);
}

function parametersOf(call: ApiCall, count: number, waitMs: number): PollParameters {
  return {
    taskType: call.segment("type"),
    domain: call.text("domain"),
    workerId: call.text("workerid"),
    count,
    waitMs,
  };
}

export const POLL_ROUTES: Routes = {
  "GET /tasks/poll/:type": async (call) => (await poll(call, parametersOf(call, 1, DEFAULT_WAIT_MS)))[0] ?? NO_CONTENT,
  "GET /tasks/poll/batch/:type": (call) => {
    const count = Math.min(call.integer("count") ?? 1, MAX_COUNT);
    const waitMs = call.integer("timeout") ?? DEFAULT_WAIT_MS;
    if (waitMs > MAX_WAIT_MS) throw new Refusal("invalid", "Long Poll Timeout value cannot be more than 5 seconds");
    return count > 0 ? poll(call, parametersOf(call, count, waitMs)) : [];
  },
};
