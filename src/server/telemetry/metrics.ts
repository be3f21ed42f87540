import type { FastifyInstance } from "fastify";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { attemptsJustEnded, type Observer, runHasJustEnded } from "../../runtime/observer.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { StoreUnavailable } from "../../store/store.ts";

const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60];
/** A caller can name a new workflow with every start. Those past this many are counted under the name "". */
const MAX_FLOW_LABELS = 1000;

function observe(registers: Registry[]): Observer {
  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const histogram = (name: string, help: string): Histogram =>
    new Histogram({ name, help, buckets: BUCKETS, registers });
  const started = counter("baton_runs_started_total", "Runs that this server stored first", "flow");
  const ended = counter("baton_runs_ended_total", "Runs that ended on this server", "flow", "status");
  const attempts = counter("baton_attempts_ended_total", "Attempts that ended on this server", "status");
  const commits = histogram("baton_commit_seconds", "Transactions that changed runs, from their start until on disk");
  const lags = histogram("baton_timer_lag_seconds", "From when a timer was due until its effect was on disk");
  const flows = new Set<string>();
  function labelOf(flow: string): string {
    if (flows.size < MAX_FLOW_LABELS) flows.add(flow);
    return flows.has(flow) ? flow : "";
  }

  return {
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
async function storeMetrics({ store, clock }: Runtime): Promise<Registry> {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const queues = await store.lines.queues().catch((error: unknown) => {
    if (error instanceof StoreUnavailable) return undefined;
    throw error;
  });
  gauge("baton_store_up", "Whether the database answered this scrape").set(queues ? 1 : 0);
  const depths = gauge("baton_queue_depth", "Attempts that a worker could claim now", "queue");
  const ages = gauge("baton_queue_age_seconds", "How long the oldest of those has waited", "queue");
  for (const [queue, { depth, oldestAt }] of queues ?? []) {
    depths.set({ queue }, depth);
    ages.set({ queue }, Math.max(0, clock.now() - oldestAt) / 1000);
  }
  return registry;
}

/** Serves Prometheus. Its labels name flows and queues, so it needs a key that may read them all. Gives its registry. */
export function serveMetrics(app: FastifyInstance, runtime: Runtime): Registry {
  const own = new Registry();
  addProcessMetrics([own]);
  runtime.observers.push(observe([own]));
  app.get("/metrics", { config: { access: { needs: ["read"], ignoresFlows: true } } }, async ({ principal }, reply) => {
    if (principal.queues)
      throw new Refusal("forbidden", `This concerns all queues, and ${principal.name} is limited to some.`);
    return reply.type(own.contentType).send(await Registry.merge([own, await storeMetrics(runtime)]).metrics());
  });
  return own;
}
