import type { Effect, RunEvent } from "../engine/events.ts";
import { attemptId } from "../engine/ids.ts";
import type { Attempt, Caller, Outcome } from "../engine/run.ts";
import { messageOf } from "../engine/run-ending.ts";
import type { Run } from "../engine/state.ts";
import { type ExecutingAttempt, StoreUnavailable } from "../store/store.ts";
import type { Executor } from "../tasks/executor.ts";
import type { RunFolders } from "../tasks/run-folders.ts";
import { AttemptLog } from "./attempt-log.ts";
import type { Chores } from "./chores.ts";
import type { LiveRun } from "./live-run.ts";
import type { Runtime } from "./runtime.ts";
import { maskFor, type Unsealed, unseal } from "./unseal.ts";

const LOST: Outcome = {
  status: "failed",
  cause: "lost",
  error: "The server stopped while this was running, so its outcome is unknown",
};

const MAX_REASON_LENGTH = 500;

type Claim = Unsealed & { run: string; attempt: Attempt };

/** Kept from the executor's call until the attempt's end is stored. */
interface Execution extends Caller {
  claims: number;
  /** The executor has returned, and the store would not take the attempt's end. */
  isStranded: boolean;
  abort: AbortController;
  force: AbortController;
}

/** Runs the server's executors. They claim attempts from queues as any worker does, so nothing starts before its commit. */
export class Dispatch {
  private readonly runtime: Runtime;
  private readonly chores: Chores;
  private readonly executors: ReadonlyMap<string, Executor>;
  private readonly recovering = new Set<string>();
  private readonly executions = new Map<string, Execution>();

  constructor(runtime: Runtime, chores: Chores, executors: Record<string, Executor>) {
    this.runtime = runtime;
    this.chores = chores;
    this.executors = new Map(Object.entries(executors));
  }

  /** The runs that have an attempt executing here. */
  get runs(): string[] {
    return Array.from(this.executions.values(), ({ run }) => run);
  }

  get folders(): RunFolders[] {
    return [...this.executors.values()].flatMap(({ folders }) => folders ?? []);
  }

  start(): void {
    for (const [name, executor] of this.executors) void this.chores.start(this.serve(name, executor));
  }

  stop(run: string, { attempt, force }: Effect): void {
    const execution = this.executions.get(attemptId(run, attempt));
    execution?.abort.abort();
    if (force) execution?.force.abort();
  }

  /** Stops what another server has canceled, or has taken over because this one seemed dead. */
  follow(run: Run): void {
    for (const { run: id, attempt: seq, claims, abort, force } of this.executions.values()) {
      if (id !== run.head.id) continue;
      const attempt = run.attempt(seq);
      if (attempt?.status === "running" && attempt.claims === claims) continue;
      abort.abort();
      if (run.head.stopping?.force) force.abort();
    }
  }

  stopAll(): void {
    for (const { abort } of this.executions.values()) abort.abort();
  }

  async close(): Promise<void> {
    await Promise.all([...this.executors.values()].map((executor) => executor.close?.()));
  }

  private async serve(name: string, executor: Executor): Promise<void> {
    let busy = 0;
    let onFree: (() => void) | undefined;
    while (!this.chores.isClosing) {
      const claims = await this.runtime
        .poll({
          queue: name,
          lanes: ["executor"],
          count: executor.slots - busy,
          waitMs: Number.POSITIVE_INFINITY,
          server: this.runtime.serverId,
          view: (live, attempt): Claim[] => {
            const { secrets } = this.runtime;
            const unsealed = unseal(secrets, live, attempt);
            return unsealed
              ? [{ run: live.run.head.id, attempt, ...unsealed, mask: maskFor(secrets, live, attempt) }]
              : [];
          },
        })
        .catch(async (error: unknown) => {
          this.chores.report(error);
          await this.chores.pause();
          return [];
        });
      for (const claim of claims.flat()) {
        busy++;
        void this.chores.start(this.execute(executor, claim)).then(() => {
          busy--;
          onFree?.();
        });
      }
      if (busy === executor.slots) await new Promise<void>((resolve) => (onFree = resolve));
    }
  }

