import type { FastifyInstance } from "fastify";
import { AggregatorRegistry, Counter, Gauge, Histogram, type PrometheusContentType, Registry } from "prom-client";
import type { Principal } from "../../access/principal.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import { NAMESPACE, namespaceMadeAt, namespaceNames } from "../../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { Contention } from "../../runtime/contention.ts";
import { attemptsJustEnded, type ChangedRun, runHasJustEnded } from "../../runtime/observer.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import { splitName } from "../../store/full-names.ts";
import { addTriggerMetrics } from "./trigger-metrics.ts";

const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60];
/** From a tenth of a second to a week. */
const RUN_BUCKETS = [0.1, 1, 5, 15, 60, 300, 900, 3600, 14_400, 86_400, 604_800];
/** A caller can name a new workflow with every start. Past this many that have run, the rest share the name "". */
const MAX_FLOW_LABELS = 1000;
/** A queue's name may come from data. Past this many of the deepest, the rest share the name "". */
const MAX_QUEUE_LABELS = 2000;

const END_STATUSES = ["succeeded", "failed", "canceled"];
/** Prometheus sends this with each scrape, as do the agents that scrape as it does. */
const SCRAPE_HEADER = "x-prometheus-scrape-timeout-seconds";
const COUNTER_LINE = /^(baton_\w+_total(?:\{.*\})?) \S+$/gm;

interface RunCounters {
  registry: Registry;
  /** Shows the counters of flows that have yet to run. */
  expect(flows: string[]): void;
  count(live: ChangedRun): void;
}

/** Series of `default` have no such label, so they go on as they were when a second namespace is made. */
function labelFor(namespace: string): { namespace?: string } {
  return namespace === DEFAULT_NAMESPACE ? {} : { namespace };
}

function runCounters(namespace: string): RunCounters {
  const [registry, own] = [new Registry(), labelFor(namespace)];
  const counter = (name: string, help: string, ...names: string[]): Counter =>
    new Counter({ name, help, labelNames: [...Object.keys(own), ...names], registers: [registry] });
  const started = counter("baton_runs_started_total", "Runs that this server stored first", "flow");
  const ended = counter("baton_runs_ended_total", "Runs that ended on this server", "flow", "status");
  const attempts = counter("baton_attempts_ended_total", "Attempts that ended on this server", "status");
  const tokens = counter("baton_llm_tokens_total", "Tokens that models have read and written", "flow", "direction");
  const durations = new Histogram({
    name: "baton_run_duration_seconds",
    help: "From the start of runs that ended on this server to their end",
    labelNames: [...Object.keys(own), "flow", "status"],
    buckets: RUN_BUCKETS,
    registers: [registry],
  });
  for (const status of END_STATUSES) attempts.inc({ ...own, status }, 0);
  const [labels, active] = [new Set<string>(), new Set<string>()];
  function show(flow: string): string {
    if (labels.has(flow)) return flow;
    labels.add(flow);
    started.inc({ ...own, flow }, 0);
    for (const status of END_STATUSES) ended.inc({ ...own, flow, status }, 0);
    return flow;
  }
  function labelOf(flow: string): string {
    if (active.size < MAX_FLOW_LABELS) active.add(flow);
    return show(active.has(flow) || labels.has(flow) ? flow : "");
  }

  return {
    registry,
    expect(flows) {
      for (const flow of flows) if (labels.size < MAX_FLOW_LABELS) show(flow);
    },
    count(live) {
      const { flow, status, createdAt, endedAt = createdAt } = live.run.head;
      if (!live.storedHead) started.inc({ ...own, flow: labelOf(flow) });
      if (runHasJustEnded(live)) {
        const outcome = { ...own, flow: labelOf(flow), status };
        ended.inc(outcome);
        durations.observe(outcome, Math.max(0, endedAt - createdAt) / 1000);
      }
      for (const { status } of attemptsJustEnded(live)) attempts.inc({ ...own, status });
      const [used, before] = [live.run.head.usage, live.storedHead?.usage];
      if (!used) return;
      for (const direction of ["input", "output"] as const) {
        const more = used[`${direction}Tokens`] - (before?.[`${direction}Tokens`] ?? 0);
        tokens.inc({ ...own, flow: labelOf(flow), direction }, more);
      }
    },
  };
}

/** A namespace's counters go when it does, so a later one of its name begins at zero. */
function countersByNamespace(catalog: Catalog): (namespace: string) => RunCounters {
  const kept = new Map<string, RunCounters & { createdAt?: number }>();
  const createdAt = (name: string): number | undefined => namespaceMadeAt(catalog.in(name));
  const prune = catalog.cached([NAMESPACE], () => {
    for (const [name, counters] of kept) if (counters.createdAt !== createdAt(name)) kept.delete(name);
  });
  return (name) => {
    prune();
    const counters = kept.get(name) ?? { ...runCounters(name), createdAt: createdAt(name) };
    kept.set(name, counters);
    return counters;
  };
}

