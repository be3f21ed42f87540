import { hasEnded } from "../../src/engine/run.ts";
import { FENCE_MS, LEASE_MS } from "../../src/runtime/cluster/cluster.ts";
import { Auditor } from "./auditor.ts";
import { Clients } from "./clients.ts";
import { Faults } from "./faults.ts";
import { ModelDatabase } from "./model/database.ts";
import { Random } from "./random.ts";
import { Scheduler } from "./scheduler.ts";

const SETTLE_MS = FENCE_MS.alone + 120_000;
const MAX_EVENTS = 200_000;

function planOf(random, nowMs) {
  const servers = random.pick([1, 2, 2, 2, 3]);
  const isShared = servers > 1 || random.chance(0.3);
  const hasBus = isShared && random.chance(0.7);
  return {
    servers,
    isShared,
    hasBus,
    // A server takes nobody for dead during its first lease.
    stormAtMs: nowMs + (servers > 1 && random.chance(0.15) ? LEASE_MS + 1500 : 0),
    stormMs: random.pick([300, 1000, 3000]),
    // Without a bus a server looks for news all the time, which would take up most of the simulation's.
    timerLagMs: isShared && !hasBus ? 500 : random.pick([0, 5, 100]),
    slowShare: random.pick([0.05, 0.2, 0.5]),
    slowestMs: random.pick([5, 40, 400]),
    isOneHost: random.chance(0.9),
    slots: random.pick([1, 4]),
    workers: random.between(1, 2),
    commandShare: random.pick([0, 0.4, 0.7]),
  };
}

/** Servers, a database, clients and faults, all of which follow from one seed. */
class World {
  readonly scheduler = new Scheduler();
  readonly servers = [];
  /** Every server that was ever started. */
  readonly lives = [];
  readonly counts = {};
  failure = undefined;

  constructor(library, seed, print) {
    this.library = library;
    this.print = print;
    this.random = new Random(seed);
    this.plan = planOf(this.random, this.scheduler.nowMs);
    this.startMs = this.scheduler.nowMs;
    this.database = new ModelDatabase((transaction, replaced) => this.committed(transaction, replaced));
    this.database.tables.definitions = library.definitions;
    this.auditor = new Auditor(this);
    this.faults = new Faults(this);
    this.clients = new Clients(this);
    print?.(JSON.stringify(this.plan));
  }

  count(what, server = undefined) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    if (this.print) this.note(server, what);
  }

  fail(rule, detail) {
    this.failure ??= { rule, detail };
  }

  readonly crashed = (error) => this.fail("nothing fails but the store", error.stack);

  private note(server, text) {
    const who = server?.runtime?.serverId ?? "";
    this.print(`${String(this.scheduler.nowMs - this.startMs).padStart(6)} ${who.padEnd(12)} ${text}`);
  }

  private committed(transaction, replaced) {
    this.counts.commit = (this.counts.commit ?? 0) + 1;
    if (this.print) this.noteCommit(transaction, replaced);
    this.auditor.committed(transaction, replaced);
  }

  private noteCommit({ link: { server }, changes }, replaced) {
    for (const { head, version, journal } of changes) {
      const events = journal.map(({ type, attempt }) => (attempt ? `${type} #${attempt}` : type));
      this.note(server, `${head.after.flow} ${head.after.id} v${version} ${head.after.status}: ${events.join(", ")}`);
    }
    for (const [id, gone] of replaced.messages) {
      const { to, body } = gone ?? this.database.tables.messages.get(id) ?? {};
      if (body) this.note(server, `${gone ? "deletes" : "sends"} ${body.command?.op ?? body.type} to ${to}`);
    }
  }

  /** What has yet to happen before the world is at rest. */
  private unfinished() {
    const { runs, messages } = this.database.tables;
    for (const { head } of runs.values()) if (!hasEnded(head.status)) return `${head.id} is ${head.status}`;
    for (const { to, body } of messages.values()) return `A ${body.type} for ${to} is not delivered`;
    if (this.servers.some(({ executions, isDead }) => executions > 0 && !isDead)) return "An execution goes on";
    return this.clients.busy > 0 ? "A client is still waiting" : undefined;
  }

  async run() {
    const { scheduler, plan } = this;
    let isOver = false;
    const lookForRest = () => {
      const unfinished = this.unfinished();
      if (!unfinished) isOver = true;
      else if (scheduler.nowMs < this.faults.calmAtMs + SETTLE_MS) scheduler.after(250, lookForRest);
      else this.fail("once the faults stop, every run ends", unfinished);
    };
    for (let place = 0; place < plan.servers; place++) this.faults.start(place);
    scheduler.after(plan.stormAtMs - scheduler.nowMs, () => {
      this.clients.begin();
      lookForRest();
    });
    await scheduler.run(() => {
      if (scheduler.events > MAX_EVENTS) this.fail("no server spins", `${MAX_EVENTS} events have passed`);
      return isOver || this.failure !== undefined;
    });
  }
}

/** Plays one seed. `failure` is the first rule that broke, and `print` is given the trace. */
export async function simulate(library, seed, print = undefined) {
  const world = new World(library, seed, print);
  await world.run();
  const { failure, counts, scheduler, startMs } = world;
  return { failure, counts: { ...counts, event: scheduler.events, "virtual ms": scheduler.nowMs - startMs } };
}
