import type { Caller, Launch, Lock, RunHead } from "../../engine/run.ts";
import { LockTimeout, StoreUnavailable } from "../../store/faults.ts";
import { fullName, namespaceOf } from "../../store/full-names.ts";
import type { Transaction } from "../../store/transaction.ts";
import { RunHeld } from "../background.ts";
import { Backlog } from "../backlog.ts";
import { BUDGETS } from "../budgets.ts";
import { STALL_MS } from "../clock.ts";
import { Unfinished } from "../evaluations.ts";
import type { Outages } from "../outages.ts";
import { Tally } from "../tally.ts";
import { Batch, type Loading } from "./batch.ts";
import type { Joining } from "./held-families.ts";
import type { LiveRun } from "./live-run.ts";
import { isLarge } from "./loader.ts";
import { Pacing, runsOf } from "./run-pacing.ts";

const WORK_PER_BATCH = 640;
const MAX_WAITING_REQUESTS = 10_240;
/** When the queue is full, a flow with fewer requests in it is not to blame, and is let in until it is twice as full. */
const FEW_REQUESTS = 64;
const TIMER_PATIENCE = 8;
/** This many forced cancels are worth a transaction of their own. */
const FLOOD = 100;

export interface Work<T, Shown = T> {
  run: string;
  /** In place of `run`, for work on many. It finds out for itself which of them were passed over or left. */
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
  /** A start that has a flow's key. */
  keyed?: Launch;
  /** A trigger that it changes. */
  trigger?: string;
  /** Whose turn it takes. Default: its run's flow, if that run is cached. */
  flow?: string;
  /** That flow's. Default: the run's too, or else `default`. */
  namespace?: string;
  /** The memory that it holds while it waits. */
  bytes?: number;
  /** A large start or result, or a forced cancel in a flood of them, goes beside the batches on a database server. */
  mayGoApart?: boolean;
  /** It is stored, and has no caller. It is never refused, and does not wait for a run that another server holds. */
  isBackground?: boolean;
  /** It ends work, as a cancel or an executor's result does. It is never refused, and has turns of its own. */
  isUrgent?: boolean;
  /** A timer goes after all else in its batch, so that it does not overtake a result that has been waiting with it. */
  isTimer?: boolean;
  /** It calls `deliverInbox`. */
  readsInbox?: boolean;
  /** A call that it starts or answers, and the run that the call asks for. */
  call?: { message: string; child: string };
}

interface Pending {
  work: Work<unknown>;
  /** Its run, or a name of its own. */
  line: string;
  /** Its full name. */
  flow: string;
  /** It was in a group that the database refused, and has yet to be tried alone. */
  isSuspect?: boolean;
  /** It waits out one pause at most, however many follow. */
  hasPaused?: boolean;
  /** It gets one transaction of its own at most. If that puts it off, it joins a batch. */
  hasGoneApart?: boolean;
  /** It has waited for such a transaction, so no further one may take its runs before it. */
  hasWaited?: boolean;
  /** How many batches have put it off while its run was open. */
  timesPutOff: number;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

type Answer = (deliver: (run: string, send: () => void) => void) => void;

/** Polls take part in each batch, after all else. */
interface Queues {
  readonly needsBatch: boolean;
  serve(batch: Batch): Promise<void>;
  /** After a batch in which they had no part, and whose runs they may have passed over. */
  stirAll(): void;
  answer(): void;
  fail(error?: unknown): void;
}

/** Locks are granted in each batch, before all else. */
interface Locks {
  readonly needsBatch: boolean;
  peek(transaction: Transaction): Promise<Map<string, Caller[]>>;
  grant(batch: Batch, lines: Map<string, Caller[]>): Promise<void>;
  stirChanged(changed: LiveRun[]): Set<string>;
  committed(): void;
  failed(): void;
}

interface Parts extends Loading {
  queues: Queues;
  locks: Locks;
  outages: Outages;
  isAwaited(run: string): boolean;
  /** Is told of the changed runs once they are on disk, before any caller is answered. */
  onCommit(changed: LiveRun[], elapsedMs: number): void;
}

/** Group commit: work that arrives together shares one transaction and one fsync. */
export class Committer {
  private readonly backlog = new Backlog<Pending>();
  /** The requests in the backlog. */
  private readonly requests = { bytes: 0, byFlow: new Tally(), byNamespace: new Tally() };
  private unnamedLines = 0;
  /** Runs that were held past the lock timeout, and are not waited for again until they have been found free. */
  private readonly stalled = new Set<string>();
  /** Answers about runs that have just asked for a lock. They wait one batch, so that no later read finds a free lock wanted. */
  private readonly afterGrants: (() => void)[] = [];
  private draining: Promise<void> | undefined;
  /** Someone has just been answered, and gets a turn to look at their run before a batch changes it again. */
  private hasAnswered = false;
  /** The transaction that is under way beside the batches. It has no part in polls and grants. */
  private apart: { ended: Promise<void>; runs: Set<string> } | undefined;
  readonly pacing: Pacing;

