// The operations that clients call, each with its route. Their types are those of the server's own schemas.
import type * as z from "zod";
import type { deleteFlow, restoreFlow } from "../flow/operations/flow-versions.ts";
import type { saveFlows } from "../flow/operations/flows.ts";
import type { signalRun } from "../flow/operations/waiting-tasks.ts";
import type { cancelRun } from "../service/runs/control.ts";
import type { getRun } from "../service/runs/get.ts";
import type { getLogs } from "../service/runs/logs.ts";
import type { startRun } from "../service/runs/start.ts";
import type { holdAttempt } from "../service/workers/hold.ts";
import type { logAttempt } from "../service/workers/log.ts";
import type { work } from "../service/workers/work.ts";

export interface Operations {
  "POST /v1/flows": typeof saveFlows;
  "DELETE /v1/flows/:flow": typeof deleteFlow;
  "POST /v1/flows/:flow/restore": typeof restoreFlow;
  "POST /v1/runs": typeof startRun;
  "GET /v1/runs/:id": typeof getRun;
  "GET /v1/runs/:id/logs": typeof getLogs;
  "POST /v1/runs/:id/cancel": typeof cancelRun;
  "POST /v1/runs/:id/signal": typeof signalRun;
  "POST /v1/work": typeof work;
  "POST /v1/attempts/:id/hold": typeof holdAttempt;
  "POST /v1/attempts/:id/log": typeof logAttempt;
}

export type Route = keyof Operations;
export type AnswerOf<At extends Route> = z.output<Operations[At]["answer"]>;
/** The path's parameters, along with the query or the body. */
export type RequestOf<At extends Route> = AsValues<
  z.input<Operations[At]["request"]>,
  z.output<Operations[At]["request"]>
>;

/** A schema reads a query's numbers from text, and a caller gives them as numbers. */
type AsValues<Given, Read> = Given extends unknown[]
  ? Given
  : {
      [Key in keyof Given]: Key extends keyof Read
        ? Read[Key] extends number | undefined
          ? number
          : Given[Key]
        : Given[Key];
    };

/** Calls an operation, on a server elsewhere or in this process. It rejects with a `Refusal`. */
export type Ask<Routes extends Route = Route> = <At extends Routes>(
  at: At,
  request: RequestOf<At>,
  signal?: AbortSignal,
) => Promise<AnswerOf<At>>;
