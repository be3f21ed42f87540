import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { Ask } from "../client/routes.ts";
import type { Outcome } from "../engine/run.ts";
import { messageOf } from "../engine/run-ending.ts";
import { steadyClock, systemClock } from "../runtime/clock.ts";
import { executionBudgets } from "../runtime/dispatch/execution.ts";
import { Fence } from "../runtime/dispatch/fence.ts";
import { type Claim, keyOf, MAX_WAIT_MS, type Orders, type Report } from "../service/agents/protocol.ts";
import { VERSION } from "../service/version.ts";
import { COPY_SLOTS } from "../tasks/copy/executors.ts";
import { RunFolders } from "../tasks/run-folders.ts";
import type { Users } from "../tasks/users/accounts.ts";
import { SCAN_MS, Sightings } from "../triggers/file/sightings.ts";
import { Job } from "./job.ts";
import { type AgentRoute, type Failure, Link } from "./link.ts";
import type { Transfers } from "./run-files.ts";
import { sweep } from "./sweep.ts";

/** An answer that is this late is taken for lost, so that the agent asks again well within its lease. */
const LATE_MS = 5000;
/** How long a stopping agent tries to hand in its last results. */
const FAREWELL_MS = 15_000;
/** The last part of its lease, in which an agent that is cut off stops what holds a lock. */
const FENCE_SHARE = 0.2;
/** A sweep that the server asks for waits this many times as long as the last one took. */
const SWEEP_REST = 5;

interface AgentOptions {
  post: Ask<AgentRoute>;
  transfers: Transfers;
  workDir: string;
  users: Users;
  /** How many commands it runs at once. */
  slots: number;
  note(text: string): void;
  onConnected(): void;
}

/** Asks a server for orders and carries them out. Nothing ever connects to it. */
export class Agent {
  private readonly link: Link;
  private readonly instance = randomUUID();
  private readonly jobs = new Map<string, { job: Job; done: Promise<void> }>();
  private watched = new Map<string, { files: Orders["watch"][number]; sightings: Sightings }>();
  private readonly silenced = new AbortController();
  /** The request for orders that is under way, and the free slots that it told of. */
  private asking = { over: new AbortController(), free: {} as Report["free"] };
  private readonly fence = new Fence(steadyClock, (isForced) => {
    for (const { job } of this.jobs.values()) job.fence(isForced);
  });
  private readonly budgets = executionBudgets();
  private lease: Orders["lease"];
  private sweepMs: number | undefined;
  /** The latest that the server has told, and the one that the last sweep began with. */
  private readonly marks: { told?: string; swept?: string } = {};
  /** Infinite while a sweep is under way. */
  private sweptAt = Number.NEGATIVE_INFINITY;
  private sweepTookMs = 0;
  private isFirst = true;
  private isStopping = false;

  constructor(private readonly options: AgentOptions) {
    this.link = new Link(this.post, options.note);
    setMaxListeners(0, this.silenced.signal);
  }

