import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { storeClock } from "../../src/runtime/cluster/store-clock.ts";
import { Refusal } from "../../src/runtime/refusal.ts";
import { assemble } from "../../src/service/assemble.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { fakeExecutors } from "./executors.ts";
import { Link } from "./link.ts";
import { ModelStore } from "./model/store.ts";

const HOUR_MS = 3_600_000;
/** What a client gets when it cannot tell whether its request was carried out. */
export const UNANSWERED = Symbol("unanswered");

/** One life of a server's process, put together as `baton serve` does it. A restart is a new one. */
export class Server {
  isDead = false;
  isServing = false;
  pausedUntilMs = 0;
  cutOffUntilMs = 0;
  executions = 0;
  onNews = undefined;
  needs = undefined;
  runtime = undefined;
  /** What breaks the connection of each request under way. */
  private readonly requests = new Set();

  constructor(world) {
    this.world = world;
    this.link = new Link(world, this);
  }

  get isCutOff() {
    return this.world.scheduler.nowMs < this.cutOffUntilMs;
  }

  async boot() {
    const { world } = this;
    const store = new ModelStore(world.database, this.link);
    const own = this.ownClock();
    this.clock = store.isShared ? await storeClock(store, own) : own;
    this.needs = assemble({
      store,
      clock: this.clock,
      limits: DEFAULT_LIMITS,
      executors: fakeExecutors(world, this),
      onError: (error) => error instanceof StoreUnavailable || world.crashed(error),
      processes: {
        self: { life: world.lives.push(this) - 1 },
        hasExited: async ({ life }) => world.plan.isOneHost && world.lives[life].isDead,
      },
      uuid: () => world.random.id(),
    });
    this.runtime = this.needs.runs;
    for (const name of Object.keys(world.library.dialects)) this.needs.definitions.register(this.dialect(name));
    await this.needs.open();
    this.isServing = true;
  }

  /** Resolves with the work's result, its Refusal, or UNANSWERED. */
  request(work) {
    const { world } = this;
    return new Promise((resolve) => {
      const answer = (result) => {
        this.requests.delete(answer);
        resolve(result);
      };
      const refuse = (error) => {
        if (error instanceof Refusal) answer(error);
        else if (error instanceof StoreUnavailable) answer(UNANSWERED);
        else world.crashed(error);
      };
      this.requests.add(answer);
      this.link.after(world.random.between(0, 3), () =>
        this.isServing ? work(this.runtime, this.needs).then(answer, refuse) : answer(UNANSWERED),
      );
    });
  }

  async shutDown(drainMs) {
    this.isServing = false;
    this.runtime.stop(drainMs);
    this.clock.stop?.();
    await this.runtime.close();
    this.die();
  }

  /** The database takes `noticeMs` to see that the connections are gone. */
  die(noticeMs = 0) {
    const { database, scheduler } = this.world;
    this.isDead = true;
    this.isServing = false;
    for (const answer of this.requests) answer(UNANSWERED);
    scheduler.after(noticeMs, () => {
      for (const transaction of database.open) if (transaction.link === this.link) database.end(transaction);
    });
  }

  /** It is set wrong by up to an hour where the database's clock is there to be asked, and its timers ring late. */
  private ownClock() {
    const { scheduler, random, plan } = this.world;
    const skewMs = plan.isShared ? random.pick([-1, 1]) * random.spread(HOUR_MS) : 0;
    return {
      now: () => scheduler.nowMs + skewMs,
      after: (delayMs, work) => {
        const dueAt = scheduler.nowMs + delayMs;
        return scheduler.after(delayMs + random.between(0, plan.timerLagMs), () => work(scheduler.nowMs - dueAt), this);
      },
      soon: (work) => void scheduler.after(0, work, this),
    };
  }

  private dialect(name) {
    const { library, scheduler, random } = this.world;
    return {
      name,
      compile: async (text) => library.graphs.get(text),
      target: async (_flow, version) => library.targets[name][version - 1],
      launch: async (call) => {
        await this.needs.catalog.refresh();
        // The library answers within microtasks. Sleeping past them keeps the state of its caches out of the trace.
        const asleep = scheduler.sleep(random.spread(this.world.plan.slowestMs), this);
        const [launch] = await Promise.all([library.dialects[name].launch(call), asleep]);
        return launch;
      },
    };
  }
}
