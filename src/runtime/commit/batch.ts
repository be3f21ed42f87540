import { abandon } from "../../engine/abandon.ts";
import type { Graph } from "../../engine/graph.ts";
import { CANCELED, type HeldSince, hasEnded, type Launch, type Lock, newHead, type RunHead } from "../../engine/run.ts";
import { Run } from "../../engine/state.ts";
import type { Json } from "../../expressions/json.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import { shows } from "../../store/full-names.ts";
import type { RunStamp, StoredMessage } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import type { RunNews, Transaction, WhenHeld } from "../../store/transaction.ts";
import { RunHeld } from "../background.ts";
import { BUDGETS } from "../budgets.ts";
import type { Clock } from "../clock.ts";
import type { Contention } from "../contention.ts";
import type { Definitions } from "../definitions.ts";
import type { Evaluations } from "../evaluations.ts";
import { runHasJustEnded } from "../observer.ts";
import { Unopened } from "../sealing/masks.ts";
import type { LoadedRun } from "../snapshot.ts";
import { reaches } from "./family-messages.ts";
import { HeldFamilies } from "./held-families.ts";
import { HeldKeys } from "./held-keys.ts";
import { HeldTriggers } from "./held-triggers.ts";
import { LiveRun, roundedUp } from "./live-run.ts";
import { isLarge, isTooLarge, type Loader, type StoredRun } from "./loader.ts";
import { canCatchUp, type RunCache } from "./run-cache.ts";
import { addFirstMasks, type SecretValues } from "./unseal.ts";

const MESSAGES_PER_BATCH = 512;
/** Each kind of work in a batch has this long, and leaves the rest of its kind to the next batch. */
const SHARE_MS = 50;
/** A database server takes about as long over this many rows. */
const SHARE_ROWS = 300;
/** A run of this size is read even when the batch has read its fill. */
const SMALL_RUN_BYTES = 16 * 1024;
/** The text that a batch compiles itself, and what any definition counts for. */
const COMPILED_BYTES = { most: 32 * 1024, least: 2048 };

/** What it takes to load a run. */
export interface Loading {
  store: Store;
  clock: Clock;
  cache: RunCache;
  loader: Loader;
  contention: Contention;
  definitions: Definitions;
  secrets: SecretValues;
  evaluations?: Evaluations;
  heldSince: HeldSince;
  /** A run fails only when no server can hold it. */
  maxRunMemory(): number;
}

/** The runs that one transaction holds. They are out of the cache until it commits, so a failure leaves no trace. */
export class Batch {
  readonly triggers: HeldTriggers;
  readonly families = new HeldFamilies(this);
  readonly keys = new HeldKeys(this);
  readonly runs = new Map<string, LiveRun>();
  /** The runs that were passed over, since another server holds them. */
  readonly passedOver = new Set<string>();
  /** The runs that are left to a later batch. Some come with what loads them meanwhile, for whoever needs them to call. */
  readonly left = new Map<string, (() => Promise<void>) | undefined>();
  /** After `write`: the runs that changed. */
  changed: LiveRun[] = [];
  /** Its transaction has failed, so nothing that it did counts. */
  hasFailed = false;
  private readonly stamps = new Map<string, RunStamp>();
  private readonly limits = new Map<string, Json>();
  private readonly changedLimits = new Map<string, Json>();
  private readonly inboxes = new Map<string, StoredMessage[]>();
  private unfinished = new Set<string>();
  private calls = new Set<string>();
  private readonly deletedMessages: string[] = [];
  private readonly takenSlots = new Map<string, number>();
  private readonly unreadable = new Map<string, { stored?: StoredRun; error: unknown }>();
  private readonly uncompilable = new Map<string, unknown>();
  private compiledBytes = 0;
  private share = { untilMs: Number.POSITIVE_INFINITY, bytes: 0, rows: 0 };

  constructor(
    readonly transaction: Transaction,
    readonly parts: Loading,
    readonly nowMs: number,
    /** Whether other flows would wait while a run's rows are written. */
    private readonly delaysOthers: (head: RunHead) => boolean,
  ) {
    this.triggers = new HeldTriggers(transaction, this);
  }