  /** Resolves once it has been stopped. Rejects if the server refuses it, after ending all that it runs. */
  async run(): Promise<void> {
    const { signal } = this.silenced;
    signal.addEventListener("abort", () => this.asking.over.abort());
    const scanning = setInterval(() => {
      this.scan();
      void this.sweepIfDue();
    }, SCAN_MS);
    try {
      for (let waitMs = MAX_WAIT_MS; ; ) {
        const orders = await this.askForOrders(waitMs);
        if (!orders) continue;
        if (this.isFirst) this.options.onConnected();
        this.isFirst = false;
        waitMs = orders.waitMs;
        this.sweepMs = orders.sweepMs;
        this.marks.told = orders.sweepMark;
        this.follow(orders);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      clearInterval(scanning);
      this.silenced.abort();
      this.stopJobs();
      await this.idle();
      this.fence.cancel();
    }
  }

  /** Takes no more work, and gives what is running so long to end. */
  async stop(drainMs: number): Promise<void> {
    this.isStopping = true;
    // The request under way offers free slots, and a group that took one would stay with this agent.
    this.asking.over.abort();
    const timers = [
      setTimeout(() => this.stopJobs(), drainMs),
      setTimeout(() => this.silenced.abort(), drainMs + FAREWELL_MS),
    ];
    await this.idle();
    for (const timer of timers) clearTimeout(timer);
    this.silenced.abort();
  }

  /** Each report that reaches a server renews the lease. */
  private readonly post: Ask<AgentRoute> = async (at, ...call) => {
    if (at !== "POST /v1/agent/orders") return this.options.post(at, ...call);
    const sentAt = steadyClock.now();
    const renew = (): void => this.lease && this.fence.renew(sentAt + this.lease.ms, this.lease.ms * FENCE_SHARE);
    try {
      const orders = await this.options.post(at, ...call);
      this.lease = (orders as Orders).lease;
      renew();
      return orders;
    } catch (error) {
      const { status, isForeign } = error as Failure;
      if (status === 503 && !isForeign && this.lease?.isSole) renew();
      throw error;
    }
  };

  /** Gives nothing if what it reported is out of date before the answer has come. */
  private async askForOrders(waitMs: number): Promise<Orders | undefined> {
    this.silenced.signal.throwIfAborted();
    const over = new AbortController();
    this.asking = { over, free: {} };
    const report = (): Report => {
      const made = this.report();
      this.asking.free = made.free;
      return made;
    };
    return this.link.ask("POST /v1/agent/orders", report, over.signal, waitMs + LATE_MS).catch((error: unknown) => {
      if (!over.signal.aborted) throw error;
      return undefined;
    });
  }

  private async idle(): Promise<void> {
    while (this.jobs.size > 0) await Promise.all(Array.from(this.jobs.values(), ({ done }) => done));
  }

  private stopJobs(): void {
    for (const { job } of this.jobs.values()) job.stop();
  }

  private report(): Report {
    const { slots } = this.options;
    const jobs = Array.from(this.jobs.values(), ({ job }) => job);
    const free = Object.entries(this.isStopping ? {} : { command: slots, send: COPY_SLOTS, receive: COPY_SLOTS }).map(
      ([name, all]) => [name, Math.max(0, all - jobs.filter(({ executorName }) => executorName === name).length)],
    );
    const holding = jobs.map(({ claim, stopped, hasOverrun, isTimed }) => ({
      ...claim,
      stop: stopped,
      hasOverrun,
      isTimed,
    }));
    return {
      instance: this.instance,
      isFirst: this.isFirst,
      host: hostname(),
      version: VERSION,
      slots,
      free: Object.fromEntries(free),
      hasFiles: true,
      users: this.options.users.usable,
      holding,
      keepsTime: true,
    };
  }

  private follow({ start, stop, untime = [], recover, watch, limits }: Orders): void {
    const { link, budgets } = this;
    const site = {
      link,
      transfers: this.options.transfers,
      budgets,
      workDir: this.options.workDir,
      users: this.options.users,
      limits,
      silenced: this.silenced.signal,
    };
    const begin = (order: Claim & { executor: string }, work: (job: Job) => Promise<Outcome>): void => {
      const job = new Job(order, site, () => this.asking.over.abort());
      const done = work(job)
        .then(({ status }) => status, messageOf)
        .then((ending) => this.options.note(`${order.id} ${order.executor}: ${ending}`))
        .finally(() => {
          this.jobs.delete(keyOf(order));
          // Its run may have been erased while it was still writing.
          if (job.stopped) this.marks.swept = undefined;
          if (this.asking.free[order.executor] === 0) this.asking.over.abort();
        });
      this.jobs.set(keyOf(order), { job, done });
    };
    // What is claimed and not held goes back to its queue at the next report.
    for (const order of this.isStopping ? [] : start) begin(order, (job) => job.run(order));
    for (const order of recover) begin(order, (job) => job.recover(order));
    for (const order of untime) this.jobs.get(keyOf(order))?.job.untime();
    for (const order of stop) this.jobs.get(keyOf(order))?.job.stop(order.stop);
    const sightingsOf = (trigger: string): Sightings =>
      this.watched.get(trigger)?.sightings ?? new Sightings(systemClock);
    this.watched = new Map(watch.map((files) => [files.trigger, { files, sightings: sightingsOf(files.trigger) }]));
  }

  private async sweepIfDue(): Promise<void> {
    const [{ signal }, nowMs] = [this.silenced, steadyClock.now()];
    const { marks, sweepMs = Number.POSITIVE_INFINITY } = this;
    const restMs = marks.told === marks.swept ? sweepMs - SCAN_MS / 2 : this.sweepTookMs * SWEEP_REST;
    if (this.isStopping || restMs === Number.POSITIVE_INFINITY || nowMs - this.sweptAt < restMs) return;
    marks.swept = marks.told;
    this.sweptAt = Number.POSITIVE_INFINITY;
    const note = (error: unknown): void =>
      void (signal.aborted || this.options.note(`Cannot clean up: ${messageOf(error)}`));
    await sweep(this.link, new RunFolders(this.options.workDir), signal, note).catch(note);
    this.sweptAt = nowMs;
    this.sweepTookMs = steadyClock.now() - nowMs;
  }

  private scan(): void {
    for (const [trigger, { files, sightings }] of this.isStopping ? [] : this.watched) {
      // A server that does not say this is too old to know of files that are passed over, and would fire for them.
      const offersPassedOver = files.takesAnyCase !== undefined;
      const offer: Parameters<Sightings["scan"]>[1] = async (file) =>
        (await this.link.ask("POST /v1/agent/file", () => ({ trigger, ...file }), this.silenced.signal)).isTaken;
      sightings
        .scan(files, offer, offersPassedOver)
        .catch((error: unknown) => this.options.note(`Cannot watch ${files.pattern}: ${messageOf(error)}`));
    }
  }
}
