import { inspect } from "node:util";
import type { Connection } from "./connection.ts";
import { BatonError, FinalError, Interruption } from "./errors.ts";
import { Lease } from "./lease.ts";
import { TaskLog } from "./task-log.ts";
import { messageOf, traceOf } from "./thrown.ts";
import type { JsonObject, Task, WorkFunction } from "./types.ts";
import { encode } from "./values.ts";

/** What is read of a task as Conductor's routes give it. */
export interface Claim {
  taskId: string;
  referenceTaskName: string;
  workflowInstanceId: string;
  workflowType: string;
  inputData: JsonObject;
  retryCount: number;
  pollCount: number;
  responseTimeoutSeconds: number;
}

/** How far a worker has got with stopping. */
interface Stages {
  /** Functions are asked to stop. */
  stopping: AbortSignal;
  /** They are no longer waited for, and nor is a server that is away. */
  drained: AbortSignal;
  /** Calls are cut short. */
  cutOff: AbortSignal;
}

interface Result {
  status: "COMPLETED" | "FAILED" | "FAILED_WITH_TERMINAL_ERROR" | "IN_PROGRESS";
  output?: unknown;
  error?: string;
}

/** The server keeps no more, and would refuse a huge one. */
const MAX_ERROR_LENGTH = 500;
/** Puts the attempt back on its queue, with no try used up. */
const GIVEN_BACK: Result = { status: "IN_PROGRESS" };

/** One claimed attempt, from the call of its function until the server has its result. */
export class Job {
  private readonly connection: Connection;
  private readonly claim: Claim;
  private readonly stages: Stages;
  private readonly log: TaskLog;
  private readonly interrupt = new AbortController();
  /** Fires when the worker can no longer wait for a server that is away. After an outage, a result is still taken. */
  private readonly patience = new AbortController();
  private hasReturned = false;
  private isTaken = false;

  constructor(connection: Connection, claim: Claim, stages: Stages) {
    this.connection = connection;
    this.claim = claim;
    this.stages = stages;
    this.log = new TaskLog(
      (text) => this.post(`/api/tasks/${claim.taskId}/log`, text),
      (error) => this.warn("The rest of the log", error),
    );
  }

  /** Never rejects. */
  async run(perform: WorkFunction): Promise<void> {
    const { stopping, drained } = this.stages;
    const { taskId: attempt, pollCount: claim, responseTimeoutSeconds } = this.claim;
    const lease = new Lease(this.connection, { attempt, claim, leaseMs: responseTimeoutSeconds * 1000 }, (why) => {
      this.isTaken = true;
      this.tell(why);
    });
    const over = new AbortController();
    stopping.addEventListener("abort", () => this.tell(new Interruption("closed")), { signal: over.signal });
    const abandoned = new Promise<Result>((resolve) => {
      const abandon = (): void => {
        resolve(GIVEN_BACK);
        this.patience.abort(new Interruption("closed"));
      };
      if (drained.aborted) abandon();
      drained.addEventListener("abort", abandon, { signal: over.signal });
    });

    const result = stopping.aborted ? GIVEN_BACK : await Promise.race([this.call(perform), abandoned]);
    this.hasReturned = true;
    await this.log.flush();
    lease.end();
    // What was taken from this worker is not its own to give back: another may have it by now.
    if (result !== GIVEN_BACK || !this.isTaken)
      await this.report(result).catch((error) => this.warn("The result", error));
    over.abort();
  }

  /** What a function has left behind, such as a listener, must not hear of things after its end. */
  private tell(why: Interruption): void {
    if (!this.hasReturned) this.interrupt.abort(why);
  }

  private async call(perform: WorkFunction): Promise<Result> {
    const { claim, log } = this;
    const task: Task = {
      id: claim.taskId,
      name: claim.referenceTaskName,
      run: claim.workflowInstanceId,
      flow: claim.workflowType,
      retries: claim.retryCount,
      signal: this.interrupt.signal,
      log: (line) => log.write(typeof line === "string" ? line : inspect(line)),
    };
    try {
      const output: unknown = (await perform(claim.inputData, task)) ?? {};
      if (typeof output === "object" && !Array.isArray(output)) return { status: "COMPLETED", output };
      const error = "A worker's function must return an object or nothing. Wrap its value, as in { result }.";
      return { status: "FAILED_WITH_TERMINAL_ERROR", error };
    } catch (thrown) {
      const isFinal = thrown instanceof FinalError;
      if (task.signal.aborted && !isFinal) return GIVEN_BACK;
      // Not all of its members: an HTTP client's error holds the request, with its credentials.
      if (thrown instanceof Error && !isFinal) log.write(traceOf(thrown));
      return { status: isFinal ? "FAILED_WITH_TERMINAL_ERROR" : "FAILED", error: messageOf(thrown) };
    }
  }

  private async report(result: Result): Promise<void> {
    try {
      await this.send(result);
    } catch (error) {
      // Another try would repeat work that is done, only to be refused again. A `toJSON` may throw anything.
      const isRefused = error instanceof BatonError ? error.code === "invalid" : !this.patience.signal.aborted;
      if (result.status !== "COMPLETED" || !isRefused) throw error;
      await this.send({ status: "FAILED_WITH_TERMINAL_ERROR", error: `Its output was refused: ${messageOf(error)}` });
    }
  }

  private send({ status, output, error }: Result): Promise<unknown> {
    const { taskId, workflowInstanceId } = this.claim;
    const { workerName: workerId } = this.connection.transport;
    const reasonForIncompletion = error?.slice(0, MAX_ERROR_LENGTH);
    const result = { taskId, workflowInstanceId, workerId, status, outputData: output, reasonForIncompletion };
    return this.post("/api/tasks", encode(result));
  }

  private post(path: string, body: string): Promise<unknown> {
    const call = { method: "POST", path, body, isText: true, signal: this.stages.cutOff };
    return this.connection.retryUntilStored(call, this.patience.signal);
  }

  private warn(what: string, error: unknown): void {
    const { referenceTaskName: task, workflowInstanceId: run } = this.claim;
    this.connection.transport.log.warn(`${what} of "${task}" in the run ${run} was not stored: ${messageOf(error)}`);
  }
}
