import { lineOf } from "../../../src/engine/lines.ts";
import { StoreUnavailable } from "../../../src/store/faults.ts";
import { nameKey } from "../../../src/store/rows.ts";
import { Conflict } from "./database.ts";
import {
  callerOf,
  compare,
  ModelTransaction,
  membersOf,
  newsOf,
  queueOf,
  rateWakesIn,
  scan,
  sortedCatalog,
} from "./transaction.ts";

const TRIES = 8;

/** A way to the database with no delay and no fault. */
const DIRECT = {
  isShared: false,
  query() {},
  statement() {},
  answer() {},
  commit: (_transaction, apply) => apply(),
  count() {},
  after(delayMs, work) {
    const timer = setTimeout(work, delayMs);
    return () => clearTimeout(timer);
  },
};

/** The part of the `Store` contract that the runtime uses, as one server sees it over its link. */
export class ModelStore {
  readonly health = { isRefusal: () => false, trouble: async () => undefined };
  /** A simulation has no files or holds. */
  readonly holds = { held: () => this.read(() => []) };
  readonly blobs = { sweep: async () => false };
  constructor(database, link = DIRECT) {
    this.database = database;
    this.tables = database.tables;
    this.link = link;
    this.isShared = link.isShared;
    this.bus = link.bus;
  }

  /** A simulation has one namespace. */
  in() {
    return this;
  }

  async transaction(work) {
    for (let tries = 1; ; tries++) {
      const transaction = new ModelTransaction(this.database, this.link);
      try {
        const result = await work(transaction);
        await this.link.commit(transaction, () => this.database.commit(transaction));
        return result;
      } catch (error) {
        this.database.end(transaction);
        if (!(error instanceof Conflict)) throw error;
        if (tries === TRIES) throw new StoreUnavailable(error.message);
        this.link.count(error.message);
      }
    }
  }

  /** The answer may be out of date by the time it arrives. */
  private async read(work) {
    await this.link.query();
    const result = work();
    await this.link.answer();
    return result;
  }

  readDefinition(id) {
    return this.read(() => this.tables.definitions.get(id));
  }

  catalogRevision() {
    return this.read(() => this.tables.counters.get("catalog") ?? 0);
  }

  /** It keeps none on record, so its servers read the whole catalog. */
  async readCatalogEdits() {}

  readCatalog() {
    return this.read(() => sortedCatalog(this.tables.catalog));
  }

  nextTimers(limit, { run, flow, fromMs = 0, exceptRuns = [], exceptFlows = [], exceptNamespaces = [] } = {}) {
    const timer = (item, head) =>
      item.wakeAt >= fromMs && { run: head.id, flow: nameKey(head.flow), attempt: item.seq ?? 0, wakeAt: item.wakeAt };
    return this.read(() =>
      scan(this.tables.runs, timer)
        .filter((found) => (run ?? found.run) === found.run && (flow ?? found.flow) === found.flow)
        .filter((found) => !exceptRuns.includes(found.run) && !exceptFlows.includes(found.flow))
        .filter(() => !exceptNamespaces.includes("default"))
        .sort((a, b) => a.wakeAt - b.wakeAt)
        .slice(0, limit),
    );
  }

  messageChannels(limit, after) {
    return this.read(() => {
      const messages = [...this.tables.messages.values()].sort((a, b) => compare(b.id, a.id));
      return Array.from(new Map(messages.map(({ channel = "", id }) => [channel, id])), ([channel, id]) => ({
        channel,
        id,
      }))
        .filter(({ channel }) => after === undefined || channel > after)
        .sort((a, b) => compare(a.channel, b.channel))
        .slice(0, limit);
    });
  }

  async messageSizes({ channel, after = "", ids }, limit) {
    return (await this.undeliveredMessages({ ids }))
      .filter((message) => message.id > after && (channel === undefined || (message.channel ?? "") === channel))
      .slice(0, limit)
      .map(({ id }) => ({ id, bytes: 1 }));
  }

  readonly families = {
    members: (family) => this.read(() => membersOf(family, this.tables.runs, this.tables.messages)),
    lineages: (ids) => this.read(() => new Map(ids.map((id) => [id, this.tables.runs.get(id)?.head.lineage ?? []]))),
  };

  undeliveredMessages({ to, ids, limit } = {}) {
    return this.read(() =>
      [...this.tables.messages.values()]
        .filter((message) => (to === undefined || message.to === to) && (!ids || ids.includes(message.id)))
        .sort((a, b) => compare(a.id, b.id))
        .slice(0, limit),
    );
  }

  executingAttempts() {
    return this.read(() =>
      scan(this.tables.runs, (item, head) => item.job?.server && { ...callerOf(item, head), server: item.job?.server }),
    );
  }

  wantedLocks() {
    const names = () => [...new Set(scan(this.tables.runs, (item) => lineOf(item)?.name))];
    return this.read(() => names().filter((name) => !this.tables.limits.get(name)?.wakeAt));
  }

  nextRateWakes(limit) {
    return this.read(() => rateWakesIn(this.tables.limits, limit));
  }

  /** Only so that the contract's tests can see what is stored. It takes no filter. */
  listRuns() {
    return this.read(() => Array.from(this.tables.runs.values(), ({ head }) => head));
  }

  readJournal(run) {
    return this.read(() => this.tables.runs.get(run)?.journal ?? []);
  }

  readLogs({ run, after }) {
    return this.read(() => this.tables.runs.get(run)?.logs.slice(after) ?? []);
  }

  nowMs() {
    return this.read(() => this.link.databaseMs());
  }

  heartbeat(server) {
    return this.read(() => {
      this.link.beat(server);
      return [...this.tables.servers.set(server.id, server).values()];
    });
  }

  leave(server) {
    return this.read(() => void this.tables.servers.delete(server));
  }

  readyQueues(queues) {
    return this.read(() => {
      const ready = scan(this.tables.runs, queueOf);
      return queues.filter((queue) => ready.includes(queue));
    });
  }

  readRun(id, copy) {
    return this.read(() => newsOf(this.tables.runs.get(id), copy));
  }

  async *readRunPages(id, _pageBytes, copy) {
    const news = await this.readRun(id, copy);
    if (news) yield news;
  }

  runStamps(ids) {
    const { runs } = this.tables;
    const stamp = ({ version, bytes }) => ({ version, bytes });
    return this.read(() => new Map(ids.filter((id) => runs.has(id)).map((id) => [id, stamp(runs.get(id))])));
  }

  runVersions(ids) {
    const { runs } = this.tables;
    return this.read(() => new Map(ids.filter((id) => runs.has(id)).map((id) => [id, runs.get(id).version])));
  }

  progressOfRuns(ids) {
    const { runs } = this.tables;
    const progressOf = ({ version, head, logCount }) => ({ version, status: head.status, logCount });
    return this.read(() => new Map(ids.filter((id) => runs.has(id)).map((id) => [id, progressOf(runs.get(id))])));
  }

  async close() {}
}
