import { getTestCase } from "../../flow/operations/test-case.ts";
import { approveTask, rejectTask, signalRun } from "../../flow/operations/waiting-tasks.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { getActivity } from "../../service/runs/activity.ts";
import { listApprovals } from "../../service/runs/approvals.ts";
import { cancelRun, pauseRun, resumeRun } from "../../service/runs/control.ts";
import { findRun, readExistingRun } from "../../service/runs/find.ts";
import { getAttempt, getRun, getRunData } from "../../service/runs/get.ts";
import { getHistory } from "../../service/runs/history.ts";
import { countRuns, listRuns } from "../../service/runs/list.ts";
import { breakLock, listLocks } from "../../service/runs/locks.ts";
import { getLogs } from "../../service/runs/logs.ts";
import { followRun } from "../../service/runs/picture/follow.ts";
import { PICTURE_CHANGE } from "../../service/runs/picture/shape.ts";
import { resolveTask } from "../../service/runs/resolve.ts";
import { retryRun, retryRuns } from "../../service/runs/retry.ts";
import { startRun } from "../../service/runs/start.ts";
import { groupFailures } from "../../service/runs/why/failures.ts";
import { getWhy } from "../../service/runs/why/why.ts";
import type { Api, Asked } from "../api.ts";
import { EventStream } from "../event-stream.ts";
import { credentialOf } from "../gate.ts";

export function runRoutes(api: Api): void {
  api.bind("POST /v1/runs", startRun, { status: 201 });
  api.bind("GET /v1/runs", listRuns);
  api.bind("GET /v1/runs/count", countRuns);
  api.bind("POST /v1/runs/retry", retryRuns);
  api.bind("GET /v1/runs/:id", getRun);
  api.bind("GET /v1/runs/:id/attempts/:n", getAttempt);
  api.bind("GET /v1/runs/:id/data", getRunData);
  api.bind("GET /v1/runs/:id/logs", getLogs);
  api.bind("GET /v1/runs/:id/history", getHistory);
  api.bind("GET /v1/runs/:id/why", getWhy);
  api.bind("GET /v1/runs/:id/test", getTestCase);
  api.bind("POST /v1/runs/:id/cancel", cancelRun);
  api.bind("POST /v1/runs/:id/pause", pauseRun);
  api.bind("POST /v1/runs/:id/resume", resumeRun);
  api.bind("POST /v1/runs/:id/retry", retryRun);
  api.bind("POST /v1/runs/:id/resolve", resolveTask);
  api.bind("POST /v1/runs/:id/approve", approveTask);
  api.bind("POST /v1/runs/:id/reject", rejectTask);
  api.bind("POST /v1/runs/:id/signal", signalRun);
  api.bind("GET /v1/approvals", listApprovals);
  api.bind("GET /v1/failures", groupFailures);
  api.bind("GET /v1/activity", getActivity);
  api.bind("GET /v1/locks", listLocks);
  api.bind("POST /v1/locks/break", breakLock);
  api.route(
    {
      at: "GET /v1/runs/:id/events",
      needs: "read",
      summary: "Streams a run's diagram and attempts, and then each change to them",
      answer: PICTURE_CHANGE,
      isStream: true,
    },
    (asked) => streamRun(api.needs, asked),
  );
}

async function streamRun(parts: Needs, { request, reply, principal }: Asked): Promise<void> {
  const { keys, clock, runs } = parts;
  // The gate asks only once, and a stream may outlast its key. One that is not stored cannot be revoked.
  const credential = credentialOf(request) ?? "";
  const isStored = keys.pass(credential) !== undefined;
  const isAdmitted = (): boolean => !isStored || (keys.pass(credential)?.expiresAt ?? 0) > clock.now();
  const id = await findRun(parts, principal, (request.params as { id: string }).id);
  // Once the stream has begun, it is too late to answer 404.
  await readExistingRun(parts, id, () => {});
  if (runs.isClosing) throw new Refusal("unavailable", "The server is closing.");
  const stream = new EventStream(reply.hijack().raw, () => !runs.isClosing && isAdmitted());
  // The handler can no longer answer, but it still logs a fault.
  await followRun(parts, id, stream).catch((error) => void request.server.errorHandler(error, request, reply));
  stream.end();
}
