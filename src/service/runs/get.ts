import * as z from "zod";
import { hasEnded } from "../../engine/run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import { WAIT_MS, WHOLE_NUMBER } from "../request.ts";
import { JSON_OBJECT, JSON_VALUE, MASKED } from "../shapes.ts";
import { ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { ATTEMPT, attemptJson, RUN, runJson } from "./run-json.ts";

const WHOLE_ATTEMPT = ATTEMPT.extend({ input: JSON_VALUE.describe("As stored, so with no secret filled in") });
const RUN_DATA = z.object({ input: JSON_OBJECT, vars: JSON_OBJECT, output: JSON_VALUE, masked: MASKED });

export type WholeAttempt = z.output<typeof WHOLE_ATTEMPT>;
export type RunData = z.output<typeof RUN_DATA>;

/** With `waitMs`, it first waits that long for the run to end. */
export const getRun = runOperation(
  {
    needs: "read",
    summary: "Gives a run with its attempts",
    request: ONE_RUN.extend({ waitMs: WAIT_MS }),
    answer: RUN,
  },
  async (parts, _caller, { id, waitMs }) => {
    if (waitMs > 0) await parts.runs.untilProgress(id, ({ status }) => hasEnded(status), waitMs);
    return readExistingRun(parts, id, runJson);
  },
);

export const getAttempt = runOperation(
  {
    needs: "read",
    summary: "Gives one attempt by its number, with its input",
    request: ONE_RUN.extend({ n: WHOLE_NUMBER }),
    answer: WHOLE_ATTEMPT,
  },
  async (parts, _caller, { id, n }) =>
    readExistingRun(parts, id, (live) => {
      const { run, graph } = live;
      const attempt = run.attempt(n);
      if (!attempt) throw new Refusal("missing", `The run has no attempt ${n}.`);
      const { input, output } = parts.definitions.dialect(run.head.dialect).payloadsOf?.(live, attempt) ?? attempt;
      return {
        ...attemptJson(attempt, run, graph),
        ...shown(run.head, attempt.isSecret ? { input } : { input, output }),
      };
    }),
);

export const getRunData = runOperation(
  { needs: "read", summary: "Gives a run's input, variables and output", request: ONE_RUN, answer: RUN_DATA },
  async (parts, _caller, { id }) =>
    readExistingRun(parts, id, ({ run }) => {
      const { input, vars, output } = run.head;
      return shown(run.head, { input, vars, output });
    }),
);
