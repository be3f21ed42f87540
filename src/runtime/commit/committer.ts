import type { Caller, Lock } from "../../engine/run.ts";
import { LockTimeout, StoreUnavailable } from "../../store/faults.ts";
import type { Transaction } from "../../store/transaction.ts";
import { RunHeld } from "../background.ts";
import { STALL_MS } from "../clock.ts";
import type { Outages } from "../outages.ts";
import { Batch, type Loading } from "./batch.ts";
import type { Joining } from "./held-families.ts";
import type { LiveRun } from "./live-run.ts";

const REQUESTS_PER_BATCH = 512;
const MAX_WAITING_REQUESTS = 20 * REQUESTS_PER_BATCH;
/** Timers and messages get a share of each batch, so that a flood of them does not keep callers waiting. */
const BACKGROUND_PER_BATCH = 128;
/** Once its steps have taken this long, a batch leaves the rest of its background work to the next. */
const BACKGROUND_MS = 50;

export interface Work<T, Shown = T> {
  run: string;
  /** In place of `run`, for work on many. It finds out for itself which of them were passed over. */
  runs?: string[];
  /** Runs inside the transaction, and again if that is tried again, so it must act through the batch alone. */
  apply(batch: Batch): T;
  /** Makes the answer once the batch has committed, before the next one can change its runs. */
  view?(applied: T): Shown;
  /** The limits that it reads or changes. */
  limit?: string | string[];
  /** A lock of which it takes a slot at once, or none. */
  slotOf?: Lock;
  /** The family in which it starts a run. */
  joins?: Joining;
  /** A trigger that it changes. */
  trigger?: string;
  isBackground?: boolean;
  /** A timer goes after all else in its batch, so that it does not overtake a result that has been waiting with it. */
  isTimer?: boolean;
  /** It calls `deliverInbox`. */
  readsInbox?: boolean;
  /** A call that it starts or answers, and the run that the call asks for. */
  call?: { message: string; child: string };
}

interface Pending {
  work: Work<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

type Answer = (deliver: (run: string, send: () => void) => void) => void;

/** Polls take part in each batch, after all else. */
interface Queues {
  readonly needsBatch: boolean;
  serve(batch: Batch): Promise<void>;
  answer(): void;
  fail(error?: unknown): void;
}

/** Locks are granted in each batch, before all else. */
interface Locks {
  readonly needsBatch: boolean;
  peek(transaction: Transaction): Promise<Map<string, Caller[]>>;
  grant(batch: Batch, lines: Map<string, Caller[]>): Promise<void>;
  committed(changed: LiveRun[]): Set<string>;
  failed(): void;
}

interface Parts extends Loading {
  queues: Queues;
  locks: Locks;
  outages: Outages;
  /** Is told of the changed runs once they are on disk, before any caller is answered. */
  onCommit(changed: LiveRun[], elapsedMs: number): void;
}

/** Group commit: work that arrives together shares one transaction and one fsync. */
export class Committer {
  private readonly requests: Pending[] = [];
  private readonly background: Pending[] = [];
  /** Runs that were held past the lock timeout, and are not waited for again until they have been found free. */
  private readonly stalled = new Set<string>();
  /** Answers about runs that have just asked for a lock. They wait one batch, so that no later read finds a free lock wanted. */
  private readonly afterGrants: (() => void)[] = [];
  private draining: Promise<void> | undefined;

  constructor(private readonly parts: Parts) {}

  /** Resolves with what `apply` returned, once all that it did and saw is on disk. */
  submit<T, Shown = T>(work: Work<T, Shown>): Promise<Shown> {
    if (this.requests.length >= MAX_WAITING_REQUESTS && !work.isBackground) {
      return Promise.reject(new StoreUnavailable("The server has more work than its store keeps up with. Try again."));
    }
    return new Promise<unknown>((resolve, reject) => {
      (work.isBackground ? this.background : this.requests).push({ work, resolve, reject });
      void this.drain();
    }) as Promise<Shown>;
  }

  /** Resolves when nothing is left to commit. */
  drain(): Promise<void> {
    this.draining ??= this.commitAll();
    return this.draining;
  }

  private async commitAll(): Promise<void> {
    const { clock, queues, locks } = this.parts;
    const hasWork = (): boolean =>
      this.requests.length + this.background.length > 0 || queues.needsBatch || locks.needsBatch;
    do {
      await new Promise<void>((resolve) => clock.soon(resolve));
      const answers = this.afterGrants.splice(0);
      if (hasWork())
        await this.commit([
          ...this.background.splice(0, BACKGROUND_PER_BATCH),
          ...this.requests.splice(0, REQUESTS_PER_BATCH),
        ]);
      for (const answer of answers) answer();
    } while (hasWork() || this.afterGrants.length > 0);
    this.draining = undefined;
  }