  constructor(private readonly parts: Parts) {
    this.pacing = new Pacing(parts.clock);
  }

  /** Resolves with what `apply` returned, once all that it did and saw is on disk. */
  submit<T, Shown = T>(work: Work<T, Shown>): Promise<Shown> {
    const { isBackground, isTimer, isUrgent, bytes = 0 } = work;
    const head = work.flow === undefined ? this.parts.cache.peek(work.runs?.[0] ?? work.run)?.run.head : undefined;
    const flow = fullName(work.namespace ?? head?.namespace, work.flow ?? head?.flow ?? "");
    if (!isBackground && !isUrgent && !this.hasRoom(flow, bytes))
      return Promise.reject(new StoreUnavailable("The server has more work than its store keeps up with. Try again."));
    return new Promise<unknown>((resolve, fail) => {
      const reject = (error: unknown): void => {
        if (!(error instanceof Unfinished)) fail(error);
        else if (!work.isTimer) resolve(error.done.then(() => this.submit(work)));
        else {
          // It counts as held meanwhile, so that other timers are read past it.
          if (!error.isBehind) error.done.then(() => this.submit(work)).catch(() => {});
          fail(error);
        }
      };
      const line = work.run || work.trigger || String(++this.unnamedLines);
      const pending = { work, line, flow, resolve, reject, timesPutOff: 0 };
      const kind = isUrgent ? "urgent" : isTimer ? "timer" : isBackground ? "message" : "request";
      this.backlog.add(pending, [kind, namespaceOf(flow), flow], isUrgent);
      this.count(pending, 1);
      void this.drain();
    }) as Promise<Shown>;
  }

  private hasRoom(flow: string, bytes: number): boolean {
    const { bytes: waiting, byFlow, byNamespace } = this.requests;
    const isFew = (count: number): number => Number(count < FEW_REQUESTS && !isLarge(bytes));
    // Another namespace's many flows may have taken all the room that is kept for flows.
    const scale = 1 + isFew(byFlow.of(flow)) + isFew(byNamespace.of(namespaceOf(flow))) / 2;
    return byFlow.total < MAX_WAITING_REQUESTS * scale && waiting < BUDGETS.requests * scale;
  }

  private count({ work, flow }: Pending, sign: 1 | -1): void {
    if (work.isBackground) return;
    const { requests } = this;
    requests.bytes += sign * (work.bytes ?? 0);
    requests.byFlow.add(flow, sign);
    requests.byNamespace.add(namespaceOf(flow), sign);
  }

  private remove(pending: Pending): void {
    if (this.backlog.remove(pending)) this.count(pending, -1);
  }

  /** Resolves between batches, once one that had not begun has ended or was not needed. */
  async nextBatch(): Promise<void> {
    if (this.apart) await this.apart.ended;
    void this.drain();
    return new Promise((resolve) => this.afterGrants.push(resolve));
  }

  /** The pause that follows a long commit of this run, while it lasts. */
  pauseOf(run: string): Promise<void> | undefined {
    return this.pacing.pauseOf({ flow: "", work: { run } });
  }

  /** Resolves when nothing is left to commit or to load. */
  async finish(): Promise<void> {
    do {
      await this.parts.loader.idle();
      await this.apart?.ended;
      await this.drain();
    } while (this.backlog.all().length > 0);
  }

  /** Resolves when nothing is left that can be committed now. */
  drain(): Promise<void> {
    this.draining ??= this.commitAll();
    return this.draining;
  }

  private async commitAll(): Promise<void> {
    const { clock, queues, locks } = this.parts;
    const hasWork = (): boolean => this.backlog.isReady || queues.needsBatch || locks.needsBatch;
    let mayGoOn = false;
    do {
      if (!mayGoOn) await new Promise<void>((resolve) => clock.soon(resolve));
      const answers = this.afterGrants.splice(0);
      this.hasAnswered = answers.length > 0;
      const group = this.nextGroup();
      const suspect = group.find(({ isSuspect }) => isSuspect);
      if (hasWork()) await this.commit(suspect ? [suspect] : group);
      for (const answer of answers) answer();
      mayGoOn = this.hasNextBatch && !this.hasAnswered;
    } while (hasWork() || this.afterGrants.length > 0);
    this.draining = undefined;
  }

  /** A database server is sent the next batch before the last one's answers go out, so that both sides work at once. */
  private get hasNextBatch(): boolean {
    return this.parts.store.isShared && this.backlog.isReady;
  }

