import { randomUUID } from "node:crypto";
import { risingRunIds, runId } from "../engine/ids.ts";
import { hasEnded, type Launch } from "../engine/run.ts";
import type { Run } from "../engine/state.ts";
import { footprint, type Limits } from "../expressions/limits.ts";
import type { AuditEntry } from "../store/audit.ts";
import { diskTrouble } from "../store/drivers/sqlite/disk.ts";
import { channelOf, type Member } from "../store/families.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { fullName, shows, splitName } from "../store/full-names.ts";
import { keyIn, nameFor } from "../store/rows.ts";
import type { RunProgress } from "../store/run-records.ts";
import type { Store } from "../store/store.ts";
import type { TriggerRow, TriggerUpdate } from "../store/triggers.ts";
import type { Executor } from "../tasks/executor.ts";
import { Background } from "./background.ts";
import { BUDGETS } from "./budgets.ts";
import { type Change, type Decide, type HeldRuns, type PollRequest, type SendOptions, Sent } from "./change.ts";
import { type Clock, STALL_MS } from "./clock.ts";
import { Cluster, type Processes } from "./cluster/cluster.ts";
import { ClusterDuties } from "./cluster/duties.ts";
import type { Batch } from "./commit/batch.ts";
import { Committer } from "./commit/committer.ts";
import { cascadeBelow } from "./commit/family-messages.ts";
import { heldRuns, type Rest } from "./commit/held-runs.ts";
import type { LiveRun } from "./commit/live-run.ts";
import { isLarge, Loader } from "./commit/loader.ts";
import { Outbox } from "./commit/outbox.ts";
import { RunReader } from "./commit/reader.ts";
import { Relay } from "./commit/relay.ts";
import { RunCache } from "./commit/run-cache.ts";
import { startRun } from "./commit/starter.ts";
import type { SecretValues } from "./commit/unseal.ts";
import { Watchers } from "./commit/watchers.ts";
import { Contention } from "./contention.ts";
import type { Definitions } from "./definitions.ts";
import { Dispatch } from "./dispatch/dispatch.ts";
import type { Evaluations } from "./evaluations.ts";
import { HoldSweeper } from "./holds.ts";
import type { Observer } from "./observer.ts";
import { Outages } from "./outages.ts";
import { Affinity } from "./queues/affinity.ts";
import { Locks } from "./queues/locks.ts";
import { Pollers } from "./queues/pollers.ts";
import { Queues } from "./queues/queues.ts";
import { maskedError } from "./sealing/masks.ts";
import type { Settings } from "./settings.ts";
import type { RunSnapshot } from "./snapshot.ts";
import { Eraser } from "./timers/eraser.ts";
import { Retention, type RetentionSettings } from "./timers/retention.ts";
import { Timers } from "./timers/timers.ts";
import { fireTimer } from "./timers/wake.ts";

const RUNS_PER_SLICE = 1000;
/** For a server that left with a lock still to grant, and that nobody missed. */
const ALL_LINES_MS = 60_000;

export interface RuntimeOptions extends RetentionSettings {
  store: Store;
  limits: Limits;
  clock: Clock;
  definitions: Definitions;
  secrets: SecretValues;
  settings: Settings;
  executors: Record<string, Executor>;
  /** Without it, a step takes as long as its expressions do. */
  evaluations?: Evaluations;
  /** Is told of failures in the background, where there is no caller. */
  onError(error: unknown): void;
  /** Its disk is part of the server's health. */
  dataFolder?: string;
  processes?: Processes;
  /** Gives the random part of ids, so that a simulation can repeat itself. */
  uuid?(): string;
}