  /** Gives the work that follows its time, and its budget of bytes to write. */
  beginShare(): void {
    this.share = { untilMs: this.parts.clock.now() + SHARE_MS, bytes: 0, rows: 0 };
  }

  spend(bytes: number, rows = 0): void {
    this.share.bytes += bytes;
    this.share.rows += rows;
  }

  get hasManyRows(): boolean {
    return this.share.rows >= SHARE_ROWS;
  }

  get isSpent(): boolean {
    return this.share.bytes >= BUDGETS.batch || this.hasManyRows || this.parts.clock.now() > this.share.untilMs;
  }

  /** Locks runs and brings them up to date, in the order given and as far as its budget goes. The rest are `left`. */
  async open(ids: Iterable<string>, whenHeld: WhenHeld = "wait"): Promise<void> {
    const { cache, loader } = this.parts;
    const wanted = [...new Set(ids)].filter((id) => !this.isKnown(id));
    if (wanted.length === 0) return;
    const stamps = await this.lock(wanted, whenHeld);
    const stale = new Map<string, LoadedRun | undefined>();
    let room = BUDGETS.batch;
    for (const id of wanted) {
      const stamp = stamps.get(id);
      if (!stamp) continue;
      this.stamps.set(id, stamp);
      const { version, bytes = 0 } = stamp;
      const ready = loader.ready.get(id);
      loader.ready.delete(id);
      const cached = ready?.stored && ready.graph ? { ...ready.stored, graph: ready.graph } : cache.peek(id);
      const failure = ready?.error ? ready : cached ? undefined : loader.failure(id);
      const unread = cached ? Math.max(bytes - roundedUp(cached.run.memory), SMALL_RUN_BYTES) : bytes;
      const stored = ready?.stored?.version === version ? ready.stored : undefined;
      if (failure) this.unreadable.set(id, { stored, error: failure.error });
      else if (cached?.version === version) this.hold(cached);
      else if (!ready && (isLarge(unread) || loader.isBusyWith(id)))
        this.left.set(id, () => loader.load(id, { version, bytes }));
      else if (!ready && unread > Math.max(room, SMALL_RUN_BYTES)) this.left.set(id, undefined);
      else {
        room -= unread;
        stale.set(id, cached);
      }
    }
    cache.noteLook([...stale.values()].every((cached) => !cached));
    if (stale.size === 0) return;
    this.parts.contention.cacheMisses += stale.size;
    for (const news of await this.transaction.readRunsSince(stale)) await this.catchUp(news, stale.get(news.head.id));
  }

  /** While the cache has been proving right, a batch saves a round trip by taking its word for small runs. */
  private async lock(ids: string[], whenHeld: WhenHeld): Promise<Map<string, RunStamp>> {
    const { store, cache, loader } = this.parts;
    if (!store.isShared || !cache.isTrusted) return this.transaction.lockRuns(ids, whenHeld);
    const stamps = new Map<string, RunStamp>();
    for (const id of ids) {
      const cached = loader.ready.has(id) ? undefined : cache.peek(id);
      if (!cached || isLarge(cached.run.memory)) return this.transaction.lockRuns(ids, whenHeld);
      stamps.set(id, { version: cached.version, bytes: roundedUp(cached.run.memory) });
    }
    await this.transaction.expectRuns(stamps, whenHeld);
    return stamps;
  }

  private isKnown(id: string): boolean {
    return this.runs.has(id) || this.left.has(id) || this.unreadable.has(id);
  }

  /** Opens the runs that are free, and tells the held ones from those that do not exist. */
  async openOrPassOver(ids: string[]): Promise<void> {
    await this.open(ids, "skip");
    const missed = ids.filter((id) => !this.isKnown(id));
    if (missed.length > 0) for (const id of await this.transaction.findRuns(missed)) this.passedOver.add(id);
  }

