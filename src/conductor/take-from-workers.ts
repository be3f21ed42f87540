import pLimit from "p-limit";
import { namespaceNames } from "../catalog/namespaces.ts";
import type { Decide } from "../runtime/change.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import type { ConductorDialect } from "./dialect.ts";
import type { Command } from "./graph/control.ts";
import { hasAnyProvider, LLM_TYPES, type LlmType } from "./llm/provider.ts";
import { isModule, type Module } from "./modules.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { hasType } from "./rows/open-rows.ts";
import { Rows } from "./rows/rows.ts";
import { all, among } from "./search/fields.ts";
import { EXECUTOR_NAMES } from "./tasks/executed.ts";

const REST_MS = 60_000;

/**
 * Runs what was queued before its module was named or its provider set up, or by a server that did not know of that,
 * since no worker may be left.
 */
export function takeFromWorkers(server: Needs): void {
  // One at a time, so that secrets which are set together do not each load every waiting run at once.
  const inTurn = pLimit(1);
  server.runs.retention.repeat(REST_MS, async () => {
    for (const needs of namespaceNames(server.catalog).map(server.in)) await inTurn(takeAll, needs);
    return undefined;
  });
  server.secrets.watchers.add((namespace) => {
    const needs = server.in(namespace);
    inTurn(takeAll, needs).catch((error: Error) => {
      if (!needs.runs.isClosing) dialectOf(needs).warn(`Waiting tasks could not be taken up yet: ${error.message}`);
    });
  });
}

function dialectOf({ definitions }: Needs): ConductorDialect {
  return definitions.dialect(CONDUCTOR) as ConductorDialect;
}

async function takeAll(needs: Needs): Promise<void> {
  const { modules } = dialectOf(needs.in()).surroundings;
  const types = [...[...modules].filter(isModule), ...(hasAnyProvider(needs.secrets) ? LLM_TYPES : [])];
  if (types.length === 0) return;
  const sizes = await needs.store.search.queueSizes(all(), types);
  for (const type of types) if (sizes.get(type)) await take(needs, type);
}

async function take(needs: Needs, type: Module | LlmType): Promise<void> {
  const [{ store, runs }, { hasProvider }] = [needs, dialectOf(needs).surroundings];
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
      return isFree && (isModule(type) || hasProvider(row.input)) ? { event: { type: "control", command } } : undefined;
    };
    await runs.send(run, decide).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
    });
  }
}
