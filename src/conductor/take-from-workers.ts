import { namespaceNames } from "../catalog/namespaces.ts";
import type { Decide } from "../runtime/change.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import type { Command } from "./graph/control.ts";
import type { Module } from "./modules.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { hasType } from "./rows/open-rows.ts";
import { Rows } from "./rows/rows.ts";
import { all, among } from "./search/fields.ts";
import { EXECUTOR_NAMES } from "./tasks/executed.ts";

const REST_MS = 60_000;

/** Runs what was queued before its module was named, or by a server that does not name it, since no worker may be left. */
export function takeFromWorkers(server: Needs, types: Module[]): void {
  server.runs.retention.repeat(REST_MS, async () => {
    for (const needs of namespaceNames(server.catalog).map(server.in)) {
      const sizes = await needs.store.search.queueSizes(all(), types);
      for (const type of types) if (sizes.get(type)) await take(needs, type);
    }
    return undefined;
  });
}

async function take({ store, runs }: Needs, type: Module): Promise<void> {
  const isScheduled = all(among("attempt.shownStatus", "SCHEDULED"), among("attempt.shownType", type));
  const isGoing = all({ is: "unset", field: "run.endedAt" }, among("run.dialect", CONDUCTOR));
  for (const { run, attempt } of (await store.search.attempts(all(isGoing, isScheduled))).hits) {
    if (runs.isClosing) return;
    const command: Command = { op: "runOnServer", attempt, executor: EXECUTOR_NAMES[type] };
    const decide: Decide = (live) => {
      const row = live.run.attempt(attempt);
      // A worker that has asked to be called back may have done part of the work.
      const isUntouched = (row?.status === "queued" || row?.status === "waiting") && row.claims === 0;
      const isFree = isUntouched && row.job?.queue === type && hasType(new Rows(live.graph, live.run), row, type);
      return isFree ? { event: { type: "control", command } } : undefined;
    };
    await runs.send(run, decide).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
    });
  }
}