  private nextGroup(): Pending[] {
    const [group, paused] = [this.backlog.next(WORK_PER_BATCH), new Set<string>()];
    const apart = this.sendApart(group);
    for (const pending of group) {
      const isBehind = apart.has(pending) || runsOf(pending.work).some((run) => this.apart?.runs.has(run));
      const pause = isBehind ? this.apart?.ended : this.pauseFor(pending);
      if (!pause || paused.has(pending.line)) continue;
      pending.hasPaused ||= !isBehind;
      pending.hasWaited ||= isBehind && !apart.has(pending);
      paused.add(pending.line);
      void this.backlog.park(pending, pause).then(() => this.drain());
    }
    return group.filter(({ line }) => !paused.has(line));
  }

  private pauseFor(pending: Pending): Promise<void> | undefined {
    return pending.hasPaused ? undefined : this.pacing.pauseOf(pending);
  }

  /** Gives the work that is in the transaction beside the batches, or waits for the next one. */
  private sendApart(group: Pending[]): Set<Pending> {
    const free = group.filter(({ work, hasGoneApart }) => work.mayGoApart && !hasGoneApart);
    if (!this.parts.store.isShared || free.length === 0) return new Set();
    // Nothing overtakes what is before it in its line.
    const isFirst = (pending: Pending): boolean => group.find(({ line }) => line === pending.line) === pending;
    const owed = new Set(group.flatMap(({ work, hasWaited }) => (hasWaited && !work.mayGoApart ? runsOf(work) : [])));
    const isNext = (pending: Pending): boolean =>
      !this.pauseFor(pending) && isFirst(pending) && !runsOf(pending.work).some((run) => owed.has(run));
    const large = free.filter((each) => !each.work.isBackground && isNext(each));
    const cancels = free.filter(({ work }) => work.isBackground);
    const flood = cancels.length >= FLOOD ? cancels : [];
    const taken = flood.length > 0 ? flood : large.slice(0, 1);
    if (!this.apart && taken.length > 0) {
      for (const pending of taken) pending.hasGoneApart = true;
      const ended = this.commit(taken, true, true).then(() => (this.apart = undefined));
      this.apart = { ended, runs: new Set(taken.flatMap(({ work }) => runsOf(work))) };
    }
    // Or a timeout could overtake a result that is waiting for its turn.
    for (const { work } of large) for (const run of runsOf(work)) this.apart?.runs.add(run);
    return new Set([...large, ...flood]);
  }

  /** Gives the work that it put off. */
  private async commit(group: Pending[], mayWait = true, isApart = false): Promise<Pending[]> {
    const { store, clock, queues, locks, loader, onCommit } = this.parts;
    // These may be forced cancels, which need even a run that cannot be read.
    for (const { work } of group) if (work.isUrgent || work.readsInbox) loader.forgetFailure(work.run);
    const [startMs, beganAt] = [performance.now(), clock.now()];
    const delaysOthers = ({ namespace, flow }: RunHead): boolean =>
      store.isShared && !isApart && this.pacing.isActive(fullName(namespace, flow));
    let tried: Batch | undefined;
    const committed = await store
      .transaction(async (transaction) => {
        if (tried) tried.hasFailed = true;
        if (tried || !mayWait) {
          this.parts.contention.repeatedTransactions++;
          this.parts.cache.noteLook(false);
        }
        const batch = new Batch(transaction, this.parts, clock.now(), delaysOthers);
        tried = batch;
        const lines = isApart ? new Map<string, Caller[]>() : await locks.peek(transaction);
        const calls = group.flatMap(({ work }) => work.call ?? []);
        await batch.openCalls(calls.map(({ message }) => message));
        // Whatever waits for a run holds up the whole batch, so only a caller's request does.
        const [awaited, others]: [string[], string[]] = [[], []];
        for (const { work } of group)
          for (const run of runsOf(work))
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
        await batch.keys.open(group.flatMap(({ work }) => work.keyed ?? []));
        await batch.triggers.open(group.flatMap(({ work }) => work.trigger ?? []));
        await batch.countSlots(counted);
        await batch.families.open(group.flatMap(({ work }) => work.joins ?? []));
        await locks.grant(batch, lines);
        const readers = group.filter(
          ({ work }) => work.readsInbox && !batch.passedOver.has(work.run) && !batch.left.has(work.run),
        );
        await batch.openInboxes(readers.map(({ work }) => work.run));
        const answers = applyAll(group, batch);
        if (!isApart) await queues.serve(batch);
        await batch.write();
        return { batch, answers };
      })
      .catch((error: unknown) => {
        if (tried) tried.hasFailed = true;
        return mayWait && error instanceof LockTimeout
          ? this.commit(group, false, isApart)
          : this.fail(group, error, beganAt, isApart);
      });
    if (Array.isArray(committed)) return committed;
    committed.batch.release(this.parts.isAwaited);
    for (const run of this.stalled) if (committed.batch.runs.has(run)) this.stalled.delete(run);
    if (!mayWait) for (const run of committed.batch.passedOver) this.stalled.add(run);
    for (const pending of committed.answers.keys()) this.remove(pending);
    const putOff = group.filter((pending) => !committed.answers.has(pending));
    for (const pending of putOff) this.loadFor(pending, committed.batch);
    this.pacing.committed(committed.batch.changed, committed.answers.keys(), performance.now() - startMs);
    const asking = locks.stirChanged(committed.batch.changed);
    if (!isApart) locks.committed();
    onCommit(committed.batch.changed, performance.now() - startMs);
    for (const answer of committed.answers.values()) {
      answer((run, send) => {
        if (asking.has(run)) this.afterGrants.push(send);
        else if (this.hasNextBatch && !this.backlog.has(run)) clock.soon(send);
        else {
          this.hasAnswered = true;
          send();
        }
      });
    }
    if (isApart) queues.stirAll();
    else queues.answer();
    return putOff;
  }