  /** Holds what runs share. Each name is a row, since no run's version can guard it. */
  async openLimits(names: string[]): Promise<void> {
    const wanted = [...new Set(names)].filter((name) => !this.limits.has(name));
    if (wanted.length === 0) return;
    for (const [name, state] of await this.transaction.lockLimits(wanted)) {
      this.limits.set(name, state);
      // The row was made only to be held, and goes again unless it is given a state.
      if (state === null) this.changedLimits.set(name, null);
    }
  }

  /** Holds calls, so that one server alone decides each: a child that has not started has no row to lock. */
  async openCalls(messages: string[]): Promise<void> {
    if (messages.length > 0) this.calls = new Set(await this.transaction.lockMessages(messages));
  }

  /** Whether a call that is open is still to be answered. */
  hasCall(message: string): boolean {
    return this.calls.has(message);
  }

  /** Reads the messages to runs that are open. */
  async openInboxes(runs: string[]): Promise<void> {
    if (runs.length === 0) return;
    let room = BUDGETS.batch;
    const takes = (to: string, bytes: number): boolean => {
      // Without its call, the other messages to a run that has not started would pass for stray.
      if (!this.runs.has(to)) return true;
      const fits = room > 0;
      room -= bytes;
      return fits;
    };
    const { messages, unfinished } = await this.transaction.readInboxes([...new Set(runs)], MESSAGES_PER_BATCH, takes);
    // Another server may have started one of them just now, and deleted its call. Its messages must not pass for stray.
    const called = new Set(messages.filter(({ body }) => body.type === "call").map(({ to }) => to));
    const known = this.runs.size;
    await this.open(messages.map(({ to }) => to).filter((to) => !called.has(to)));
    if (this.runs.size > known) return this.keys.open([]).then(() => this.openInboxes(runs));
    this.unfinished = unfinished;
    for (const message of messages) this.inboxes.set(message.to, [...(this.inboxes.get(message.to) ?? []), message]);
  }

  hasCancelFor(head: RunHead): boolean {
    const inbox = this.inboxes.get(head.id) ?? [];
    return inbox.some((message) => message.body.type === "cancel" && !message.unopened && reaches(message, head));
  }

  /** Sends a run the events that wait for it. Returns false if it may have more than were read. */
  deliverInbox(run: string, evaluations?: Evaluations): boolean {
    const inbox = this.inboxes.get(run) ?? [];
    const head = (this.runs.get(run) ?? this.unreadable.get(run)?.stored)?.run.head;
    const reaching = new Set(inbox.filter((message) => !head || reaches(message, head)));
    const live = this.recipient(run, [...reaching]);
    const call = live ? undefined : inbox.find(({ body }) => body.type === "call");
    // They wait for the call that starts the run, whose delivery takes them along.
    if (call && !(call.unopened && inbox.some(({ body }) => body.type === "cancel" && body.force))) return true;
    // Its sender has the same masks, so it could not be opened either, and has ended without waiting for an answer.
    if (call) this.deleteMessage(call.id);
    this.inboxes.delete(run);
    // One that is owed an answer, which a missing run cannot give, goes only together with that answer.
    const astray = inbox.filter((message) => !live || !reaching.has(message));
    const owed = new Set(astray.filter(({ body }) => "caller" in body && body.caller));
    for (const message of inbox) {
      const { id, body } = message;
      if (body.type === "call" || body.type === "notice" || body.type === "cascade" || owed.has(message)) continue;
      if (body.type === "publication") continue;
      if (!reaching.has(message)) {
        this.deleteMessage(id);
        continue;
      }
      if (message.unopened) {
        const { status, stopping } = live?.run.head ?? {};
        // A run that is canceled by force has no use for a called run's result.
        if (body.type !== "childEnded" || (live && !stopping?.force && status !== "canceled")) continue;
        live?.send({ ...body, outcome: CANCELED });
      } else {
        live?.addMasks(message.masks);
        live?.mayPutOff(evaluations, () => live.send(body));
      }
      this.deleteMessage(id);
    }
    return (
      !this.unfinished.has(run) ||
      inbox.some(({ unopened }) => unopened) ||
      (owed.size > 0 && owed.size === inbox.length)
    );
  }

