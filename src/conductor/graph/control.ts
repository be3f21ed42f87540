import type { ControlContext } from "../../engine/graph.ts";
import { newJob } from "../../engine/run.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { extraOf, type Failures, setExtra } from "../rows/extra.ts";
import { rowsOf } from "../rows/rows.ts";
import { type Rerun, rerun, restart } from "./rerun.ts";
import { type FamilyCommand, followChild, resumeChild, retry, tell } from "./retry.ts";

/** An event is repeated moments after it first came, or first thing after a restart. */
const ACTIONS_KEPT = 64;

/** Conductor's control operations. Routes check that one is allowed; here it is carried out, as one step. */
export type Command =
  | { op: "retry"; resumeChildren: boolean }
  /** The failures are read beforehand, since a newer definition may not have their tasks. */
  | { op: "restart"; failures: Failures }
  | ({ op: "rerun" } & Rerun)
  | { op: "skip"; ref: string }
  | { op: "resetCallbacks" }
  | { op: "setVariables"; variables: JsonObject }
  /** An event handler's action has changed the run. */
  | { op: "actionDone"; action: string }
  /** Takes a task from the workers' queue. */
  | { op: "runOnServer"; attempt: number; executor: string }
  /** Overwrites how a run has failed. */
  | { op: "terminate"; reason?: string }
  | FamilyCommand;

export function control(step: ControlContext, command: Command): void {
  switch (command.op) {
    case "skip":
      setExtra(step, { skipped: [...(extraOf(step.head).skipped ?? []), command.ref] });
      return;
    case "resetCallbacks":
      resetCallbacks(step);
      return;
    case "setVariables":
      step.setVars(command.variables);
      return;
    case "actionDone":
      setExtra(step, { actionsDone: [...(extraOf(step.head).actionsDone ?? []), command.action].slice(-ACTIONS_KEPT) });
      return;
    case "runOnServer": {
      const attempt = step.attempt(command.attempt);
      if (!attempt) return;
      rowsOf(step).node(attempt)?.behaviour.takeOver?.(step, attempt);
      // As the job's, the rate would hold back all the executor's other tasks.
      const rate = attempt.job?.rate && { ...attempt.job.rate, isQueued: true };
      step.update(attempt, { job: newJob({ executor: command.executor }), rate });
      return;
    }
    case "terminate":
      step.amendEnding({ status: "canceled", cause: undefined, error: command.reason });
      return;
    case "resumeChild":
      resumeChild(step);
      return;
    case "childRevived":
      if (!followChild(step, step.attempt(command.attempt), command.child)) return;
      break;
    case "retry":
      retry(step, command.resumeChildren);
      break;
    case "restart":
      restart(step, command.failures);
      break;
    case "rerun":
      rerun(step, command);
  }
  const { parent, id } = step.head;
  if (parent) tell(step, parent.run, { op: "childRevived", attempt: parent.attempt, child: id });
}

function resetCallbacks(step: ControlContext): void {
  for (const held of step.allHolders()) {
    if (held.status !== "waiting" || held.job?.queue === undefined || held.dueAt === undefined) continue;
    step.update(held, { delayMs: 0 });
    step.enter(held);
  }
}
