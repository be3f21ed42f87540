// Many starts or waits in one request, which costs far less than a request for each.

import * as z from "zod";
import { hasEnded } from "../../engine/run.ts";
import { describeError } from "../http-exchange.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { ChangedLargeRun } from "../read-budget.ts";
import { WAIT_MS } from "../request.ts";
import { findRun, readExistingRun } from "./find.ts";
import { RUN, runJson } from "./run-json.ts";
import { START, startRun } from "./start.ts";

const MAX_RUNS = 32;
const ERROR = z.object({ status: z.int(), message: z.string() });

export const startRuns = operation(
  {
    needs: "operate",
    summary: "Starts many runs. One that fails does not affect the others",
    request: z.strictObject({ starts: z.array(START).max(MAX_RUNS) }),
    answer: z.object({
      starts: z.array(z.object({ run: RUN.optional(), error: ERROR.optional() })).describe("In the request's order"),
    }),
  },
  async (parts, caller, { starts }) => ({
    starts: await Promise.all(
      starts.map((start) =>
        startRun(parts, caller, start).then(
          (run) => ({ run }),
          (error: unknown) => ({ error: errorOfStart(parts, error) }),
        ),
      ),
    ),
  }),
);

/** No error may fail the whole request, since the other starts have been made. */
function errorOfStart({ runs }: Needs, error: unknown): z.output<typeof ERROR> {
  if (error instanceof ChangedLargeRun)
    return { status: 409, message: `The run ${error.id} already has this key, and is too large to be shown here.` };
  const described = describeError(error);
  if (described.status === 500) runs.report(error);
  runs.outages.noteFailure(error);
  return described;
}

export const listEndedRuns = operation(
  {
    needs: "read",
    summary: "Gives those of the runs that have ended, with their attempts",
    request: z.strictObject({
      id: z.union([z.string(), z.array(z.string()).max(MAX_RUNS)]).describe("Once for each run"),
      waitMs: WAIT_MS.describe("How long to wait for one of them to end"),
    }),
    answer: z.object({ runs: z.array(RUN) }),
  },
  async (parts, caller, { id: given, waitMs }) => {
    const ids = [...new Set(await Promise.all([given].flat().map((id) => findRun(parts, caller, id))))];
    if (waitMs > 0) await parts.runs.untilProgress(ids, ({ status }) => hasEnded(status), waitMs);
    const progress = await parts.store.progressOfRuns(ids);
    // One that has no row is missing or is about to start, and reading it shows which.
    const toRead = ids.filter((id) => hasEnded(progress.get(id)?.status ?? "canceled"));
    const runs = await Promise.all(toRead.map((id) => readExistingRun(parts, id, runJson)));
    return { runs: runs.filter(({ status }) => hasEnded(status)) };
  },
);