  private async execute(executor: Executor, { run, attempt: { seq, claims }, input, mask }: Claim): Promise<void> {
    // The attempt may be canceled, reopened and claimed again while this execution is still stopping.
    const send = (event: RunEvent): Promise<boolean | undefined> =>
      this.update(
        run,
        (live) =>
          live.run.attempt(seq)?.claims === claims && live.run.attempt(seq)?.server !== undefined && live.send(event),
      );
    // It was claimed by the batch that was under way when the server began to stop.
    if (this.chores.isClosing) return void (await send(interrupted(seq, true)));
    const id = attemptId(run, seq);
    const execution: Execution = {
      run,
      attempt: seq,
      claims,
      isStranded: false,
      abort: new AbortController(),
      force: new AbortController(),
    };
    this.executions.set(id, execution);
    const log = new AttemptLog(
      this.runtime.limits,
      (chunks) =>
        this.update(run, (live) => {
          for (const chunk of chunks) live.log({ ...chunk, attempt: seq, at: live.nowMs });
        }).catch(this.chores.report),
      mask,
    );
    const outcome = await executor
      .run(input, execution.abort.signal, {
        runId: run,
        attemptId: id,
        mask,
        force: execution.force.signal,
        log: (stream, text) => log.write(stream, text),
        keep: async (handle) => {
          // The attempt is someone else's by now, so this execution must not begin.
          if (!(await send({ type: "keep", attempt: seq, handle }))) execution.abort.abort();
        },
      })
      .catch((error: unknown): Outcome => ({ status: "failed", error: messageOf(error) }))
      .then((ending) => mask.outcome(ending));
    await log.close();
    const isCutShort = this.chores.isClosing && execution.abort.signal.aborted && outcome.status !== "succeeded";
    try {
      await send(
        isCutShort ? interrupted(seq, executor.repeatable) : { type: "executed", attempt: seq, outcome },
      ).catch((error: unknown) => send({ type: "executed", attempt: seq, outcome: refused(outcome, error) }));
      if (this.executions.get(id) === execution) this.executions.delete(id);
    } catch (error) {
      execution.isStranded = true;
      throw error;
    }
  }

  /** Ends or requeues attempts that no executor is running any more. */
  recover(orphans: ExecutingAttempt[]): void {
    for (const orphan of orphans) {
      const id = attemptId(orphan.run, orphan.attempt);
      if (this.recovering.has(id)) continue;
      this.recovering.add(id);
      void this.chores.start(this.recoverOne(orphan)).then(() => this.recovering.delete(id));
    }
  }

  /** Whether the attempt is this server's with no executor at work: its claim's commit went unheard, or its end unstored. */
  isUnattended({ run, attempt, server }: ExecutingAttempt): boolean {
    return server === this.runtime.serverId && (this.executions.get(attemptId(run, attempt))?.isStranded ?? true);
  }

  /** Whether a claimed attempt may have touched the world. */
  private mayHaveBegun(run: string, { seq, server, claims, handle, executor = "" }: Attempt): boolean {
    if (server === this.runtime.serverId) return this.executions.get(attemptId(run, seq))?.claims === claims;
    // An executor that can recover begins only once its handle is stored.
    return handle !== undefined || this.executors.get(executor)?.recover === undefined;
  }

  private async recoverOne({ run, attempt: seq, server }: ExecutingAttempt): Promise<void> {
    const attempt = await this.update(run, (live) => live.run.attempt(seq));
    if (attempt?.server !== server) return;
    const { handle, claims } = attempt;
    const executor = this.executors.get(attempt.executor ?? "");
    if (handle !== undefined) await executor?.recover?.(handle).catch(this.chores.report);
    await this.update(run, (live) => {
      const current = live.run.attempt(seq);
      if (current?.server !== server || current.claims !== claims) return;
      if (server === this.runtime.serverId && !this.isUnattended({ run, attempt: seq, server })) return;
      live.send(interrupted(seq, executor?.repeatable === true || !this.mayHaveBegun(run, current)));
    });
    if (this.executions.get(attemptId(run, seq))?.isStranded) this.executions.delete(attemptId(run, seq));
  }

  private update<T>(run: string, work: (live: LiveRun) => T): Promise<T | undefined> {
    return this.chores.insist(() => this.runtime.withRun(run, work));
  }
}

function interrupted(attempt: number, mayRepeat: boolean): RunEvent {
  return mayRepeat ? { type: "release", attempt, delayMs: 0 } : { type: "executed", attempt, outcome: LOST };
}

/** What is stored in place of a result that the database will not take. Trying again would repeat work that is done. */
function refused({ status }: Outcome, error: unknown): Outcome {
  if (error instanceof StoreUnavailable) throw error;
  const reason = messageOf(error).slice(0, MAX_REASON_LENGTH);
  return { status: "failed", error: `The task ${status}, but the store refused its result: ${reason}`, final: true };
}
