import { abandon } from "../../engine/abandon.ts";
import type { Graph } from "../../engine/graph.ts";
import { CANCELED, hasEnded, type Launch, type Lock, newHead } from "../../engine/run.ts";
import { Run } from "../../engine/state.ts";
import type { Json } from "../../expressions/json.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import type { RunNews, Transaction, WhenHeld } from "../../store/transaction.ts";
import type { Clock } from "../clock.ts";
import type { Definitions } from "../definitions.ts";
import { runHasJustEnded } from "../observer.ts";
import { Unopened } from "../sealing/masks.ts";
import type { LoadedRun } from "../snapshot.ts";
import { HeldFamilies } from "./held-families.ts";
import { HeldTriggers } from "./held-triggers.ts";
import { LiveRun } from "./live-run.ts";
import { canCatchUp, type RunCache } from "./run-cache.ts";
import { addFirstMasks, type SecretValues } from "./unseal.ts";

const MESSAGES_PER_BATCH = 512;

/** What it takes to load a run. */
export interface Loading {
  store: Store;
  clock: Clock;
  cache: RunCache;
  definitions: Definitions;
  secrets: SecretValues;
}

/** The runs that one transaction holds. They are out of the cache until it commits, so a failure leaves no trace. */
export class Batch {
  readonly triggers: HeldTriggers;
  readonly families = new HeldFamilies(this);
  readonly runs = new Map<string, LiveRun>();
  /** The runs that were passed over, since another server holds them. */
  readonly passedOver = new Set<string>();
  /** After `write`: the runs that changed. */
  changed: LiveRun[] = [];
  private readonly storedBytes = new Map<string, number>();
  private readonly limits = new Map<string, Json>();
  private readonly changedLimits = new Map<string, Json>();
  private readonly inboxes = new Map<string, StoredMessage[]>();
  private hasAllMessages = true;
  private calls = new Set<string>();
  private readonly deletedMessages: string[] = [];
  private readonly takenSlots = new Map<string, number>();
  private readonly unreadable = new Map<string, Omit<LoadedRun, "graph"> & { error: unknown }>();

  constructor(
    readonly transaction: Transaction,
    readonly parts: Loading,
    readonly nowMs: number,
  ) {
    this.triggers = new HeldTriggers(transaction);
  }

  /** Locks runs and brings them up to date. */
  async open(ids: Iterable<string>, whenHeld: WhenHeld = "wait"): Promise<void> {
    const wanted = [...new Set(ids)].filter((id) => !this.runs.has(id));
    if (wanted.length === 0) return;
    const stale = new Map<string, LoadedRun | undefined>();
    for (const [id, { version, bytes }] of await this.transaction.lockRuns(wanted, whenHeld)) {
      this.storedBytes.set(id, bytes);
      const cached = this.parts.cache.peek(id);
      if (cached?.version === version) this.hold(cached);
      else stale.set(id, cached);
    }
    if (stale.size === 0) return;
    for (const news of await this.transaction.readRunsSince(stale)) await this.catchUp(news, stale.get(news.head.id));
  }

  /** Opens the runs that are free, and tells the held ones from those that do not exist. */
  async openOrPassOver(ids: string[]): Promise<void> {
    await this.open(ids, "skip");
    const missed = ids.filter((id) => !this.runs.has(id) && !this.unreadable.has(id));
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
    const messages = runs.length > 0 ? await this.transaction.readInboxes([...new Set(runs)], MESSAGES_PER_BATCH) : [];
    // Another server may have started one of them just now, and deleted its call. Its messages must not pass for stray.
    const called = new Set(messages.filter(({ body }) => body.type === "call").map(({ to }) => to));
    const known = this.runs.size;
    await this.open(messages.map(({ to }) => to).filter((to) => !called.has(to)));
    if (this.runs.size > known) return this.openInboxes(runs);
    this.hasAllMessages = messages.length < MESSAGES_PER_BATCH;
    for (const message of messages) this.inboxes.set(message.to, [...(this.inboxes.get(message.to) ?? []), message]);
  }

  hasCancelFor(run: string): boolean {
    return this.inboxes.get(run)?.some(({ body, unopened }) => body.type === "cancel" && !unopened) ?? false;
  }

