import type { Json } from "../../expressions/json.ts";
import type { Evaluate, Hook, Kind, StepContext } from "../kind.ts";
import { type Attempt, newJob, type Outcome, type Rate } from "../run.ts";

const enter: Hook<void> = (step, attempt) => step.enqueue(attempt);

/** Waits on a queue for someone's worker. Nothing can reach a worker, so it cancels at once. */
export function workerKind(settings: Hook<{ queue: string; rate?: Rate; input?: Json }>): Kind {
  return {
    prepare(step, attempt) {
      const { queue, rate, input = attempt.input } = settings(step, attempt);
      step.update(attempt, { job: newJob({ queue, rate }), input });
    },
    enter,
  };
}

interface ExecutorOptions {
  /** It leaves nothing behind, so a cancel does not wait for it to stop. */
  cancelsAtOnce?: boolean;
  /** What the executor's outcome means for the attempt. Undefined leaves that open. */
  outcome?(given: Outcome, step: StepContext, attempt: Attempt): Outcome | undefined;
}

/** Runs on a server's or an agent's executor, and is canceled only once that has stopped. */
export function executorKind(
  executor: string | Evaluate<string>,
  input: Evaluate<Json> | undefined,
  { cancelsAtOnce = false, outcome = (given) => given }: ExecutorOptions = {},
): Kind {
  return {
    prepare(step, attempt) {
      const name = typeof executor === "string" ? executor : executor(step, attempt.token);
      step.update(attempt, { job: newJob({ executor: name }) });
      if (input) step.update(attempt, { input: input(step, attempt.token) });
    },
    enter,
    resume(step, attempt, cue) {
      const ending = cue.type === "executed" && outcome(cue.outcome, step, attempt);
      if (ending) step.finish(attempt, ending);
    },
    cancel: (step, attempt) => step.stopExecutor(attempt) || cancelsAtOnce,
  };
}