/** Feeds events to the engine, commits what it decides, and then acts on it. */
export class Runtime {
  readonly pollers = new Pollers();
  readonly contention = new Contention();
  readonly outages: Outages;
  readonly observers: Observer[] = [];
  readonly serverId: string;
  private readonly store: Store;
  private readonly clock: Clock;
  private readonly definitions: Definitions;
  private readonly uuid: () => string;
  private readonly background: Background;
  private readonly queues: Queues;
  private readonly locks: Locks;
  private readonly committer: Committer;
  private readonly reader: RunReader;
  private readonly timers: Timers;
  private readonly outbox: Outbox;
  private readonly relay: Relay;
  private readonly dispatch: Dispatch;
  readonly retention: Retention;
  readonly holds: HoldSweeper;
  readonly eraser: Eraser;
  private readonly watchers = new Watchers<RunSnapshot>();
  private readonly progressWatchers = new Watchers<RunProgress>();
  readonly cluster: Cluster;
  /** When all lines were last looked at, and the last outage by then. */
  private linesSeen: { atMs: number; outageAt: number } | undefined;
  /** Lines and lists of runs go by id, and a trigger may start many in order within a millisecond. */
  private readonly risingId = risingRunIds();
  /** Set in a namespace's view. */
  private readonly namespace?: string;
  /** An object, so that a change through any view shows in all. */
  private readonly drain: { isOver: boolean; cancel?(): void } = { isOver: false };

  constructor(private readonly options: RuntimeOptions) {
    const { store, limits, executors, onError, clock, definitions, secrets, settings, processes } = options;
    this.store = store;
    this.clock = clock;
    this.definitions = definitions;
    this.uuid = options.uuid ?? randomUUID;
    this.serverId = this.uuid();
    this.background = new Background(clock, onError);
    this.outages = new Outages(clock);
    const wake = (): void => void this.committer.drain();
    const affinity = new Affinity(() => this.cluster.peerCount);
    this.observers.push(affinity);
    this.queues = new Queues(clock, wake, settings, affinity);
    this.locks = new Locks(clock, wake);
    const { queues, locks, outages, background, serverId, contention } = this;
    const cache = new RunCache();
    const loader = new Loader({
      store,
      clock,
      cache,
      definitions,
      nextBatch: () => this.committer.nextBatch(),
      rest: (pauseMs) => this.committer.pacing.rest(pauseMs),
    });
    const maxRunMemory = (): number => Math.max(BUDGETS.run, this.cluster.runMemoryOfPeers);
    const [{ evaluations }, { heldSince }] = [options, settings];
    const loading = {
      store,
      clock,
      definitions,
      secrets,
      cache,
      loader,
      contention,
      evaluations,
      maxRunMemory,
      heldSince,
    };
    this.reader = new RunReader(loading);
    this.committer = new Committer({
      ...loading,
      queues,
      locks,
      outages,
      isAwaited: (id) => this.progressWatchers.has(id),
      onCommit: (changed, elapsedMs) => {
        this.act(changed);
        if (changed.length > 0) this.tell((observer) => observer.committed(changed, elapsedMs));
      },
    });
    this.timers = new Timers(store, clock, background, outages, async ({ run, flow, attempt, wakeAt }) => {
      const [namespace, name] = splitName(nameFor(undefined, flow));
      const hasFired = await this.committer.submit({
        run,
        namespace,
        flow: name,
        isBackground: true,
        isTimer: true,
        apply(batch) {
          const live = batch.get(run);
          return live?.mayPutOff(options.evaluations, () => fireTimer(live, attempt, outages.lastAt));
        },
      });
      if (hasFired) this.tell((observer) => observer.timerFired?.(clock.now() - wakeAt));
    });
    this.relay = new Relay({ store, clock, settings, definitions, background, serverId, committer: this.committer });
    this.outbox = new Outbox(store, this.committer, definitions, this.background, this.relay);
    this.holds = new HoldSweeper({ store, clock, settings, background, committer: this.committer, evaluations });
    this.retention = new Retention(store, clock, background, options);
    this.eraser = new Eraser({
      store,
      clock,
      background,
      retentionMs: options.retentionMs,
      holdings: () => [cache.holdings, ...this.dispatch.folders],
      conclude: (id) => this.conclude(id),
    });
    this.dispatch = new Dispatch(
      {
        clock,
        limits,
        serverId,
        blobs: store.blobs,
        isShared: store.isShared,
        guardOf: (namespace) => options.settings.guardOf(namespace),
        secretOf: (namespace, name) => settings.refresh().then(() => secrets(namespace).get(name)),
        hasNamespaces: () => settings.hasNamespaces(),
        poll: this.poll.bind(this),
        stirQueue: this.stirQueue.bind(this),
        send: (id, decide, payload) => this.send(id, decide, undefined, { isUrgent: true, payload }),
        pauseOf: (id) => this.committer.pauseOf(id),
      },
      background,
      executors,
    );
    const { dispatch, outbox, watchers, progressWatchers } = this;
    const { fence } = dispatch;
    const duties = new ClusterDuties({
      store,
      settings,
      readRun: this.readRun.bind(this),
      queues,
      dispatch,
      outbox,
      watchers,
      progressWatchers,
      readProgress: this.readProgress.bind(this),
      report: background.report,
      wake,
      takeUpLocksAndTimers: () => this.takeUpLocksAndTimers(),
    });
    this.cluster = new Cluster({ store, clock, background, serverId, duties, fence, outages, processes });
    this.cluster.topics.set("pollers", this.pollers);
  }