  /** Sends a run the events that wait for it. Returns false if it may have more than were read. */
  deliverInbox(run: string): boolean {
    const inbox = this.inboxes.get(run) ?? [];
    const live = this.recipient(run, inbox);
    const call = live ? undefined : inbox.find(({ body }) => body.type === "call");
    // They wait for the call that starts the run, whose delivery takes them along.
    if (call && !(call.unopened && inbox.some(({ body }) => body.type === "cancel" && body.force))) return true;
    // Its sender has the same masks, so it could not be opened either, and has ended without waiting for an answer.
    if (call) this.deleteMessage(call.id);
    this.inboxes.delete(run);
    // One that is owed an answer, which a missing run cannot give, goes only together with that answer.
    const owed = new Set(live ? [] : inbox.filter(({ body }) => "caller" in body && body.caller));
    for (const message of inbox) {
      const { id, body } = message;
      if (body.type === "call" || body.type === "notice" || body.type === "cascade" || owed.has(message)) continue;
      if (message.unopened) {
        const { status, stopping } = live?.run.head ?? {};
        // A run that is canceled by force has no use for a called run's result.
        if (body.type !== "childEnded" || (live && !stopping?.force && status !== "canceled")) continue;
        live?.send({ ...body, outcome: CANCELED });
      } else {
        live?.addMasks(message.masks);
        live?.send(body);
      }
      this.deleteMessage(id);
    }
    return (
      this.hasAllMessages || inbox.some(({ unopened }) => unopened) || (owed.size > 0 && owed.size === inbox.length)
    );
  }

  /** A run that cannot be read still hears a forced cancel, and drops what comes after its end. */
  private recipient(id: string, inbox: StoredMessage[]): LiveRun | undefined {
    const status = this.unreadable.get(id)?.run.head.status;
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
    const live = this.runs.get(id);
    return live?.isRemoved ? undefined : live;
  }

  /** As `get`, but it also gives a run that cannot be read, which is then good only for a forced cancel. */
  getToAbandon(id: string): LiveRun | undefined {
    const found = this.unreadable.get(id);
    if (!found) return this.get(id);
    return this.runs.get(id) ?? this.hold({ ...found, graph: abandon(found.run) });
  }

  isUnreadable(id: string): boolean {
    return this.unreadable.has(id);
  }

  create(id: string, launch: Launch, graph: Graph): LiveRun {
    return this.hold({ run: new Run(newHead(id, launch, this.nowMs)), graph, version: 0, logCount: 0 });
  }

  private async catchUp(news: RunNews, cached?: LoadedRun): Promise<void> {
    const { id, unopened, status } = news.head;
    if (cached && !canCatchUp(cached, news)) {
      for (const whole of await this.transaction.readRunsSince(new Map([[id, undefined]]))) await this.catchUp(whole);
      return;
    }
    const run = cached?.run ?? new Run(news.head);
    const stored = { run, version: news.version, logCount: news.logCount };
    const graph = await this.parts.definitions.graph(news.head, this.transaction).catch((error: unknown) => {
      if (error instanceof StoreUnavailable) throw error;
      this.unreadable.set(id, { ...stored, error });
    });
    this.parts.cache.delete(id);
    run.apply(news);
    if (graph && unopened && !hasEnded(status)) this.unreadable.set(id, { ...stored, error: new Unopened() });
    else if (graph) this.hold({ ...stored, graph });
  }

  private hold(loaded: LoadedRun): LiveRun {
    const live = new LiveRun(loaded, this.nowMs);
    this.parts.cache.delete(loaded.run.head.id);
    this.runs.set(loaded.run.head.id, live);
    addFirstMasks(this.parts.secrets, live);
    return live;
  }

  async write(): Promise<void> {
    await this.families.admit();
    const written = [...this.runs.values()].flatMap((live) => {
      const changes = live.changes(this.storedBytes.get(live.run.head.id));
      return changes ? [{ live, changes }] : [];
    });
    const runChanges = written.map(({ changes }) => changes);
    await this.transaction.writeRuns(runChanges, this.nowMs);
    const removed = [...this.runs].filter(([, live]) => live.isRemoved).map(([id]) => id);
    if (removed.length > 0) await this.transaction.deleteRuns(removed);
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
  release(): void {
    // Most runs are never read after their end, so an ended one is kept only once it has been.
    for (const [id, live] of this.runs)
      if (!runHasJustEnded(live) && !live.isRemoved && !this.unreadable.has(id)) this.parts.cache.add(live.loaded);
  }
}
