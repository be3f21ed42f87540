import { stopTime } from "../../engine/deadlines.ts";
import type { Effect, RunEvent } from "../../engine/events.ts";
import { attemptId } from "../../engine/ids.ts";
import type { Attempt, Caller, Outcome } from "../../engine/run.ts";
import { messageOf } from "../../engine/run-ending.ts";
import { isUnderLock, isUnderRetry } from "../../engine/takeover.ts";
import type { Json } from "../../expressions/json.ts";
import { footprint, type Limits } from "../../expressions/limits.ts";
import { EVERYTHING, type Mask, maskOf } from "../../expressions/mask.ts";
import type { Blobs } from "../../store/blobs/blobs.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import { turnOf } from "../../store/rows.ts";
import type { ExecutingAttempt } from "../../store/run-records.ts";
import type { Executor } from "../../tasks/executor.ts";
import type { Guard } from "../../tasks/guard.ts";
import type { RunFolders } from "../../tasks/run-folders.ts";
import type { Background } from "../background.ts";
import { BUDGETS } from "../budgets.ts";
import type { Decide, PollRequest } from "../change.ts";
import type { Clock } from "../clock.ts";
import type { RunSnapshot } from "../snapshot.ts";
import { AttemptLog } from "./attempt-log.ts";
import { Execution, executionBudgets, TIMED_OUT } from "./execution.ts";
import { Fence } from "./fence.ts";

const LOST: Outcome = {
  status: "failed",
  cause: "lost",
  error: "The server stopped while this was running, so its outcome is unknown",
};

const CUT_OFF: Outcome = {
  ...LOST,
  error: "The server lost its database and stopped this before another took over, so its outcome is unknown",
};

const MAX_REASON_LENGTH = 500;
/** What is claimed together begins in one turn of the event loop. */
export const CLAIMS_AT_ONCE = 64;
/** A task may keep its slot for hours. So a namespace gets no more once it holds this many for each that is free. */
const HELD_PER_FREE = 4;

interface Claim {
  run: string;
  namespace: string;
  attempt: Attempt;
  turn: string;
  input: Json;
  mask: Mask;
  stopsAt: number | undefined;
  isFenced: boolean;
}

/** Kept from the executor's call until the attempt's end is stored. */
interface Held extends Caller {
  claims: number;
  /** The executor has returned, and the store would not take the attempt's end. */
  isStranded: boolean;
  isFenced: boolean;
  execution: Execution;
}

interface Parts {
  clock: Clock;
  limits: Limits;
  blobs: Blobs;
  serverId: string;
  /** Whether other servers use the store. */
  isShared: boolean;
  poll<T>(request: PollRequest<T>): Promise<T[]>;
  guardOf(namespace: string): Promise<Guard | undefined>;
  secretOf(namespace: string, name: string): Promise<string | undefined>;
  hasNamespaces(): boolean;
  stirQueue(queue: string): void;
  send(run: string, decide: Decide, payload?: Json): Promise<boolean | undefined>;
  pauseOf(run: string): Promise<void> | undefined;
}

/** Runs the server's executors. They claim attempts from queues as any worker does, so nothing starts before its commit. */
export class Dispatch {
  readonly fence: Fence;
  private readonly executors: Map<string, Executor>;
  private readonly recovering = new Set<string>();
  private readonly executions = new Map<string, Held>();
  private readonly budgets = executionBudgets();
  private serving: Promise<void>[] = [];
  /** The server is stopping, and waits no longer for work to end or for the store to take a result. */
  private isOutOfTime = false;

  constructor(
    private readonly parts: Parts,
    private readonly background: Background,
    executors: Record<string, Executor>,
  ) {
    this.executors = new Map(Object.entries(executors));
    this.fence = new Fence(parts.clock, (isForced) => {
      for (const { isFenced, execution } of this.executions.values()) if (isFenced) execution.stop("cut off", isForced);
    });
  }

