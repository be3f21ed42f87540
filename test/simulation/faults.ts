import { FENCE_MS, LEASE_MS } from "../../src/runtime/cluster/cluster.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { Server } from "./server.ts";

/** How often each small fault strikes where it could, in the worlds that have it. */
const RATES = {
  "lost connection": 0.02,
  "slow query": 0.05,
  doubt: 0.08,
  "lost hint": 0.5,
  "silent worker": 0.2,
  "late result": 0.2,
  "repeated result": 0.4,
};

/** What goes wrong, for as long as the storm lasts. Each world has only some kinds, so that none drowns out the rest. */
export class Faults {
  private awayUntilMs = 0;

  constructor(world) {
    const { random, plan, scheduler } = world;
    this.world = world;
    this.rates = new Map(Object.entries(RATES).filter(() => random.chance(0.5)));
    // SQLite always knows whether it committed.
    if (!plan.isShared) this.rates.delete("doubt");
    this.blows = Array.from({ length: random.pick([0, 0, 1, 1, 2, 3]) }, () =>
      random.pick([this.crash, this.crash, this.restart, this.stall, this.pause, this.outage]),
    );
    this.calmAtMs = plan.stormAtMs + plan.stormMs;
    for (const _ of this.blows) {
      const delayMs = plan.stormAtMs - scheduler.nowMs + random.between(0, plan.stormMs);
      scheduler.after(delayMs, () => this.blows.pop()?.call(this, random.pick(world.servers)));
    }
  }

  get isDatabaseAway() {
    return this.world.scheduler.nowMs < this.awayUntilMs;
  }

  get isStormy() {
    const { scheduler, plan } = this.world;
    return scheduler.nowMs >= plan.stormAtMs && scheduler.nowMs < this.calmAtMs;
  }

  strikes(fault) {
    return this.isStormy && this.rates.has(fault) && this.world.random.chance(this.rates.get(fault));
  }

  /** Returns whether a blow lands on the server before its next event. */
  strikesMidway(server) {
    if (this.blows.length === 0 || !this.isStormy || !this.world.random.chance(0.02)) return false;
    const blow = this.blows.pop();
    this.world.scheduler.after(0, () => blow.call(this, server));
    return true;
  }

  /** Starts a server in this place, and again if the database is away just then. */
  start(place) {
    const server = new Server(this.world);
    this.world.servers[place] = server;
    server.boot().catch((error) => {
      if (!(error instanceof StoreUnavailable)) return this.world.crashed(error);
      server.die();
      this.replace(server, 1000);
    });
  }

  private replace(server, delayMs) {
    const place = this.world.servers.indexOf(server);
    this.world.scheduler.after(delayMs, () => this.start(place));
  }

  private crash(server) {
    if (!server.isServing) return;
    const { random, plan } = this.world;
    this.world.count("crash", server);
    server.die(plan.isShared ? random.spread(2000) : 0);
    this.replace(server, random.spread(3000));
  }

  private restart(server) {
    if (!server.isServing) return;
    const { random } = this.world;
    this.world.count("graceful restart", server);
    server.isServing = false;
    server.link.after(0, () =>
      server.shutDown(random.pick([0, 1000])).then(
        () => this.replace(server, random.spread(500)),
        (error) => this.world.crashed(error),
      ),
    );
  }

  private stall(server) {
    this.freeze(server, "short pause", this.world.random.between(500, 4000));
  }

  private pause(server) {
    this.freeze(server, "pause past the lease", LEASE_MS + this.world.random.between(500, 4000));
  }

  private freeze(server, kind, forMs) {
    if (!server.isServing) return;
    this.world.count(kind, server);
    server.pausedUntilMs = Math.max(server.pausedUntilMs, this.world.scheduler.nowMs + forMs);
  }

  /** As work begins. The others still reach the database, and take it over. */
  mayCutOff(server, chance) {
    const { scheduler, servers, random, counts } = this.world;
    if (servers.length === 1 || counts["cut off"] || !this.isStormy || !random.chance(chance)) return;
    this.world.count("cut off", server);
    server.cutOffUntilMs = scheduler.nowMs + FENCE_MS.withPeers + 4000;
  }

  private outage() {
    const { scheduler, random } = this.world;
    this.world.count("outage");
    this.awayUntilMs = scheduler.nowMs + random.pick([50, 500, 2000, LEASE_MS + 2000]);
  }
}