  /** What one namespace sees of it. No run, trigger, queue or receipt of another exists there. */
  in(namespace: string): Runtime {
    const own = { namespace, store: this.store.in(namespace), pollers: this.pollers.in(namespace) };
    return Object.assign(Object.create(this), own);
  }

  /** Logs a fault that its caller is told nothing about. */
  report(error: unknown): void {
    this.background.report(error);
  }

  /** It has stopped, and what was executing has ended or had its time. Nobody is kept waiting any more. */
  get hasDrained(): boolean {
    return this.drain.isOver;
  }

  set hasDrained(isOver: boolean) {
    this.drain.isOver = isOver;
  }

  /** A view takes its namespace's names, and the server's runtime takes full names. */
  private fullName(name: string): string {
    return this.namespace === undefined ? name : fullName(this.namespace, name);
  }

  /** Takes up all that the store holds: timers, messages and queued work. */
  async open(): Promise<void> {
    // Alone on its store, a server knows that whatever was executing has lost its server.
    if (this.store.isShared)
      return this.onceWritable(
        () => this.cluster.join(),
        () => this.takeUpWork(),
      );
    this.outages.note();
    this.dispatch.recover(await this.store.executingAttempts());
    await this.takeUpWork();
  }

  /** For the writes of a start. If the store refuses them they go on in the background, so that reads are served meanwhile. */
  onceWritable<T>(write: () => Promise<T>, next: (result: T) => void | Promise<void>): Promise<void> {
    return write().then(next, (error: unknown) => {
      if (!this.store.health.isRefusal(error)) throw error;
      void this.background.start(this.background.retryUntilStored(write).then(next));
    });
  }

  private async takeUpWork(): Promise<void> {
    this.dispatch.start();
    this.retention.start(this.dispatch.folders);
    this.outbox.takeUp();
    await this.takeUpLocksAndTimers();
  }

  get isClosing(): boolean {
    return this.background.isClosing;
  }

  /** Has an executor serve a queue that has none yet. */
  serve(queue: string, executor: Executor): void {
    this.dispatch.add(queue, executor);
  }

  /** Once all that can be is committed, how many executions, deliveries, timers and sweeps are under way. */
  async countUnderWay(): Promise<number> {
    await this.committer.finish();
    return this.background.size - this.dispatch.queueCount;
  }

  /** What keeps this server from doing its work, if anything. */
  async trouble(): Promise<string | undefined> {
    if (this.isClosing) return "The server is stopping";
    const disk = this.options.dataFolder && diskTrouble(this.options.dataFolder);
    if (disk) return `The disk of the data folder ${disk}`;
    const cause = await this.store.health.trouble();
    return cause ?? (this.store.isShared && !this.cluster.isInTouch ? "The database is unavailable" : undefined);
  }

  /** Starts a run, and resolves with the view of it as committed. */
  start<T>(
    launch: Launch,
    by: string,
    view: (run: RunSnapshot) => T,
    triggerUpdate?: TriggerUpdate,
    via?: string,
  ): Promise<T> {
    const [nowMs, random] = [this.clock.now(), this.uuid().slice(-12)];
    const id = triggerUpdate ? this.risingId(nowMs, random) : runId(nowMs, random);
    const own = this.namespace === undefined ? launch : { ...launch, namespace: this.namespace };
    return startRun(this.committer, this.definitions, { id, launch: own, by, via, view, triggerUpdate });
  }

