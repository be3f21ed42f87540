import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { hasEnded } from "../engine/run.ts";
import { groupBy } from "../expressions/group-by.ts";
import { inSlices } from "../expressions/slices.ts";
import { Background, RETRY_MS } from "../runtime/background.ts";
import { whenDue } from "../runtime/clock.ts";
import { Tally } from "../runtime/tally.ts";
import type { AuditEntry } from "../store/audit.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { Transaction } from "../store/transaction.ts";
import { RECORD_LENGTH, type TriggerChange } from "../store/triggers.ts";
import { declareTriggers, deleteAbsent, type Owner } from "./declare.ts";
import { advanceEvents } from "./events/kept.ts";
import { fire, launchFor, Overtaken, unchanged } from "./fire.ts";
import type { Server } from "./kind.ts";
import { serverOf, type TriggerNeeds } from "./needs.ts";
import { onceFor } from "./schedule/backfill.ts";
import { isOnTime, takeDueTimes } from "./schedule/due-times.ts";
import { CLOCK_SLACK_MS, isAhead, rewind } from "./schedule/rewind.ts";
import { settle } from "./schedule/settle.ts";
import { Sources } from "./sources.ts";
import { changeOf, type Declaration, isBackfill, type Trigger } from "./trigger.ts";
import { dateIn } from "./zone.ts";

const TRIGGERS_PER_ROUND = 128;
/** The namespaces share the first number evenly. A round may pass a share, but none begins past the second. */
const OWNERS_AT_ONCE = { shared: 128, most: 512 };
const TRIGGERS_AT_ONCE_PER_OWNER = 16;
/** Bounds how late a change of the system's clock is noticed, or in a cluster a trigger that another server stored. */
const LONGEST_SLEEP_MS = { alone: 10_000, shared: 1000 };
/** A time that waits is started when the run before it ends. This is for when the server that watched has died. */
const RECHECK_MS = 10_000;
const BROKEN_REST_MS = 10 * 60_000;
const SWEEP_MS = 3_600_000;

