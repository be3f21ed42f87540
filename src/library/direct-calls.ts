import { ADMIN } from "../access/keys.ts";
import type { Principal } from "../access/principal.ts";
import type { AnswerOf, Ask, Operations } from "../client/routes.ts";
import { parseJson, stringifyJson } from "../expressions/json.ts";
import { payloadProblem } from "../expressions/limits.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import { deleteFlow, restoreFlow } from "../flow/operations/flow-versions.ts";
import { signalRun } from "../flow/operations/waiting-tasks.ts";
import { Refusal } from "../runtime/refusal.ts";
import { read } from "../service/request.ts";
import { cancelRun } from "../service/runs/control.ts";
import { getRun } from "../service/runs/get.ts";
import { getLogs } from "../service/runs/logs.ts";
import { startRun } from "../service/runs/start.ts";
import { holdAttempt } from "../service/workers/hold.ts";
import { logAttempt } from "../service/workers/log.ts";
import { work } from "../service/workers/work.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { LibraryRoute } from "./transport.ts";
import type { Logger } from "./types.ts";

const CALLER: Principal = { ...ADMIN, hasKey: true };
const OPERATIONS: Pick<Operations, LibraryRoute> = {
  "DELETE /v1/flows/:flow": deleteFlow,
  "POST /v1/flows/:flow/restore": restoreFlow,
  "POST /v1/runs": startRun,
  "GET /v1/runs/:id": getRun,
  "GET /v1/runs/:id/logs": getLogs,
  "POST /v1/runs/:id/cancel": cancelRun,
  "POST /v1/runs/:id/signal": signalRun,
  "POST /v1/work": work,
  "POST /v1/attempts/:id/hold": holdAttempt,
  "POST /v1/attempts/:id/log": logAttempt,
};

/** Calls the operations as an admin, with the same checks as a request over HTTP gets. */
export function directCalls(needs: FlowNeeds, log: Logger): Ask<LibraryRoute> {
  return async (at, request, signal) => {
    const operation = OPERATIONS[at];
    // Stored values must be what JSON gives, and a schema reads a query's numbers from text.
    const given = at.startsWith("P")
      ? parseJson(stringifyJson(request))
      : Object.fromEntries(
          Object.entries(request).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
        );
    const problem = at === "POST /v1/work" ? undefined : payloadProblem("The request", given, needs.limits);
    if (problem) throw new Refusal("invalid", problem);
    try {
      const answer = await operation(
        needs,
        CALLER,
        read(operation.request, given) as never,
        () => signal?.aborted === true,
      );
      return answer as AnswerOf<typeof at>;
    } catch (error) {
      needs.runs.outages.noteFailure(error);
      if (error instanceof Refusal || error instanceof StoreUnavailable || signal?.aborted) throw error;
      log.error(error);
      throw new Refusal("unavailable", "Baton failed. Its log has the cause.");
    }
  };
}