  /** The runs that have an attempt executing here. */
  get runs(): string[] {
    return Array.from(this.executions.values(), ({ run }) => run);
  }

  get folders(): RunFolders[] {
    return [...this.executors.values()].flatMap(({ folders }) => folders ?? []);
  }

  start(): void {
    this.serving = Array.from(this.executors, ([name, executor]) => this.background.start(this.serve(name, executor)));
  }

  /** After `start`, has an executor serve a queue that has none yet. */
  add(name: string, executor: Executor): void {
    if (this.executors.has(name)) return;
    this.executors.set(name, executor);
    this.serving.push(this.background.start(this.serve(name, executor)));
  }

  /** Each has a loop in the background, until the server stops. */
  get queueCount(): number {
    return this.serving.length;
  }

  stop(run: string, { attempt, force }: Effect): void {
    this.executions.get(attemptId(run, attempt))?.execution.stop("asked", force);
  }

  /** Stops what another server has canceled, or has taken over because this one seemed dead. A pause may move a deadline. */
  follow(live: RunSnapshot): void {
    const { run } = live;
    for (const { run: id, attempt: seq, claims, execution } of this.executions.values()) {
      if (id !== run.head.id) continue;
      const attempt = run.attempt(seq);
      if (attempt?.status === "running" && attempt.claims === claims) execution.stopAt(stopTime(live.turn(), attempt));
      else execution.stop("asked", run.head.stopping?.force);
    }
  }

  stopAll(): void {
    this.isOutOfTime = true;
    for (const { execution } of this.executions.values()) execution.stop("closing");
  }

  /** Resolves once the end of all that is executing has been stored. */
  async idle(): Promise<void> {
    await Promise.all(this.serving);
  }

  async close(): Promise<void> {
    await Promise.all([...this.executors.values()].map((executor) => executor.close?.()));
  }

  /** Once its inputs fill half of the budget, it claims only for flows that hold nothing. */
  private async serve(name: string, executor: Executor): Promise<void> {
    const busy = new Set<Claim>();
    const starting = new Set<Claim>();
    let unstored = 0;
    const { startsAtOnce = Number.POSITIVE_INFINITY } = executor;
    const room = (): number => Math.min(executor.slots - busy.size, startsAtOnce - starting.size, CLAIMS_AT_ONCE);
    let inputBytes = 0;
    const slotsEach = (): number | undefined => (inputBytes > BUDGETS.executors / 2 ? 1 : executor.slotsEach);
    const slotsPerNamespace = (held: number): number =>
      this.parts.hasNamespaces() ? HELD_PER_FREE * (executor.slots - held) : Number.POSITIVE_INFINITY;
    const sharing = { slotsEach, slotsPerNamespace, held: () => Array.from(busy, ({ turn }) => turn) };
    let onFree: (() => void) | undefined;
    const nextFree = (): Promise<void> => new Promise((resolve) => (onFree = resolve));
    while (!this.background.isClosing) {
      const claims = await this.parts
        .poll({
          queue: name,
          lanes: ["executor"],
          count: room(),
          sharing,
          waitMs: Number.POSITIVE_INFINITY,
          server: this.parts.serverId,
          keepsTime: true,
          view: (live, attempt, { input }): Claim => {
            const terms = { stopsAt: stopTime(live.turn(), attempt), isFenced: this.isFenced(live, attempt) };
            const { head } = live.run;
            return {
              run: head.id,
              namespace: head.namespace,
              attempt,
              turn: turnOf(head, attempt),
              ...terms,
              input,
              mask: maskOf(attempt.isSecret ? [EVERYTHING] : head.masks),
            };
          },
        })
        .catch(async (error: unknown) => {
          this.background.report(error);
          await this.background.pause();
          return [];
        });
      for (const claim of claims) {
        const bytes = footprint(claim.input);
        inputBytes += bytes;
        busy.add(claim);
        starting.add(claim);
        const onStarted = (): void => {
          starting.delete(claim);
          onFree?.();
        };
        const freeSlot = (): void => {
          // The poll that waits may have passed over this flow's attempts.
          if (slotsEach() || busy.size >= slotsPerNamespace(busy.size)) this.parts.stirQueue(name);
          busy.delete(claim);
          onStarted();
        };
        unstored++;
        void this.background.start(this.execute(executor, claim, onStarted, freeSlot)).then(() => {
          freeSlot();
          inputBytes -= bytes;
          unstored--;
        });
      }
      while (room() <= 0 || inputBytes > BUDGETS.executors) await nextFree();
    }
    while (unstored > 0) await nextFree();
  }

