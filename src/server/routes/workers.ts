import { isGone } from "../../service/http-exchange.ts";
import { holdAttempt } from "../../service/workers/hold.ts";
import { logAttempt } from "../../service/workers/log.ts";
import { listQueues, pauseQueue, resumeQueue } from "../../service/workers/queues.ts";
import { work } from "../../service/workers/work.ts";
import type { Api } from "../api.ts";

/** Beyond the largest payload, so that an output which is over that limit fails alone. */
const EXTRA_BODY_BYTES = 16 * 1024 * 1024;

export function workerRoutes(api: Api): void {
  api.bind("POST /v1/work", work, {
    bodyLimit: api.needs.limits.payloadBytes + EXTRA_BODY_BYTES,
    call: (asked, { principal, request }) => work(api.needs, principal, asked, () => isGone(request)),
  });
  api.bind("POST /v1/attempts/:id/hold", holdAttempt);
  api.bind("POST /v1/attempts/:id/log", logAttempt);
  api.bind("GET /v1/queues", listQueues);
  api.bind("POST /v1/queues/pause", pauseQueue);
  api.bind("POST /v1/queues/resume", resumeQueue);
}