  /** Changes a trigger without starting a run, and resolves with its row once that is on disk. */
  changeTrigger<Row extends TriggerRow>(triggerUpdate: TriggerUpdate<Row>): Promise<Row> {
    const [{ trigger }, { namespace }] = [triggerUpdate, this];
    return this.committer.submit({
      run: "",
      namespace,
      trigger,
      limit: triggerUpdate.limits,
      apply: ({ triggers }) => triggers.add(triggers.decide(triggerUpdate, namespace)) as Row,
    });
  }

  /** Resolves once what a run sent in a committed step has reached its parents and children, and theirs. */
  delivered({ messages }: Pick<Sent, "messages">): Promise<void> {
    return this.outbox.delivered(messages, this.options.limits.nesting);
  }

  /** What a run has led to that is going or about to start. The run may have ended, or have been deleted. */
  leftGoing(id: string): Promise<Member[]> {
    return this.outbox.cascades.leftGoing(id, this.namespace);
  }

  /** Resolves once no forced cancel is under way in a run's family. One that is would also end what a retry starts. */
  forcedCancelsDone(id: string): Promise<void> {
    return this.outbox.cascades.done(id, this.namespace);
  }

  /** Ends a run that is to be erased, if it is going, and delivers what it has sent. */
  async conclude(id: string): Promise<void> {
    const cancel = { event: { type: "cancel", reason: "The run is being erased", force: true } } as const;
    await this.send(id, ({ run }) => (hasEnded(run.head.status) ? [] : cancel), undefined, { toAbandon: true });
    await this.untilProgress(id, ({ status }) => hasEnded(status), STALL_MS);
    await this.outbox.flush(id);
  }

  /** Delivers the ends and cancels that are on their way from this view, which another namespace may be waiting for. */
  async deliverEnds(): Promise<void> {
    for (const message of await this.store.undeliveredMessages({ skipsPublications: true, limit: RUNS_PER_SLICE }))
      if (["childEnded", "cancel"].includes(message.body.type) && !message.unopened)
        await this.outbox.post(message, true);
  }

  /** Cancels by force what a deleted run has left going in a family. */
  async cancelBelow(id: string, family: string, entry: AuditEntry): Promise<void> {
    const { to, body } = cascadeBelow(id, family);
    const message = {
      to,
      body,
      namespace: this.namespace,
      id: `${id} ${this.uuid()}`,
      channel: channelOf(family, "cascades"),
    };
    await this.store.transaction(async (transaction) => {
      await transaction.putMessage(message);
      await transaction.audit.write([entry], this.clock.now());
    });
    await this.outbox.post(message, true);
  }

  /**
   * Makes a change, or those that `decide` gives, and resolves with a view of the run once they are on disk. It resolves
   * with undefined if there is no such run. What is sent to one run is applied in order.
   */
  send(id: string, decide: Change | Decide, view?: undefined, options?: SendOptions): Promise<boolean | undefined>;
  send<T>(id: string, decide: Change | Decide, view: (sent: Sent) => T, options?: SendOptions): Promise<T | undefined>;
  async send(
    id: string,
    decide: Change | Decide,
    view: (sent: Sent) => unknown = wasApplied,
    {
      toAbandon,
      isUrgent = typeof decide !== "function" && decide.event?.type === "cancel",
      payload,
      triggerUpdate,
    }: SendOptions = {},
  ): Promise<unknown> {
    const { namespace } = this;
    const mayGoApart = payload !== undefined && isLarge(footprint(payload));
    let claimed: Sent["claimed"];
    let stored: Promise<{ value: unknown } | undefined>;
    // A transaction that is tried again may refuse or put off the change, and its poll's claims could reach nobody.
    let takenBy: Batch | undefined;
    const whileTaken = (poll: PollRequest<unknown>): typeof poll => ({
      ...poll,
      isGone: () => !takenBy || takenBy.hasFailed || poll.isGone?.() === true,
    });
    const apply = (live: LiveRun): Sent => {
      const decided = (typeof decide === "function" ? this.checked(id, () => decide(live)) : decide) ?? [];
      const applied = (Array.isArray(decided) ? decided : [decided]).map((change, index) => {
        const isFirst = index === 0 && !change.redefine;
        const isApplied = live.mayPutOff(isFirst ? this.options.evaluations : undefined, () => live.apply(change));
        const poll = claimed ? undefined : change.thenPoll?.(live);
        // The change is stored by then, so a failed poll must not make its sender try again.
        if (poll) claimed = this.pollWith(whileTaken(poll), mayGoApart && stored).catch(() => []);
        return isApplied;
      });
      return new Sent(live, applied, live.messages, claimed);
    };
    const submit = (): typeof stored => {
      stored = this.committer.submit({
        run: id,
        namespace,
        isUrgent,
        mayGoApart,
        trigger: triggerUpdate?.trigger,
        limit: triggerUpdate?.limits,
        apply(batch) {
          if (!batch.isShownIn(namespace, id)) return undefined;
          const live = toAbandon ? batch.getToAbandon(id) : batch.get(id);
          const change = live && triggerUpdate && batch.triggers.decide(triggerUpdate, namespace, id);
          const sent = live && withMaskedErrors(live, apply);
          if (change) batch.triggers.add(change);
          if (sent) takenBy = batch;
          return sent;
        },
        view: (sent) => sent && { value: withMaskedErrors(sent, view) },
      });
      return stored;
    };
    return ((await submit()) ?? (await this.outbox.awaitStart(id).then(submit)))?.value;
  }