  /** A run that cannot be read still hears a forced cancel, and drops what comes after its end. */
  private recipient(id: string, inbox: StoredMessage[]): LiveRun | undefined {
    const status = this.unreadable.get(id)?.stored?.run.head.status;
    if (status === undefined || inbox.some(({ body }) => body.type === "control")) return this.get(id);
    const cancel = inbox.map(({ body }) => body).find((body) => body.type === "cancel" && body.force);
    const live = cancel || hasEnded(status) ? this.getToAbandon(id) : this.get(id);
    if (cancel?.type === "cancel") live?.send(cancel);
    return live;
  }

  deleteMessage(id: string): void {
    this.deletedMessages.push(id);
  }

  hasLimit(name: string): boolean {
    return this.limits.has(name);
  }

  limit(name: string): Json {
    return this.limits.get(name) ?? null;
  }

  setLimit(name: string, state: Json): void {
    this.limits.set(name, state);
    this.changedLimits.set(name, state);
  }

  /** Counts who holds each lock or is in line for it. Its limit must be open. */
  async countSlots(locks: Lock[]): Promise<void> {
    for (const { name, slots = 0 } of locks) {
      if (this.takenSlots.has(name)) continue;
      const line = await this.transaction.peekLock(name, slots);
      this.takenSlots.set(name, line.length + (await this.transaction.countLockHolders(name)));
    }
  }

  /** Returns whether a lock that has been counted had room. */
  takeSlot({ name, slots = Number.POSITIVE_INFINITY }: Lock): boolean {
    const taken = this.takenSlots.get(name) ?? 0;
    if (taken < slots) this.takenSlots.set(name, taken + 1);
    return taken < slots;
  }

  /** Throws for a run whose definition no longer compiles or whose data cannot be opened, which must not fail the others. */
  get(id: string): LiveRun | undefined {
    if (this.unreadable.has(id)) throw this.unreadable.get(id)?.error;
    if (this.left.has(id)) throw new RunHeld(id);
    const live = this.runs.get(id);
    return live?.isRemoved ? undefined : live;
  }

  /** Whether a namespace's view may have a run that is open. Ask before `get`, whose errors would tell of it. */
  isShownIn(view: string | undefined, id: string): boolean {
    return shows(view, (this.runs.get(id)?.run.head ?? this.stamps.get(id))?.namespace);
  }

  /** As `get`, but it also gives a run that cannot be read, which is then good only for a forced cancel. */
  getToAbandon(id: string): LiveRun | undefined {
    const found = this.unreadable.get(id)?.stored;
    if (!found) return this.get(id);
    return this.runs.get(id) ?? this.hold({ ...found, graph: abandon(found.run) });
  }

  isUnreadable(id: string): boolean {
    return this.unreadable.has(id);
  }

  create(id: string, launch: Launch, graph: Graph): LiveRun {
    const createdAt = this.parts.evaluations?.firstTriedAt(id, { type: "start" }) ?? this.nowMs;
    const run = new Run(newHead(id, launch, createdAt));
    this.spend(run.received);
    const live = this.hold({ run, graph, version: 0, logCount: 0 });
    for (const passed of [launch.passed].flat()) live.take(passed);
    return live;
  }

  private async catchUp(news: RunNews, cached?: LoadedRun): Promise<void> {
    const { cache, loader } = this.parts;
    const { id, unopened, status } = news.head;
    cache.delete(id);
    if (cached && !canCatchUp(cached, news)) {
      const bytes = this.stamps.get(id)?.bytes ?? 0;
      // One that another server keeps trimming is out of date after each load, so only the largest are left.
      if (bytes > BUDGETS.batch * 4)
        return void this.left.set(id, () => loader.load(id, { version: news.version, bytes }));
      for (const whole of await this.transaction.readRunsSince(new Map([[id, undefined]]))) await this.catchUp(whole);
      return;
    }
    const stored = { run: cached?.run ?? new Run(news.head), version: news.version, logCount: news.logCount };
    const isSameGraph = cached?.run.head.definition === news.head.definition;
    stored.run.apply(news);
    try {
      const graph = isSameGraph ? cached.graph : await this.smallGraph(news.head);
      if (!graph) this.left.set(id, () => loader.compile(news.head));
      else if (unopened && !hasEnded(status)) this.unreadable.set(id, { stored, error: new Unopened() });
      else this.hold({ ...stored, graph });
    } catch (error) {
      if (error instanceof StoreUnavailable) throw error;
      this.uncompilable.set(news.head.definition, error);
      this.unreadable.set(id, { stored, error });
    }
  }

