import { randomUUID } from "node:crypto";
import { runId } from "../engine/ids.ts";
import type { Attempt, Launch } from "../engine/run.ts";
import type { Run } from "../engine/state.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Store } from "../store/store.ts";
import type { Executor } from "../tasks/executor.ts";
import { Catalog } from "./catalog.ts";
import { Chores } from "./chores.ts";
import { type Clock, systemClock } from "./clock.ts";
import { Committer } from "./committer.ts";
import { Definitions } from "./definitions.ts";
import { Dispatch, type OutputListener } from "./dispatch.ts";
import type { LiveRun } from "./live-run.ts";
import { Locks } from "./locks.ts";
import { Mail } from "./mail.ts";
import { type PollRequest, Queues } from "./queues.ts";
import { startRun } from "./starter.ts";
import { Timers } from "./timers.ts";

export interface RuntimeOptions {
  store: Store;
  limits: Limits;
  executors: Record<string, Executor>;
  /** Is told of failures in the background, where there is no caller. */
  onError(error: unknown): void;
  clock?: Clock;
}

/** `run` is the cached state itself: read it now, and do not keep it. */
export type ChangeListener = (run: Run, changed: Attempt[]) => void;

/** Feeds events to the engine, commits what it decides, and then acts on it. */
export class Runtime {
  readonly store: Store;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly catalog: Catalog;
  readonly definitions: Definitions;
  readonly serverId: string = randomUUID();
  private readonly chores: Chores;
  private readonly queues: Queues;
  private readonly locks: Locks;
  private readonly committer: Committer;
  private readonly timers: Timers;
  private readonly mail: Mail;
  private readonly dispatch: Dispatch;
  private readonly listeners = new Set<ChangeListener>();
  /** By run. Each is called with nothing when the runtime closes. */
  private readonly watchers = new Map<string, Set<(run?: Run) => void>>();

  constructor({ store, limits, executors, onError, clock = systemClock }: RuntimeOptions) {
    this.store = store;
    this.limits = limits;
    this.clock = clock;
    this.catalog = new Catalog(store);
    this.definitions = new Definitions(store);
    this.chores = new Chores(clock, onError);
    const wake = (): void => void this.committer.drain();
    this.queues = new Queues(clock, wake);
    this.locks = new Locks(clock, wake);
    const { definitions, queues, locks } = this;
    this.committer = new Committer({
      store,
      clock,
      definitions,
      queues,
      locks,
      onCommit: (changed) => this.act(changed),
    });
    this.timers = new Timers(store, clock, this.chores, ({ run, attempt }) =>
      this.committer.submit({ run, isChore: true, apply: (batch) => batch.get(run)?.send({ type: "wake", attempt }) }),
    );
    this.mail = new Mail(this.committer, definitions, this.chores);
    this.dispatch = new Dispatch(this, this.chores, executors);
  }

  /** Takes up all that the store holds: timers, messages and queued work. Register the dialects first. */
  async open(): Promise<void> {
    await this.catalog.refresh();
    this.dispatch.start(await this.store.executingAttempts());
    for (const message of await this.store.undeliveredMessages()) this.mail.post(message);
    for (const name of await this.store.wantedLocks()) this.locks.stir(name);
    void this.committer.drain();
    this.timers.notice(0);
  }

  /** Starts a run, and resolves with the view of it after its first step, once that is on disk. */
  start<T>(launch: Launch, by: string, view: (live: LiveRun) => T): Promise<T> {
    const id = runId(this.clock.now(), randomUUID().slice(-12));
    return startRun(this.committer, this.definitions, { id, launch, by, view });
  }

  /** Resolves once what a run sent in a committed step has reached its parents and children, and theirs. */
  delivered(live: LiveRun): Promise<void> {
    return this.mail.delivered(live.messages, this.limits.nesting);
  }

  /**
   * Reads or changes a run, as one step in a transaction. Resolves once all that `work` did and saw is on disk, or with
   * undefined if there is no such run. `work` may be called again, and should throw, if at all, before it sends.
   */
  async withRun<T>(id: string, work: (live: LiveRun) => T): Promise<T | undefined> {
    const pending = this.mail.pendingStart(id);
    if (pending) await pending;
    return this.committer.submit({
      run: id,
      apply(batch) {
        const live = batch.get(id);
        return live && work(live);
      },
    });
  }

  /** Claims queued attempts. Called from within `withRun`, it joins that same transaction. */
  poll<T>(request: PollRequest<T>): Promise<T[]> {
    const claimed = this.queues.add(request);
    void this.committer.drain();
    return claimed;
  }

  /** Resolves when the condition holds for the run, it does not exist, the time is up, or the runtime closes. */
  until(id: string, condition: (run: Run) => boolean, timeoutMs?: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const cancelTimer = timeoutMs === undefined ? undefined : this.clock.after(timeoutMs, () => watcher());
      const watcher = (run?: Run): void => {
        if (run && !condition(run)) return;
        cancelTimer?.();
        if (this.watchers.get(id)?.delete(watcher) && this.watchers.get(id)?.size === 0) this.watchers.delete(id);
        resolve();
      };
      this.watchers.set(id, (this.watchers.get(id) ?? new Set<typeof watcher>()).add(watcher));
      this.withRun(id, ({ run }) => condition(run)).then(
        (holds) => (holds !== false || this.chores.isClosing) && watcher(),
        (error: unknown) => {
          reject(error);
          watcher();
        },
      );
    });
  }

  /** Tells of every committed change. */
  onChange(listener: ChangeListener): void {
    this.listeners.add(listener);
  }

  /** Tells of what this server's executors print, as they print it and before any limit. */
  onOutput(listener: OutputListener): void {
    this.dispatch.listeners.add(listener);
  }

  private act(changed: LiveRun[]): void {
    for (const { run, attempts, effects, messages } of changed) {
      this.timers.notice(run.head.wakeAt);
      for (const { after } of attempts.values()) this.timers.notice(after.wakeAt);
      for (const effect of effects) this.dispatch.stop(run.head.id, effect);
      for (const message of messages) this.mail.post(message);
      try {
        for (const listener of this.listeners)
          listener(
            run,
            Array.from(attempts.values(), ({ after }) => after),
          );
        for (const watcher of this.watchers.get(run.head.id) ?? []) watcher(run);
      } catch (error) {
        this.chores.report(error);
      }
    }
  }

  /** Answers all who wait, and stops what is executing. Requests are still served, until `close`. */
  stop(): void {
    this.chores.isClosing = true;
    this.timers.stop();
    this.queues.close();
    this.locks.stop();
    this.dispatch.stopAll();
    for (const watchers of this.watchers.values()) for (const watcher of watchers) watcher();
  }

  async close(): Promise<void> {
    this.stop();
    await this.chores.finish();
    await this.committer.drain();
    await this.dispatch.close();
    await this.store.close();
  }
}
