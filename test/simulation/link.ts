import { StoreUnavailable } from "../../src/store/faults.ts";
import { Conflict } from "./model/database.ts";

const OUTAGE = new StoreUnavailable("The database is away");
const IN_DOUBT = new StoreUnavailable("The commit's answer was lost");
const LOST_CONNECTION = new Conflict("lost connection");

/** One server's way to the database, where its delays and faults arise. A step that takes no time returns no promise. */
export class Link {
  constructor(world, server) {
    this.world = world;
    this.server = server;
    this.isShared = world.plan.isShared;
    this.bus = world.plan.hasBus
      ? { listen: (onNews) => this.listen(onNews), announce: () => this.announce() }
      : undefined;
  }

  count(what) {
    this.world.count(what);
  }

  after(delayMs, work) {
    return this.world.scheduler.after(delayMs, work, this.server);
  }

  databaseMs() {
    return this.world.scheduler.nowMs;
  }

  beat(record) {
    this.world.auditor.beat(record);
  }

  answer() {
    const { random, plan } = this.world;
    return random.chance(plan.slowShare) ? this.delay() : undefined;
  }

  query() {
    const { faults, scheduler, random } = this.world;
    if (!this.server.isServing || !faults.strikes("slow query")) return this.arrive(this.answer());
    this.count("slow query");
    return this.arrive(scheduler.sleep(random.between(500, 3000), this.server));
  }

  statement(transaction) {
    transaction.isCutOff ||= this.world.faults.strikes("lost connection");
    if (transaction.isCutOff) throw LOST_CONNECTION;
    return this.arrive(this.hazard());
  }

  async commit(transaction, apply) {
    await this.statement(transaction);
    if (transaction.written.size === 0) return apply();
    const isInDoubt = this.world.faults.strikes("doubt");
    const isApplied = !isInDoubt || this.world.random.chance(0.7);
    if (isApplied) apply();
    await this.hazard();
    if (!isInDoubt) return;
    this.count(isApplied ? "unknown commit, applied" : "unknown commit, not applied");
    throw IN_DOUBT;
  }

  /** Most of a server's time is idle, so a fault at a random time would seldom meet a transaction. */
  private hazard() {
    return this.world.faults.strikesMidway(this.server) ? this.delay() : this.answer();
  }

  private delay() {
    const { scheduler, random, plan } = this.world;
    return scheduler.sleep(random.spread(plan.slowestMs), this.server);
  }

  private arrive(delay) {
    return delay ? delay.then(() => this.demandDatabase()) : this.demandDatabase();
  }

  private demandDatabase() {
    if (this.world.faults.isDatabaseAway || this.server.isCutOff) throw OUTAGE;
  }

  private listen(onNews) {
    this.server.onNews = onNews;
  }

  private announce() {
    const { servers, faults, random, scheduler } = this.world;
    for (const other of servers) {
      if (other === this.server || !other.onNews) continue;
      if (faults.strikes("lost hint")) this.count("lost hint");
      else scheduler.after(random.spread(20), other.onNews, other);
    }
  }
}
