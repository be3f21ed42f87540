import { reachesQueue } from "../../access/principal.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { Change, Decide } from "../../runtime/change.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { visibleTo } from "../../service/runs/find.ts";
import type { Condition } from "../../store/search.ts";
import { among } from "../search/fields.ts";
import { queueName } from "../tasks/worker.ts";
import type { ApiCall, Routes } from "./call.ts";
import { eachTask, jsonList, listable, pageOf } from "./listing.ts";
import { changeWorkflow, unlessMissing } from "./lookup.ts";

/** Of one run, in one commit. */
const REQUEUED_AT_ONCE = 250;

/** A flow's worker tasks count too, since Conductor's workers serve them. */
function sizes(call: ApiCall, queues?: string[]): Promise<Map<string, number>> {
  return call.needs.store.search.queueSizes(visibleTo(call.principal), queues);
}

function pending(call: ApiCall): Condition {
  const isOpen = among("attempt.shownStatus", "SCHEDULED", "IN_PROGRESS");
  const isGoing: Condition = { is: "unset", field: "run.endedAt" };
  return listable(call, isGoing, isOpen, among("attempt.shownName", call.segment("type")));
}

/** Takes a task back from its worker. Gives one change for each task that is on a workers' queue afterwards. */
function putBack(live: RunSnapshot, seq: number): Change[] {
  const attempt = live.run.attempt(seq);
  if (attempt?.job?.queue === undefined || attempt.job?.executor !== undefined) return [];
  if (attempt.status !== "running") return attempt.status === "queued" || attempt.status === "waiting" ? [{}] : [];
  const event = { type: "release", attempt: seq, error: attempt.error, delayMs: 0 } as const;
  return [{ event, intervention: { action: "requeued", attempt: seq } }];
}

async function requeue(call: ApiCall): Promise<string> {
  const { hits } = await call.needs.store.search.attempts(pending(call));
  let count = 0;
  for (const [id, tasks] of groupBy(hits, ({ run }) => run)) {
    for (let at = 0; at < tasks.length; at += REQUEUED_AT_ONCE) {
      const part = tasks.slice(at, at + REQUEUED_AT_ONCE);
      const decide: Decide = (live) => part.flatMap(({ attempt }) => putBack(live, attempt));
      const sent = await changeWorkflow(call, id, decide, (sent) => sent).catch(unlessMissing);
      count += sent?.applied.filter(Boolean).length ?? 0;
    }
  }
  return String(count);
}

type PollData = { queueName: string; domain?: string; workerId?: string; lastPollTime: number };

function pollData({ conductor, principal }: ApiCall): PollData[] {
  const polls = conductor.needs.runs.pollers
    .all(principal.hasKey)
    .filter(({ queue }) => reachesQueue(principal, queue));
  return polls.map(({ queue, parts, worker, at }) => ({
    queueName: parts.taskType ?? queue,
    domain: parts.domain,
    workerId: worker,
    lastPollTime: at,
  }));
}

export const QUEUE_ROUTES: Routes = {
  "GET /tasks/queue/sizes": async (call) => {
    call.required("taskType");
    return Object.fromEntries(await sizes(call, call.list("taskType")));
  },
  "GET /tasks/queue/size": async (call) => {
    const queue = queueName(call.required("taskType"), call.text("domain")?.trim());
    return (await sizes(call, [queue])).get(queue);
  },
  "GET /tasks/queue/all": async (call) => Object.fromEntries(await sizes(call)),
  // `a` is the name of Conductor's one shard. A claim needs no acknowledgement, so none is ever outstanding.
  "GET /tasks/queue/all/verbose": async (call) =>
    Object.fromEntries([...(await sizes(call))].map(([queue, size]) => [queue, { a: { size, uacked: 0 } }])),
  "GET /tasks/queue/polldata": (call) => {
    const taskType = call.required("taskType");
    return pollData(call).filter((poll) => poll.queueName === taskType);
  },
  "GET /tasks/queue/polldata/all": pollData,
  "POST /tasks/queue/requeue/:type": requeue,
  "GET /admin/task/:type": async (call) => {
    const order = [{ field: "run.id", descending: false } as const];
    const page = { ...pageOf(call, "count", 100), order };
    const { hits } = await call.needs.store.search.attempts(pending(call), page);
    return jsonList(eachTask(call, hits, (task) => task));
  },
};