  /**
   * Resolves with a view of the run as committed, or with undefined if there is none. It takes no lock, and also works
   * while the store takes no writes, and for a run whose data cannot be opened. `admit` may throw on hearing its size.
   */
  async readRun<T>(
    id: string,
    view: (snapshot: RunSnapshot) => T,
    admit?: (bytes: number) => void,
  ): Promise<T | undefined> {
    const read = (): Promise<{ value: T } | undefined> =>
      new Promise((resolve, reject) => {
        const show = (snapshot?: RunSnapshot): void => {
          try {
            resolve(snapshot && { value: withMaskedErrors(snapshot, view) });
          } catch (error) {
            reject(error);
          }
        };
        this.reader.read(id, { namespace: this.namespace, show, reject, admit });
      });
    return ((await read()) ?? (await this.awaitStart(id).then(read)))?.value;
  }

  /** If this server is starting runs that this one has called, resolves once each has started or been refused. */
  callsAnswered(run: Run): Promise<unknown> | undefined {
    if (this.outbox.starting.size === 0) return undefined;
    const children = run.allAttempts().flatMap(({ child }) => (child && this.outbox.starting.has(child) ? child : []));
    return children.length > 0 ? Promise.allSettled(children.map((child) => this.awaitStart(child))) : undefined;
  }

  /** A called run shows in its caller before it is stored, and cannot start while the store takes no writes. */
  private awaitStart(id: string): Promise<void> {
    return new Promise((resolve, reject) => {
      const look = async (): Promise<void> => {
        cancel = this.clock.after(STALL_MS, look);
        const trouble = await this.store.health.trouble();
        if (!trouble) return;
        cancel();
        reject(new StoreUnavailable(trouble));
      };
      let cancel = this.clock.after(STALL_MS, look);
      this.outbox
        .awaitStart(id)
        .then(resolve, reject)
        .finally(() => cancel());
    });
  }

  /**
   * As `send`, for many runs, along with a request's receipt if one is named. They share a transaction as far as it has
   * room. `decide` is called for each that it takes, and this resolves with what each call gave.
   */
  async sendAll<T>(ids: string[], name: string | undefined, decide: (held: HeldRuns) => T, bytes = 0): Promise<T[]> {
    const [receipt, { namespace }] = [name && this.fullName(name), this];
    const slices: T[] = [];
    let rest = [...ids.entries()];
    do {
      const some = rest.slice(0, RUNS_PER_SLICE);
      const mayGoApart = isLarge(bytes / Math.max(ids.length, 1));
      const stored: Promise<Rest & { value: T }> = this.committer.submit({
        run: "",
        runs: some.map(([, id]) => id),
        namespace,
        limit: receipt,
        bytes,
        mayGoApart,
        // A refusal says that nothing was changed.
        isUrgent: slices.length > 0,
        apply: (batch) => {
          const rest: Rest = { left: new Set(), waits: [] };
          const poll: HeldRuns["poll"] = (request) => this.pollWith(request, mayGoApart && stored);
          return { value: decide(Object.assign(heldRuns(batch, namespace, receipt, some, rest), { poll })), ...rest };
        },
      });
      const { value, left, waits } = await stored;
      slices.push(value);
      if (waits.length > 0) await Promise.race(waits);
      rest = [...some.filter(([place]) => left.has(place)), ...rest.slice(RUNS_PER_SLICE)];
    } while (rest.length > 0);
    return slices;
  }