  private async execute(executor: Executor, claim: Claim, onStarted: () => void, freeSlot: () => void): Promise<void> {
    const { run, input, mask, stopsAt, isFenced } = claim;
    const { seq, claims } = claim.attempt;
    // The attempt may be canceled, reopened and claimed again while this execution is still stopping.
    const send = (event: RunEvent): Promise<boolean | undefined> => {
      const ifHeld: Decide = (live) => {
        const attempt = live.run.attempt(seq);
        return attempt?.claims === claims && attempt.job?.server !== undefined ? { event } : undefined;
      };
      return this.update(run, ifHeld, event.type === "executed" ? event.outcome.output : undefined);
    };
    // It was claimed by the batch that was under way when the server began to stop.
    if (this.background.isClosing) return void (await send(interrupted(seq, true)));
    const id = attemptId(run, seq);
    const execution = new Execution(this.parts.clock, () =>
      this.background.start(send({ type: "overran", attempt: seq })),
    );
    const held: Held = { run, attempt: seq, claims, isStranded: false, isFenced, execution };
    this.executions.set(id, held);
    // Others may soon take it over, unless a heartbeat gets through first.
    while (isFenced && this.fence.isUp && !execution.reason) {
      onStarted();
      await this.background.pause();
    }
    const log = new AttemptLog(
      this.parts.limits,
      (chunks) =>
        this.update(run, ({ nowMs }) => ({
          logs: chunks.map((chunk) => ({ ...chunk, attempt: seq, at: nowMs })),
        })).catch(this.background.report),
      mask,
      this.budgets.logs,
    );
    const { blobs, limits } = this.parts;
    const outcome = await execution.run(stopsAt, (signal, force) =>
      executor.run(input, signal, {
        runId: run,
        attemptId: id,
        mask,
        force,
        files: {
          keep: (open) => blobs.put({ run }, open(), limits, signal),
          read: (sha256) => blobs.read({ run }, sha256, signal),
        },
        guard: () => this.parts.guardOf(claim.namespace),
        secret: (name) => this.parts.secretOf(claim.namespace, name),
        log: (stream, text) => log.write(stream, text),
        reserve: (bytes) => execution.reserve(this.budgets.outputs, bytes),
        // As when the server stops, what is repeatable is released.
        giveBack: () => execution.stop("closing"),
        keep: async (handle) => {
          onStarted();
          // The attempt is someone else's by now, so this execution must not begin.
          if (!(await send({ type: "keep", attempt: seq, handle }))) execution.stop("asked");
        },
      }),
    );
    await log.close();
    // So the commit that stores this result can claim the next attempt too.
    if (executor.onlyComputes) freeSlot();
    const reason = outcome.status === "canceled" ? execution.reason : undefined;
    const event: RunEvent =
      reason === "closing" || reason === "cut off"
        ? interrupted(seq, executor.repeatable, reason === "closing" ? LOST : CUT_OFF)
        : {
            type: "executed",
            attempt: seq,
            outcome: reason === "timeout" ? { ...TIMED_OUT, usage: outcome.usage } : outcome,
          };
    try {
      await send(event).catch((error: unknown) =>
        send({ type: "executed", attempt: seq, outcome: refused(outcome, error) }),
      );
      if (this.executions.get(id) === held) this.executions.delete(id);
    } catch (error) {
      held.isStranded = true;
      throw error;
    } finally {
      // The next large output waits out the pause too, or the others would find one being stored at all times.
      void Promise.resolve(this.parts.pauseOf(run)).then(execution.release);
    }
  }