/** The library's own set samples the event loop all the time, which an idle server would pay for. */
function addProcessMetrics(registers: Registry[]): void {
  const memory: Gauge = new Gauge({
    name: "process_resident_memory_bytes",
    help: "Resident memory",
    registers,
    collect: () => memory.set(process.memoryUsage.rss()),
  });
  addTotal(registers, "process_cpu_seconds_total", "User and system CPU time", () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
}

function addContentionMetrics(registers: Registry[], contention: Contention): void {
  const add = (name: string, help: string, field: keyof Contention): void =>
    addTotal(registers, name, help, () => contention[field]);
  add("baton_cache_misses_total", "Runs that a transaction had to read from the store", "cacheMisses");
  add("baton_lost_claims_total", "Attempts that another server held or claimed first", "lostClaims");
  add("baton_repeated_transactions_total", "Transactions on runs that were tried again", "repeatedTransactions");
}

/** For what is counted elsewhere. */
function addTotal(registers: Registry[], name: string, help: string, read: () => number): void {
  const counter: Counter = new Counter({
    name,
    help,
    registers,
    collect() {
      counter.reset();
      counter.inc(read());
    },
  });
}

/**
 * Read at each scrape, in a registry of its own, so that scrapes which overlap do not clear each other's. They are of one
 * namespace, if that is given.
 */
async function storeMetrics(needs: Needs, only: string | undefined): Promise<Registry> {
  const { server, clock, catalog } = needs;
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const store = only === undefined ? server.store : server.store.in(only);
  const reads = Promise.all([store.lines.queues(), store.publicationBacklogs(), catalog.refresh()]);
  const [queues, backlogs = []] = await reads.catch((error: unknown) => {
    if (error instanceof StoreUnavailable) return [];
    throw error;
  });
  gauge("baton_store_up", "Whether the database answered this scrape").set(queues ? 1 : 0);
  const untold = gauge("baton_listener_backlog", "Changes that a listener has yet to take", "namespace", "listener");
  for (const { namespace, receiver, depth } of backlogs)
    untold.set({ ...labelFor(namespace), listener: receiver }, Number(depth));
  if (queues) await addTriggerMetrics(needs, only, registry);
  const depths = gauge("baton_queue_depth", "Attempts that a worker could claim now", "namespace", "queue");
  const ages = gauge("baton_queue_age_seconds", "How long the oldest of those has waited", "namespace", "queue");
  const all = Array.from(queues ?? [], ([name, backlog]) => {
    const [namespace, queue] = only === undefined ? splitName(name) : [only, name];
    return { namespace, queue, ...backlog };
  });
  all.sort((a, b) => b.depth - a.depth);
  for (const [namespace, deepestFirst] of groupBy(all, (each) => each.namespace)) {
    const rest = deepestFirst.splice(MAX_QUEUE_LABELS);
    if (rest.length > 0)
      deepestFirst.push(
        rest.reduce((a, b) => ({
          namespace,
          queue: "",
          depth: a.depth + b.depth,
          oldestAt: Math.min(a.oldestAt, b.oldestAt),
        })),
      );
    for (const { queue, depth, oldestAt } of deepestFirst) {
      depths.set({ ...labelFor(namespace), queue }, depth);
      ages.set({ ...labelFor(namespace), queue }, Math.max(0, clock.now() - oldestAt) / 1000);
    }
  }
  return registry;
}

/**
 * `increase()` needs a sample to count from. A counter may have risen before a scraper first sees it, as when a flow is saved
 * and fails between two scrapes. So its first scrape gives a zero. That is once for all scrapers: they cannot be told apart
 * behind a proxy, and a zero after a count would pass for a restart, and have all of it counted again.
 */
function zeroFirst(): (text: string) => string {
  const shown = new Set<string>();
  return (text) =>
    text.replace(COUNTER_LINE, (line, series: string) => {
      if (shown.has(series)) return line;
      shown.add(series);
      return `${series} 0`;
    });
}

/**
 * Serves Prometheus. Its labels name flows and queues, so it needs a key that may read them all in its namespace. Gives a
 * registry for series whose labels may come from any namespace.
 */
export function serveMetrics(app: FastifyInstance, needs: Needs): Registry {
  const [ofServer, mixed] = [new Registry(), new Registry()];
  addProcessMetrics([ofServer]);
  addContentionMetrics([ofServer], needs.server.runs.contention);
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name, help, buckets: BUCKETS, registers: [ofServer] });
  const commits = histogram("baton_commit_seconds", "Transactions that changed runs, from their start until on disk");
  const lags = histogram("baton_timer_lag_seconds", "From when a timer was due until its effect was on disk");
  const [countersOf, forScraper] = [countersByNamespace(needs.catalog), zeroFirst()];
  needs.server.runs.observers.push({
    committed(changed, elapsedMs) {
      commits.observe(elapsedMs / 1000);
      for (const live of changed) countersOf(live.run.head.namespace).count(live);
    },
    timerFired: (lagMs) => lags.observe(lagMs / 1000),
  });

  async function scrape({ namespace, namespaces }: Principal): Promise<string> {
    const isDefault = namespace === DEFAULT_NAMESPACE;
    const stored = await storeMetrics(needs, isDefault && namespaces === "all" ? undefined : namespace);
    const existing = namespaceNames(needs.catalog);
    const shown = isDefault && namespaces === "all" ? existing : [namespace];
    const counted = shown.map((name) => {
      const [counters, dialects] = [countersOf(name), needs.in(name).definitions.allDialects()];
      counters.expect(dialects.flatMap(({ repository }) => repository?.names() ?? []));
      return counters.registry.getMetricsAsJSON();
    });
    const registries = [AggregatorRegistry.aggregate<PrometheusContentType>(await Promise.all(counted)), stored];
    if (isDefault) registries.push(ofServer);
    if (isDefault && shown.length === existing.length) registries.push(mixed);
    return Registry.merge(registries).metrics();
  }

  // The second is where Conductor has them.
  for (const path of ["/metrics", "/actuator/prometheus"])
    app.get(
      path,
      { config: { access: { needs: ["read"], ignoresFlows: true } } },
      async ({ principal, headers }, reply) => {
        if (principal.queues)
          throw new Refusal("forbidden", `This concerns all queues, and ${principal.name} is limited to some.`);
        const text = await scrape(principal);
        return reply.type(ofServer.contentType).send(headers[SCRAPE_HEADER] ? forScraper(text) : text);
      },
    );
  return mixed;
}