  /** Polls have no part in the transaction beside the batches, so one that comes with such work waits for it. */
  private pollWith<T>(request: PollRequest<T>, stored: Promise<unknown> | false): Promise<T[]> {
    return stored && this.store.isShared ? stored.then(() => this.poll(request)) : this.poll(request);
  }

  private checked<T>(id: string, work: () => T): T {
    return this.options.evaluations ? this.options.evaluations.check(id, work) : work();
  }

  /** Does work that may evaluate something slow, without holding up this thread. It may be called several times. */
  async patiently<T>(work: () => T): Promise<T> {
    return this.options.evaluations ? this.options.evaluations.patiently(work) : work();
  }

  /** Claims queued attempts, and resolves once the claims are on disk. */
  poll<T>(request: PollRequest<T>): Promise<T[]> {
    const { queue, receipt } = request;
    const claimed = this.queues.add({
      ...request,
      queue: this.fullName(queue),
      receipt: receipt && this.fullName(receipt),
    });
    void this.committer.drain();
    return claimed;
  }

  /** Has the polls that wait look at a queue again, as when it has been resumed. */
  stirQueue(queue: string): void {
    this.queues.stir(this.fullName(queue));
    void this.committer.drain();
  }

  /**
   * Resolves when the condition holds for the run, it does not exist, the time is up, or the runtime closes. With
   * `attempt`, the condition is looked at only when that attempt or the run's status changes.
   */
  until(
    id: string,
    condition: (run: Run, version: number) => boolean,
    timeoutMs?: number,
    attempt?: number,
  ): Promise<void> {
    const holds = ({ run, loaded }: RunSnapshot): boolean =>
      !shows(this.namespace, run.head.namespace) || condition(run, loaded.version);
    return this.watch(this.watchers, [id], holds, () => this.readRun(id, holds), timeoutMs, attempt);
  }

  /** As `until`, for whichever of the runs is first. It does not load them. */
  untilProgress(runs: string | string[], holds: (progress: RunProgress) => boolean, timeoutMs?: number): Promise<void> {
    const ids = [runs].flat();
    const look = async (): Promise<boolean> => {
      const stored = await this.store.progressOfRuns(ids);
      const found = await Promise.all(ids.map((id) => stored.get(id) ?? this.readProgress(id)));
      return found.some((progress) => !progress || holds(progress));
    };
    return this.watch(this.progressWatchers, ids, holds, look, timeoutMs);
  }

  /** For a run that had no row. It may be about to start, which `readRun` waits for. */
  private readProgress(id: string): Promise<RunProgress | undefined> {
    return this.readRun(id, progressOf);
  }

