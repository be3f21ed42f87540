import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import type { Json } from "../expressions/json.ts";
import type { Result } from "../service/workers/report.ts";
import type { ClaimedTask } from "../service/workers/work.ts";
import type { Connection } from "./connection.ts";
import { BatonError, FinalError, type Interruption } from "./errors.ts";
import { Lease } from "./lease.ts";
import { TaskLog } from "./task-log.ts";
import { messageOf, traceOf } from "./thrown.ts";
import type { JsonObject, Task, WorkFunction } from "./types.ts";
import { encode } from "./values.ts";

/** How far a worker has got with stopping. */
export interface Stages {
  /** Functions are asked to stop. */
  stopping: AbortSignal;
  /** They are no longer waited for, and nor is a server that is away. */
  drained: AbortSignal;
  /** Calls are cut short. */
  cutOff: AbortSignal;
}

type Outcome = Omit<Result, "attempt" | "claim">;

/** An error is for a glance. The log has the whole of it. */
const MAX_ERROR_LENGTH = 500;
/** Puts the attempt back on its queue, with no try used up. */
const GIVEN_BACK: Outcome = { status: "released" };

/** One claimed attempt, from the call of its function until the server has its result. */
export class Job {
  private readonly log: TaskLog;
  private readonly interrupt = new AbortController();
  private hasReturned = false;
  private isTaken = false;
  private endCall: ((outcome: Outcome) => void) | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly claim: ClaimedTask,
    private readonly stages: Stages,
    private readonly deliver: (result: Result) => Promise<void>,
  ) {
    this.log = new TaskLog(
      (text) =>
        connection.retryUntilStored(
          "POST /v1/attempts/:id/log",
          { id: claim.attempt, text, request: randomUUID() },
          stages.cutOff,
          stages.drained,
        ),
      (error) => this.warn("The rest of the log", error),
    );
  }

  /** Never rejects. */
  async run(perform: WorkFunction): Promise<void> {
    const lease = new Lease(this.connection, this.claim, (why) => {
      this.isTaken = true;
      this.tell(why);
    });
    const result = await new Promise<Outcome>((resolve) => {
      this.endCall = resolve;
      if (this.stages.stopping.aborted) resolve(GIVEN_BACK);
      else void this.call(perform).then(resolve);
    });
    this.hasReturned = true;
    await this.log.flush();
    lease.end();
    // What was taken from this worker is not its own to give back: another may have it by now.
    if (result !== GIVEN_BACK || !this.isTaken)
      await this.report(result).catch((error) => this.warn("The result", error));
  }

  /** Gives the task back without waiting for its function. */
  abandon(): void {
    this.endCall?.(GIVEN_BACK);
  }

  /** What a function has left behind, such as a listener, must not hear of things after its end. */
  tell(why: Interruption): void {
    if (!this.hasReturned) this.interrupt.abort(why);
  }

  private async call(perform: WorkFunction): Promise<Outcome> {
    const { claim, log, interrupt } = this;
    const task: Task = {
      id: claim.attempt,
      name: claim.task,
      run: claim.run,
      flow: claim.flow,
      retries: claim.retries,
      // Node makes a signal at its first use, and that costs more than all else here.
      get signal() {
        return interrupt.signal;
      },
      log: (line) => log.write(typeof line === "string" ? line : inspect(line)),
    };
    try {
      const output: unknown = (await perform(claim.input as JsonObject, task)) ?? {};
      if (typeof output === "object" && !Array.isArray(output)) return { status: "succeeded", output: output as Json };
      const error = "A worker's function must return an object or nothing. Wrap its value, as in { result }.";
      return { status: "failed", final: true, error };
    } catch (thrown) {
      const isFinal = thrown instanceof FinalError;
      if (task.signal.aborted && !isFinal) return GIVEN_BACK;
      // Not all of its members: an HTTP client's error holds the request, with its credentials.
      if (thrown instanceof Error && !isFinal) log.write(traceOf(thrown));
      return { status: "failed", final: isFinal, error: messageOf(thrown) };
    }
  }

  private async report(result: Outcome): Promise<void> {
    try {
      await this.send(result);
    } catch (error) {
      // Another try would repeat work that is done, only to be refused again. A `toJSON` may throw anything.
      const isRefused = error instanceof BatonError ? error.code === "invalid" : !this.stages.drained.aborted;
      if (result.status !== "succeeded" || !isRefused) throw error;
      await this.send({ status: "failed", final: true, error: `Its output was refused: ${messageOf(error)}` });
    }
  }

  private send({ error, ...outcome }: Outcome): Promise<void> {
    const { attempt, claim } = this.claim;
    return this.deliver(encode({ attempt, claim, ...outcome, error: error?.slice(0, MAX_ERROR_LENGTH) }));
  }

  private warn(what: string, error: unknown): void {
    const { task, run } = this.claim;
    this.connection.transport.log.warn(`${what} of "${task}" in the run ${run} was not stored: ${messageOf(error)}`);
  }
}