  /** Undefined for a definition that would take too long to compile here. */
  private async smallGraph(head: RunHead): Promise<Graph | undefined> {
    const { definitions, loader } = this.parts;
    const { definition } = head;
    const graph = definitions.cachedGraph(head);
    if (graph) return graph;
    const error = this.uncompilable.get(definition) ?? loader.failure(definition)?.error;
    if (error && !(error instanceof StoreUnavailable)) throw error;
    if (loader.isBusyWith(definition)) return undefined;
    const bytes = Math.max(await this.transaction.definitionLength(definition), COMPILED_BYTES.least);
    if (this.compiledBytes + bytes > COMPILED_BYTES.most) return undefined;
    this.compiledBytes += bytes;
    return definitions.quickGraph(head, this.transaction);
  }

  private hold(loaded: LoadedRun): LiveRun {
    const { id } = loaded.run.head;
    const countsRows = this.delaysOthers(loaded.run.head);
    const willWrite = (bytes: number, rows: number): void => this.spend(bytes, countsRows ? rows : 0);
    const live = new LiveRun(loaded, this.nowMs, willWrite, this.parts.heldSince, this.keys);
    loaded.run.maxMemory = this.parts.maxRunMemory();
    this.parts.cache.delete(id);
    this.runs.set(id, live);
    addFirstMasks(this.parts.secrets, live);
    return live;
  }

  async write(): Promise<void> {
    await this.families.admit();
    const written = [...this.runs.values()].flatMap((live) => {
      const changes = live.changes(this.stamps.get(live.run.head.id)?.bytes);
      return changes ? [{ live, changes }] : [];
    });
    const runChanges = written.map(({ changes }) => changes);
    const named = runChanges.flatMap(({ head: { before, after } }) =>
      before?.definition === after.definition ? [] : after.definition,
    );
    for (const id of new Set(named.sort())) await this.parts.definitions.hold(this.transaction, id);
    await this.transaction.writeRuns(runChanges, this.nowMs);
    for (const { live } of written) if (live.passed) await this.transaction.blobs.give(live.run.head, live.passed);
    for (const { live } of written) if (live.leftWithFiles) await this.transaction.blobs.inherit(live.leftWithFiles);
    const removed = [...this.runs].filter(([, live]) => live.isRemoved).map(([id]) => id);
    if (removed.length > 0) await this.transaction.deleteRuns(removed, this.nowMs);
    if (this.deletedMessages.length > 0) await this.transaction.deleteMessages(this.deletedMessages);
    if (this.changedLimits.size > 0) await this.transaction.writeLimits(this.changedLimits);
    await this.triggers.write();
    const auditEntries = [...this.runs.values(), this.triggers].flatMap(({ auditEntries }) => auditEntries);
    if (auditEntries.length > 0) await this.transaction.audit.write(auditEntries, this.nowMs);
    for (const { live, changes } of written) {
      live.loaded.version = changes.version;
      live.loaded.logCount = changes.logCount;
    }
    this.changed = written.map(({ live }) => live);
  }

  /** Call it once the transaction has committed. */
  release(isAwaited: (run: string) => boolean): void {
    for (const [id, live] of this.runs) {
      // Most runs are never read after their end, so an ended one is kept only if it has been read or is awaited.
      const isDone = runHasJustEnded(live) && !live.loaded.wasRead && !isAwaited(id);
      if (isDone || live.isRemoved || this.unreadable.has(id)) continue;
      const isForLargerServer = isTooLarge(live.run) && live.run.maxMemory > BUDGETS.run;
      if (!isForLargerServer) this.parts.cache.add(live.loaded);
    }
  }
}