  private watch<News>(
    watchers: Watchers<News>,
    ids: string[],
    holds: (news: News) => boolean,
    look: () => Promise<boolean | undefined>,
    timeoutMs: number | undefined,
    attempt?: number,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const cancelTimer = timeoutMs === undefined ? undefined : this.clock.after(timeoutMs, () => watcher());
      const watcher = (news?: News): void => {
        if (news && !holds(news)) return;
        cancelTimer?.();
        for (const unwatch of unwatchers) unwatch();
        resolve();
      };
      const unwatchers = ids.map((id) => watchers.add(id, watcher, attempt));
      look().then(
        (held) => (held !== false || this.hasDrained) && watcher(),
        (error: unknown) => {
          reject(error);
          watcher();
        },
      );
    });
  }

  /** As `until`, for the first change after a version that has been read. */
  nextChange(id: string, seen: number, timeoutMs: number): Promise<void> {
    return this.untilProgress(id, ({ version }) => version > seen, timeoutMs);
  }

  /** An observer's fault must not keep callers from their answers. */
  private tell(news: (observer: Observer) => void): void {
    for (const observer of this.observers) {
      try {
        news(observer);
      } catch (error) {
        this.background.report(error);
      }
    }
  }

  private act(changed: LiveRun[]): void {
    if (changed.length > 0) this.cluster.announce();
    for (const live of changed) {
      const { run, attempts, effects, messages, storedHead } = live;
      this.reader.committed(live);
      const owner = { run: run.head.id, flow: keyIn(run.head.namespace, run.head.flow) };
      this.timers.notice(run.head.wakeAt, owner);
      for (const { after } of attempts.values()) this.timers.notice(after.wakeAt, owner);
      const { endedAt, retentionMs } = run.head;
      if (endedAt !== undefined && retentionMs !== undefined) this.eraser.wakeAt(endedAt + retentionMs);
      for (const effect of effects) this.dispatch.stop(run.head.id, effect);
      const { status, resumedAt, heldFor, migrations } = run.head;
      const isMigrated = migrations !== storedHead?.migrations;
      if (status === "paused" || isMigrated || resumedAt !== storedHead?.resumedAt || heldFor !== storedHead?.heldFor)
        this.dispatch.follow(live);
      if (heldFor !== storedHead?.heldFor) this.holds.notice(run.head);
      for (const message of messages) this.outbox.post(message);
      try {
        const isPlain = run.head.status === storedHead?.status && run.head.forgotten === storedHead.forgotten;
        this.progressWatchers.tell(run.head.id, progressOf(live));
        this.watchers.tell(run.head.id, live, isPlain ? attempts.keys() : undefined);
      } catch (error) {
        this.background.report(error);
      }
    }
  }

  private async takeUpLocksAndTimers(): Promise<void> {
    // Whoever changes a line serves it, so the others matter only after a lost commit or a server's silence.
    const [seen, atMs, outageAt] = [this.linesSeen, this.clock.now(), this.outages.lastAt];
    if (seen?.outageAt !== outageAt || Math.abs(atMs - seen.atMs) >= ALL_LINES_MS) {
      for (const name of await this.store.wantedLocks()) this.locks.stir(name);
      this.linesSeen = { atMs, outageAt };
    }
    this.locks.notice((await this.store.nextRateWakes(1))[0]?.wakeAt);
    if (this.locks.needsBatch) void this.committer.drain();
    this.timers.look();
    this.holds.look();
  }

  /**
   * Takes and hands out no more work. What is executing gets `drainMs` to end before it is stopped. Requests are still
   * served, until `close`.
   */
  stop(drainMs = 0): void {
    if (this.background.isClosing) return;
    this.background.stop();
    this.timers.stop();
    this.relay.stop();
    this.eraser.stop();
    this.queues.close();
    this.locks.stop();
    if (drainMs === 0) this.endDrain();
    else if (Number.isFinite(drainMs)) this.drain.cancel = this.clock.after(drainMs, () => this.endDrain());
  }

  /** After `stop`: resolves once nothing is executing here, and all who were waiting have been answered. */
  async drained(): Promise<void> {
    await this.dispatch.idle();
    this.drain.cancel?.();
    this.endDrain();
  }

  private endDrain(): void {
    this.hasDrained = true;
    this.dispatch.stopAll();
    for (const watchers of [this.watchers, this.progressWatchers])
      for (const id of watchers.runs) watchers.tell(id, undefined);
  }

  async close(): Promise<void> {
    this.stop();
    await this.drained();
    await this.background.finish();
    await this.cluster.leave();
    await this.committer.finish();
    await this.dispatch.close();
    await this.definitions.close();
    await this.options.evaluations?.close();
    this.clock.stop?.();
    await this.store.close();
  }
}

function progressOf({ run, loaded: { version, logCount } }: RunSnapshot): RunProgress {
  return { version, status: run.head.status, logCount };
}

function wasApplied({ applied }: Sent): boolean {
  return applied.includes(true);
}

function withMaskedErrors<Shown extends RunSnapshot, T>(snapshot: Shown, work: (snapshot: Shown) => T): T {
  try {
    return work(snapshot);
  } catch (error) {
    throw maskedError(error, snapshot.run.head.masks);
  }
}
