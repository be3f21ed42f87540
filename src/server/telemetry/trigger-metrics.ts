import { Gauge, type Registry } from "prom-client";
import type { Needs } from "../../service/needs.ts";
import { withMissed } from "../../service/triggers/triggers.ts";
import { ABSENT } from "../../store/triggers.ts";
import { outdatedAgents } from "../../triggers/agent-files.ts";
import { STORED_KINDS } from "../../triggers/table.ts";
import type { Trigger } from "../../triggers/trigger.ts";

/** For each trigger that watches something or receives requests, in one namespace if that is given. */
export async function addTriggerMetrics(
  { server, catalog }: Needs,
  only: string | undefined,
  registry: Registry,
): Promise<void> {
  const gauge = (name: string, help: string): Gauge =>
    new Gauge({ name, help, labelNames: ["namespace", "flow", "trigger"], registers: [registry] });
  const problems = gauge(
    "baton_trigger_problem",
    "1 while a trigger cannot watch, as when its broker is down or refuses",
  );
  const missed = gauge("baton_trigger_missed_events", "Events that reached no run, and can be fired again");
  const { triggers } = only === undefined ? server.store : server.store.in(only);
  const kinds = [...STORED_KINDS].flatMap(([name, kind]) => (kind.source || kind.receive ? name : []));
  const absent = await withMissed(server, await triggers.list<Trigger>({ kind: ABSENT }));
  for (const row of [...(await triggers.list<Trigger>({ kinds })), ...absent]) {
    const labels = { ...(row.namespace && { namespace: row.namespace }), flow: row.owner, trigger: row.name };
    const problem = server.scheduler.sources.problemOf(row) ?? (await outdatedAgents({ ...server, catalog }, row));
    problems.set(labels, problem === undefined ? 0 : 1);
    missed.set(labels, row.hasMissedEvents ? await triggers.events.countMissed(row.id) : 0);
  }
}