  /**
   * Whether its work must have stopped before another server takes it over. Any other goes on through an outage of any
   * length, since nothing would run beside it that may not.
   */
  private isFenced(live: RunSnapshot, attempt: Attempt): boolean {
    if (!this.parts.isShared) return false;
    const [turn, executor] = [live.turn(), this.executors.get(attempt.job?.executor ?? "")];
    return isUnderLock(turn, attempt) || (!executor?.repeatable && isUnderRetry(turn, attempt));
  }

  /** Ends or requeues attempts whose servers have gone. Those `beforeFence` may yet be at their fenced work. */
  recover(orphans: ExecutingAttempt[], beforeFence: ReadonlySet<string> = new Set()): void {
    for (const orphan of orphans) {
      const id = attemptId(orphan.run, orphan.attempt);
      if (this.recovering.has(id)) continue;
      this.recovering.add(id);
      void this.background
        .start(this.recoverOne(orphan, beforeFence.has(orphan.server)))
        .then(() => this.recovering.delete(id));
    }
  }

  /** Whether the attempt is this server's with no executor at work: its claim's commit went unheard, or its end unstored. */
  isUnattended({ run, attempt, server }: ExecutingAttempt): boolean {
    return server === this.parts.serverId && (this.executions.get(attemptId(run, attempt))?.isStranded ?? true);
  }

  /** Whether a claimed attempt may have touched the world. */
  private mayHaveBegun(run: string, { seq, claims, job }: Attempt): boolean {
    const { server, handle, executor = "" } = job ?? {};
    if (server === this.parts.serverId) return this.executions.get(attemptId(run, seq))?.claims === claims;
    // An executor that can recover begins only once its handle is stored.
    return handle !== undefined || this.executors.get(executor)?.recover === undefined;
  }

  private async recoverOne({ run, attempt: seq, server }: ExecutingAttempt, isBeforeFence: boolean): Promise<void> {
    let attempt: Attempt | undefined;
    // Under the run's lock, since the server that seems gone may be storing a handle just now.
    await this.update(run, (live) => {
      const found = live.run.attempt(seq);
      attempt = found && isBeforeFence && this.isFenced(live, found) ? undefined : found;
      return undefined;
    });
    if (attempt?.job?.server !== server) return;
    const [{ claims }, { handle }] = [attempt, attempt.job];
    const executor = this.executors.get(attempt.job?.executor ?? "");
    if (handle !== undefined) await executor?.recover?.(handle).catch(this.background.report);
    await this.update(run, (live) => {
      const current = live.run.attempt(seq);
      if (current?.job?.server !== server || current.claims !== claims) return;
      if (server === this.parts.serverId && !this.isUnattended({ run, attempt: seq, server })) return;
      return { event: interrupted(seq, executor?.repeatable === true || !this.mayHaveBegun(run, current)) };
    });
    if (this.executions.get(attemptId(run, seq))?.isStranded) this.executions.delete(attemptId(run, seq));
  }

  private update(run: string, decide: Decide, payload?: Json): Promise<boolean | undefined> {
    return this.background.retryUntilStored(
      () => this.parts.send(run, decide, payload),
      () => this.isOutOfTime,
    );
  }
}

function interrupted(attempt: number, mayRepeat: boolean, outcome = LOST): RunEvent {
  return mayRepeat ? { type: "release", attempt, delayMs: 0 } : { type: "executed", attempt, outcome };
}

/** What is stored in place of a result that the database will not take. Trying again would repeat work that is done. */
function refused({ status, usage }: Outcome, error: unknown): Outcome {
  if (error instanceof StoreUnavailable) throw error;
  const reason = messageOf(error).slice(0, MAX_REASON_LENGTH);
  return {
    status: "failed",
    error: `The task ${status}, but the store refused its result: ${reason}`,
    final: true,
    usage,
  };
}