  private loadFor(pending: Pending, batch: Batch): void {
    const load = batch.left.get(leftRun(pending.work, batch) ?? "");
    if (!load) pending.timesPutOff++;
    else void this.backlog.park(pending, load()).then(() => this.drain());
  }

  private async fail(group: Pending[], error: unknown, beganAt: number, isApart: boolean): Promise<Pending[]> {
    this.parts.outages.noteFailure(error);
    const isRefused = !(error instanceof StoreUnavailable);
    if (group.length > 1 && isRefused) {
      // The database refused something in the group. Halving finds it, so that it fails alone.
      const putOff = await this.commit(group.slice(0, group.length >> 1), true, isApart);
      const lines = new Set(putOff.map(({ line }) => line));
      const rest = group.slice(group.length >> 1);
      const free = rest.filter(({ line }) => !lines.has(line));
      putOff.push(...rest.filter(({ line }) => lines.has(line)), ...(await this.commit(free, true, isApart)));
      for (const pending of putOff) pending.isSuspect = true;
      return putOff;
    }
    // Those who waited behind a store that did not answer would only wait as long again.
    const isSilent =
      !isApart && !isRefused && !(error instanceof LockTimeout) && this.parts.clock.now() - beganAt >= STALL_MS;
    for (const pending of [
      ...group,
      ...(isSilent ? this.backlog.all().filter(({ work, hasGoneApart }) => !work.isBackground && !hasGoneApart) : []),
    ]) {
      this.remove(pending);
      pending.reject(error);
    }
    if (isApart) {
      this.parts.queues.stirAll();
      return [];
    }
    // Polls are not to blame for a refused event. If one of them is the cause, it fails when it comes without company.
    this.parts.queues.fail(isRefused && group.length > 0 ? undefined : error);
    this.parts.locks.failed();
    return [];
  }
}

/** A run without which the work cannot be done in this batch. Work on many needs only one of them. */
function leftRun({ run, runs, call }: Work<unknown>, { left }: Batch): string | undefined {
  if (runs) return runs.every((id) => left.has(id)) ? runs[0] : undefined;
  return [run, call?.child ?? ""].find((id) => left.has(id));
}

/** A flood of requests about a run must not keep its timers from firing for ever. */
function goesLast({ work, timesPutOff }: Pending): boolean {
  return work.isTimer === true && timesPutOff < TIMER_PATIENCE;
}

/** Applies small work, then large, and the timers of each last. Each of the four has a share, and puts off what is over. */
function applyAll(group: Pending[], batch: Batch): Map<Pending, Answer> {
  const namesOf = ({ line, work }: Pending): string[] => [line, ...(work.runs ?? [])];
  const large = new Set<string>();
  for (const pending of group) {
    const names = namesOf(pending);
    if (isLarge(pending.work.bytes ?? 0) || names.some((id) => isLarge(batch.runs.get(id)?.run.memory ?? 0)))
      for (const name of names) large.add(name);
  }
  const shares: Pending[][] = [[], [], [], []];
  for (const pending of group) shares[2 * Number(large.has(pending.line)) + Number(goesLast(pending))]?.push(pending);
  const answers = new Map<Pending, Answer>();
  // What follows work that is put off must not overtake it.
  const behind = new Set<string>();
  for (const share of shares) {
    batch.beginShare();
    const before = answers.size;
    for (const pending of share) {
      const mustWait = behind.has(pending.line) || leftRun(pending.work, batch) !== undefined;
      if (mustWait || (answers.size > before && batch.isSpent)) for (const name of namesOf(pending)) behind.add(name);
      else answers.set(pending, attempt(pending, batch));
    }
  }
  return answers;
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
