import type { FastifyInstance } from "fastify";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { attemptsJustEnded, type Observer, runHasJustEnded } from "../../runtime/observer.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { StoreUnavailable } from "../../store/faults.ts";

const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60];
/** A caller can name a new workflow with every start. Past this many that have run, the rest share the name "". */
const MAX_FLOW_LABELS = 1000;
/** A queue's name may come from data. Past this many of the deepest, the rest share the name "". */
const MAX_QUEUE_LABELS = 2000;

const END_STATUSES = ["succeeded", "failed", "canceled"];
/** Prometheus sends this with each scrape, as do the agents that scrape as it does. */
const SCRAPE_HEADER = "x-prometheus-scrape-timeout-seconds";
const COUNTER_LINE = /^(baton_\w+_total(?:\{.*\})?) \S+$/gm;

/** `expect` shows the counters of flows that have yet to run. */
function observe(registers: Registry[]): Observer & { expect(flows: string[]): void } {
  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name, help, buckets: BUCKETS, registers });
  const started = counter("baton_runs_started_total", "Runs that this server stored first", "flow");
  const ended = counter("baton_runs_ended_total", "Runs that ended on this server", "flow", "status");
  const attempts = counter("baton_attempts_ended_total", "Attempts that ended on this server", "status");
  const commits = histogram("baton_commit_seconds", "Transactions that changed runs, from their start until on disk");
  const lags = histogram("baton_timer_lag_seconds", "From when a timer was due until its effect was on disk");
  for (const status of END_STATUSES) attempts.inc({ status }, 0);
  const [labels, active] = [new Set<string>(), new Set<string>()];
  function show(flow: string): string {
    if (labels.has(flow)) return flow;
    labels.add(flow);
    started.inc({ flow }, 0);
    for (const status of END_STATUSES) ended.inc({ flow, status }, 0);
    return flow;
  }
  function labelOf(flow: string): string {
    if (active.size < MAX_FLOW_LABELS) active.add(flow);
    return show(active.has(flow) || labels.has(flow) ? flow : "");
  }

  return {
    expect(flows) {
      for (const flow of flows) if (labels.size < MAX_FLOW_LABELS) show(flow);
    },
    committed(changed, elapsedMs) {
      commits.observe(elapsedMs / 1000);
      for (const live of changed) {
        const { flow, status } = live.run.head;
        if (!live.storedHead) started.inc({ flow: labelOf(flow) });
        if (runHasJustEnded(live)) ended.inc({ flow: labelOf(flow), status });
        for (const { status } of attemptsJustEnded(live)) attempts.inc({ status });
      }
    },
    timerFired: (lagMs) => lags.observe(lagMs / 1000),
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
  const cpu: Counter = new Counter({
    name: "process_cpu_seconds_total",
    help: "User and system CPU time",
    registers,
    collect() {
      const { user, system } = process.cpuUsage();
      cpu.reset();
      cpu.inc((user + system) / 1e6);
    },
  });
}

/** Read at each scrape, in a registry of its own, so that scrapes which overlap do not clear each other's. */
async function storeMetrics({ store, clock, catalog }: Needs): Promise<Registry> {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const [queues] = await Promise.all([store.lines.queues(), catalog.refresh()]).catch((error: unknown) => {
    if (error instanceof StoreUnavailable) return [];
    throw error;
  });
  gauge("baton_store_up", "Whether the database answered this scrape").set(queues ? 1 : 0);
  const depths = gauge("baton_queue_depth", "Attempts that a worker could claim now", "queue");
  const ages = gauge("baton_queue_age_seconds", "How long the oldest of those has waited", "queue");
  const deepestFirst = [...(queues ?? [])].sort(([, a], [, b]) => b.depth - a.depth);
  const rest = deepestFirst.splice(MAX_QUEUE_LABELS).map(([, backlog]) => backlog);
  if (rest.length > 0)
    deepestFirst.push([
      "",
      rest.reduce((a, b) => ({ depth: a.depth + b.depth, oldestAt: Math.min(a.oldestAt, b.oldestAt) })),
    ]);
  for (const [queue, { depth, oldestAt }] of deepestFirst) {
    depths.set({ queue }, depth);
    ages.set({ queue }, Math.max(0, clock.now() - oldestAt) / 1000);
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

/** Serves Prometheus. Its labels name flows and queues, so it needs a key that may read them all. Gives its registry. */
export function serveMetrics(app: FastifyInstance, needs: Needs): Registry {
  const own = new Registry();
  addProcessMetrics([own]);
  const [observer, forScraper] = [observe([own]), zeroFirst()];
  needs.runs.observers.push(observer);
  // The second is where Conductor has them.
  for (const path of ["/metrics", "/actuator/prometheus"])
    app.get(
      path,
      { config: { access: { needs: ["read"], ignoresFlows: true } } },
      async ({ principal, headers }, reply) => {
        if (principal.queues)
          throw new Refusal("forbidden", `This concerns all queues, and ${principal.name} is limited to some.`);
        const stored = await storeMetrics(needs);
        observer.expect(needs.definitions.allDialects().flatMap(({ repository }) => repository?.names() ?? []));
        const text = await Registry.merge([own, stored]).metrics();
        return reply.type(own.contentType).send(headers[SCRAPE_HEADER] ? forScraper(text) : text);
      },
    );
  return own;
}