/** Fires the triggers of every dialect. It sleeps until the earliest stored time, and holds no other in memory. */
export class Scheduler {
  /** Set in a namespace's view. */
  private readonly namespace?: string;
  readonly sources: Sources;
  startedAt = 0;
  private readonly background: Background;
  /** The runs for whose end some time waits. */
  private readonly awaited = new Set<string>();
  /** The owners whose due triggers are being served. No round waits for them, so none can make another late. */
  private readonly busy = new Set<string>();
  private readonly busyByNamespace = new Tally();
  private state: "stopped" | "asleep" | "busy" | "asked" = "stopped";
  private cancelSleep: (() => void) | undefined;
  /** The clock's reading at the last round. Before the first, any reading may be one that was set back. */
  private lastRoundAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly all: TriggerNeeds,
    onError: (error: unknown) => void,
  ) {
    this.background = new Background(all.clock, onError);
    this.sources = new Sources(all, this.background);
  }

  /** What one namespace sees of it. There is still only one loop, which serves all. */
  in(namespace: string): Scheduler {
    return Object.assign(Object.create(this), { namespace, start: () => this.start(), wake: () => this.wake() });
  }

  get needs(): TriggerNeeds {
    return this.namespace === undefined ? this.all : this.all.in(this.namespace);
  }

  get server(): Server {
    return serverOf(this.needs);
  }

  get isBusy(): boolean {
    return this.state !== "asleep" || this.busy.size > 0;
  }

  /** Open the runtime first. */
  start(): void {
    this.startedAt = this.needs.clock.now();
    this.state = "asleep";
    this.wake();
    // Files and the like do not keep a virtual clock's time.
    if (!this.needs.clock.at) this.sources.start();
    this.sweep();
  }

  /** Resolves once the firings under way are stored. */
  async stop(): Promise<void> {
    this.background.stop();
    this.sources.stop();
    this.cancelSleep?.();
    await this.background.finish();
  }

  /** Says that a stored trigger may be due sooner than it was. */
  wake(): void {
    if (this.state === "busy") this.state = "asked";
    if (this.state !== "asleep" || this.background.isClosing) return;
    this.state = "busy";
    this.cancelSleep?.();
    void this.background.start(this.round()).then((wakeAt) => {
      const { clock, store } = this.needs;
      const untilDueMs = this.state === "asked" ? 0 : wakeAt === undefined ? RETRY_MS : wakeAt - clock.now();
      this.state = "asleep";
      const longestMs = LONGEST_SLEEP_MS[store.isShared ? "shared" : "alone"];
      if (untilDueMs <= 0) clock.soon(() => this.wake());
      else if (!this.background.isClosing) this.cancelSleep = whenDue(clock, untilDueMs, longestMs, () => this.wake());
    });
  }

  /** Call `wake` once the transaction has committed. */
  declare(transaction: Transaction, owner: Owner, declare: (before: Trigger[]) => Declaration[]): Promise<void> {
    return declareTriggers(transaction.in(this.namespace ?? DEFAULT_NAMESPACE), owner, declare, this.needs.clock.now());
  }

  /** Commits what `decide` makes of a trigger under its lock. */
  async change(
    id: string,
    auditEntry: AuditEntry | undefined,
    decide: (row: Trigger) => TriggerChange<Trigger>,
  ): Promise<Trigger> {
    const changed = await this.needs.runs.changeTrigger<Trigger>({
      trigger: id,
      decide(row) {
        if (!row) throw new Overtaken();
        return { ...decide(row), auditEntry };
      },
    });
    this.wake();
    return changed;
  }

  private sweep(): void {
    void this.background.start(this.deleteOld()).then(() => this.background.later(SWEEP_MS, () => this.sweep()));
  }

  private async deleteOld(): Promise<void> {
    const { store, clock } = this.needs;
    await deleteAbsent(store, clock.now());
    while (!this.background.isClosing && (await store.triggers.events.hasLapsed(clock.now()))) {
      await store.transaction(({ triggers }) => triggers.events.sweep(clock.now()));
      await new Promise<void>((resolve) => clock.soon(resolve));
    }
  }

  /** Resolves with when the next round is due. */
  private async round(): Promise<number> {
    const { store, clock } = this.needs;
    const nowMs = clock.now();
    const isInStep = nowMs + CLOCK_SLACK_MS >= this.lastRoundAt || (await this.rewindAll());
    if (isInStep) this.lastRoundAt = nowMs;
    if (this.busy.size >= OWNERS_AT_ONCE.most) return Number.POSITIVE_INFINITY;
    const [busy, { counts }] = [[...this.busy], this.busyByNamespace];
    const full = [...counts].flatMap(([name, count]) => (count * counts.size >= OWNERS_AT_ONCE.shared ? name : []));
    const [first] = await store.triggers.earliest(1, busy, full);
    if (!first || first.wakeAt > clock.now()) return first?.wakeAt ?? Number.POSITIVE_INFINITY;
    const next = await store.triggers.earliest(TRIGGERS_PER_ROUND, busy, full);
    const due = next.filter(({ wakeAt }) => wakeAt <= clock.now());
    for (const [owner, rows] of groupBy(due, ({ ownerKey }) => ownerKey)) {
      const namespace = rows[0]?.namespace ?? DEFAULT_NAMESPACE;
      const release = (): void => {
        this.busyByNamespace.add(namespace, -1);
        this.busy.delete(owner);
        this.wake();
      };
      this.busy.add(owner);
      this.busyByNamespace.add(namespace, 1);
      void this.background
        .start(this.serveAll(rows.map(({ id }) => id)))
        .then((isDone) => (isDone ? release() : this.background.later(RETRY_MS, release)));
    }
    return 0;
  }

  private async serveAll(ids: string[]): Promise<true> {
    while (ids.length > 0 && !this.background.isClosing) {
      const results = await Promise.allSettled(ids.splice(0, TRIGGERS_AT_ONCE_PER_OWNER).map((id) => this.serve(id)));
      for (const result of results) if (result.status === "rejected") throw result.reason;
    }
    // The store may answer without a turn of the event loop, and an owner may always have more that is due.
    await new Promise<void>((resolve) => this.needs.clock.soon(resolve));
    return true;
  }

  /** Gives false if it must be done again, since some trigger changed meanwhile. */
  private async rewindAll(): Promise<boolean> {
    const { store, clock } = this.needs;
    const rows = await store.triggers.list<Trigger>({}).catch((error: unknown) => {
      if (error instanceof StoreUnavailable) throw error;
      this.background.report(error);
      return [];
    });
    let isDone = true;
    while (rows.length > 0 && !this.background.isClosing) {
      const rewinding = rows.splice(0, TRIGGERS_PER_ROUND).map((row) => this.guard(row.id, () => this.rewind(row)));
      if ((await Promise.all(rewinding)).includes(false)) isDone = false;
      await new Promise<void>((resolve) => clock.soon(resolve));
    }
    return isDone;
  }

  /** Gives whether there was any need. */
  private async rewind(trigger: Trigger): Promise<boolean> {
    const { needs } = this;
    if (!(await inSlices(isAhead(trigger, needs.clock.now()), needs.clock))) return false;
    const record = await needs.store.triggers.firings([trigger.id], RECORD_LENGTH);
    const change = await inSlices(rewind(trigger, record, needs.clock.now()), needs.clock);
    await needs.runs.changeTrigger<Trigger>({
      trigger: trigger.id,
      decide: (row) => unchanged(trigger, row) && change,
    });
    return true;
  }

  private serve(id: string): Promise<boolean> {
    return this.guard(id, async () => {
      const [row] = await this.needs.store.triggers.list<Trigger>({ id });
      if (row?.hasWaitingEvents) await advanceEvents(this.needs.in(row.namespace), id);
      else if (row?.wakeAt !== undefined && !(await this.rewind(row))) await this.advance(row);
    });
  }

  /** Keeps one trigger's fault from the others. Gives false if another change to it came first. */
  private async guard(id: string, work: () => Promise<unknown>): Promise<boolean> {
    const { store, clock } = this.needs;
    try {
      await work();
    } catch (error) {
      if (error instanceof Overtaken) return false;
      if (error instanceof StoreUnavailable) throw error;
      this.background.report(
        new Error(`The stored trigger ${id} is broken: ${(error as Error).message}`, { cause: error }),
      );
      await store.transaction(({ triggers }) => triggers.postpone(id, clock.now() + BROKEN_REST_MS));
    }
    return true;
  }

  /** Takes in the times that are due, and starts the first in line if it may. */
  private async advance(trigger: Trigger): Promise<void> {
    const needs = this.needs.in(trigger.namespace);
    const { schedule, lastRun } = trigger;
    if (!schedule) throw new Error("it is due, and has no schedule");
    const isSerial = schedule.overlap !== "allow";
    const isGoing = isSerial && lastRun && (await needs.runs.readRun(lastRun, ({ run }) => !hasEnded(run.head.status)));
    const going = isGoing ? lastRun : undefined;
    const nowMs = needs.clock.now();
    const { skips, ...taken } = await inSlices(takeDueTimes(trigger, schedule, going, nowMs), needs.clock);
    const planned = { ...taken, plannedAt: nowMs };
    const { nextAt, waiting } = planned;
    const [due, ...rest] = waiting;
    if (due && !going) {
      const { dueAt } = due;
      const occasion = { dueAt, facts: { backfill: isBackfill(due) }, once: onceFor(trigger, due) };
      await fire(needs, {
        trigger,
        dueAt,
        launch: async () => ({
          ...(await launchFor(needs, trigger, occasion)),
          due: { atMs: dueAt, date: dateIn(schedule.lines[0].zone, dueAt) },
        }),
        change(row, firing) {
          const started = firing.outcome === "started" && { lastRun: firing.run, isLastRunBackfill: isBackfill(due) };
          const state = { ...planned, ...started, waiting: rest, wakeAt: rest.length > 0 ? nowMs : nextAt };
          return changeOf({ ...unchanged(trigger, row), ...state }, [...skips, firing]);
        },
      });
      return;
    }
    const wakeAt = due ? Math.min(nextAt ?? Number.POSITIVE_INFINITY, nowMs + RECHECK_MS) : nextAt;
    await needs.runs.changeTrigger<Trigger>({
      trigger: trigger.id,
      decide: (row) => changeOf({ ...unchanged(trigger, row), ...planned, wakeAt }, skips),
    });
    if (!due || !going) return;
    if (schedule.overlap === "cancel" && isOnTime(due)) {
      const reason = `The time ${new Date(due.dueAt).toJSON()} is due, and overlap is cancel`;
      await needs.runs.send(going, { event: { type: "cancel", reason }, by: `trigger ${trigger.name}` });
    }
    this.awaitEnd(trigger.id, going);
  }

  private awaitEnd(id: string, run: string): void {
    if (this.awaited.has(run)) return;
    this.awaited.add(run);
    const lookAgain = async (): Promise<void> => {
      if (this.background.isClosing) return;
      await this.change(id, undefined, (row) => settle(row, row, this.needs.clock.now()));
    };
    // Should this fail, the stored time still comes.
    void this.needs.runs
      .untilProgress(run, ({ status }) => hasEnded(status))
      .then(lookAgain)
      .catch(() => {})
      .finally(() => this.awaited.delete(run));
  }
}