  private async commit(group: Pending[], mayWait = true): Promise<void> {
    const { store, clock, queues, locks, onCommit } = this.parts;
    const [startMs, beganAt] = [performance.now(), clock.now()];
    const committed = await store
      .transaction(async (transaction) => {
        const batch = new Batch(transaction, this.parts, clock.now());
        const lines = await locks.peek(transaction);
        const calls = group.flatMap(({ work }) => work.call ?? []);
        await batch.openCalls(calls.map(({ message }) => message));
        // Whatever waits for a run holds up the whole batch, so only a caller's request does.
        const [awaited, others]: [string[], string[]] = [[], []];
        for (const { work } of group)
          for (const run of work.runs ?? [work.run])
            (mayWait && !work.isBackground && !this.stalled.has(run) ? awaited : others).push(run);
        await batch.open(awaited);
        await batch.openOrPassOver([
          ...others,
          ...calls.map(({ child }) => child),
          ...[...lines.values()].flat().map(({ run }) => run),
        ]);
        const counted = group.flatMap(({ work }) => work.slotOf ?? []);
        const lockNames = [...lines.keys(), ...counted.map(({ name }) => name)];
        await batch.openLimits([...group.flatMap(({ work }) => work.limit ?? []), ...lockNames]);
        await batch.triggers.open(group.flatMap(({ work }) => work.trigger ?? []));
        await batch.countSlots(counted);
        await batch.families.open(group.flatMap(({ work }) => work.joins ?? []));
        await locks.grant(batch, lines);
        const readers = group.filter(({ work }) => work.readsInbox && !batch.passedOver.has(work.run));
        await batch.openInboxes(readers.map(({ work }) => work.run));
        const [answers, putOff]: [Answer[], Pending[]] = [[], []];
        for (const part of [group.filter(({ work }) => !work.isTimer), group.filter(({ work }) => work.isTimer)]) {
          const untilMs = clock.now() + BACKGROUND_MS;
          for (const pending of part) {
            if (pending.work.isBackground && pending !== part[0] && clock.now() > untilMs) putOff.push(pending);
            else answers.push(attempt(pending, batch));
          }
        }
        await queues.serve(batch);
        await batch.write();
        return { batch, answers, putOff };
      })
      .catch((error: unknown) =>
        mayWait && error instanceof LockTimeout ? this.commit(group, false) : this.fail(group, error, beganAt),
      );
    if (!committed) return;
    committed.batch.release();
    for (const run of this.stalled) if (committed.batch.runs.has(run)) this.stalled.delete(run);
    if (!mayWait) for (const run of committed.batch.passedOver) this.stalled.add(run);
    this.background.unshift(...committed.putOff);
    const asking = locks.committed(committed.batch.changed);
    onCommit(committed.batch.changed, performance.now() - startMs);
    for (const answer of committed.answers)
      answer((run, send) => (asking.has(run) ? this.afterGrants.push(send) : send()));
    queues.answer();
  }

  private async fail(group: Pending[], error: unknown, beganAt: number): Promise<undefined> {
    this.parts.outages.noteFailure(error);
    const isRefused = !(error instanceof StoreUnavailable);
    if (group.length > 1 && isRefused) {
      // The database refused something in the group. Halving finds it, so that it fails alone.
      await this.commit(group.slice(0, group.length >> 1));
      await this.commit(group.slice(group.length >> 1));
      return;
    }
    // Those who waited behind a store that did not answer would only wait as long again.
    const isSilent = !isRefused && !(error instanceof LockTimeout) && this.parts.clock.now() - beganAt >= STALL_MS;
    for (const { reject } of [...group, ...(isSilent ? this.requests.splice(0) : [])]) reject(error);
    // Polls are not to blame for a refused event. If one of them is the cause, it fails when it comes without company.
    this.parts.queues.fail(isRefused && group.length > 0 ? undefined : error);
    this.parts.locks.failed();
  }
}

function attempt({ work, resolve, reject }: Pending, batch: Batch): Answer {
  try {
    for (const run of [work.run, work.call?.child]) if (run && batch.passedOver.has(run)) throw new RunHeld(run);
    const value = work.apply(batch);
    return (deliver) => {
      try {
        const shown = work.view ? work.view(value) : value;
        deliver(work.run, () => resolve(shown));
      } catch (error) {
        reject(error);
      }
    };
  } catch (error) {
    return () => reject(error);
  }
}
