import * as z from "zod";
import type { RunEvent } from "../../engine/events.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import type { Retry } from "../../runtime/dialect.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { dryRun, PLAN, type Plan, type SequelOf } from "../../service/runs/dry-run.ts";
import { conditionOf, RUN_FILTER } from "../../service/runs/filter.ts";
import { demandGoing, findRun, withExistingRun } from "../../service/runs/find.ts";
import { prepareRetry } from "../../service/runs/retry.ts";
import { loadSequel } from "../../service/runs/retry-sequel.ts";
import { type RunJson, runJson } from "../../service/runs/run-json.ts";
import { NOTE, RUN, SEEN_TIME } from "../../service/shapes.ts";
import type { Intervention } from "../../store/run-records.ts";
import type { Api, Asked } from "../api.ts";

const DRY_RUN = z.boolean().optional().describe("Only tells what would happen");
const CANCEL = z.strictObject({
  force: z.boolean().optional(),
  reason: NOTE.optional(),
  dryRun: DRY_RUN,
  resumedAt: SEEN_TIME.nullable().describe("Gives 409 unless the run's is still this"),
});
const RETRY = z.strictObject({
  from: z.string().optional(),
  failedItems: z.boolean().optional(),
  item: z.int().min(0).optional().describe("The one failed item to run"),
  keep: z.boolean().optional().describe("Says that what ran because of the failure undid nothing"),
  dryRun: DRY_RUN,
});
const RETRY_ONE = RETRY.extend({
  attempt: z
    .string()
    .optional()
    .describe("An attempt's id. A flow runs its item, and a Conductor workflow reruns from it"),
  endedAt: SEEN_TIME.describe("Gives 409 unless the run last ended at this time"),
}).refine(
  ({ attempt, from, item, failedItems }) =>
    attempt === undefined || (from ?? item ?? (failedItems || undefined)) === undefined,
  "An attempt says all that is to run, so name no task or items with it",
);
const RETRY_MANY = RUN_FILTER.extend({
  ...RETRY.shape,
  status: z.enum(["failed", "canceled", "succeeded"]).default("failed"),
  limit: z.int().min(1).max(1000).default(100),
});
const RETRIED = z.object({
  total: z.int().describe("How many runs match, on this page and those after it"),
  runs: z.array(z.object({ id: z.string(), refused: z.string().nullable() })),
});
const RUN_OR_PLAN = z.union([RUN, PLAN]);

export type Retried = z.output<typeof RETRIED>;

/** What an operator does to whole runs. */
export function runControlRoutes(api: Api, runtime: Runtime): void {
  async function send(
    asked: Asked,
    decide: (live: LiveRun) => RunEvent,
    intervention?: Intervention,
    isForced = false,
  ): Promise<RunJson> {
    const act = (live: LiveRun): RunJson => {
      live.send(decide(live), asked.by, intervention);
      return runJson(live);
    };
    return withExistingRun(runtime, await findRun(runtime, asked.request), act, isForced);
  }

  async function sendOrPlan(
    asked: Asked<unknown, { dryRun?: boolean; force?: boolean }>,
    intervention: Intervention,
    decide: (live: LiveRun) => RunEvent,
    sequelOf?: SequelOf,
  ): Promise<RunJson | Plan> {
    if (!asked.body.dryRun) return send(asked, decide, intervention, asked.body.force);
    return withExistingRun(runtime, await findRun(runtime, asked.request), (live) =>
      dryRun(live, decide(live), sequelOf),
    );
  }

  api.add(
    { at: "POST /v1/runs/:id/cancel", needs: "operate", summary: "Cancels a run", body: CANCEL, answer: RUN_OR_PLAN },
    (asked) =>
      sendOrPlan(
        asked,
        { action: asked.body.force ? "canceled by force" : "canceled", note: asked.body.reason },
        (live) => {
          if (live.run.head.status !== "canceled") demandGoing(live);
          demandUnchanged(
            asked.body.resumedAt,
            live.run.head.resumedAt ?? null,
            "The run has been retried or resumed meanwhile.",
          );
          return { type: "cancel", reason: asked.body.reason ?? `Canceled by ${asked.by}`, force: asked.body.force };
        },
      ),
  );

  for (const [type, summary] of [
    ["pause", "Holds a run's tokens where they are"],
    ["resume", "Lets a paused run go on"],
  ] as const) {
    api.add(
      { at: `POST /v1/runs/:id/${type}`, needs: "operate", summary, body: z.strictObject({}), answer: RUN },
      (asked) =>
        send(asked, (live) => {
          demandGoing(live);
          if (live.run.head.stopping) throw new Refusal("conflict", "The run is already ending.");
          return { type };
        }),
    );
  }

  api.add(
    {
      at: "POST /v1/runs/:id/retry",
      needs: "operate",
      summary: "Sets an ended run going again",
      body: RETRY_ONE,
      answer: RUN_OR_PLAN,
    },
    async (asked) => {
      const [id, { body }] = [await findRun(runtime, asked.request), asked];
      const retry = { ...body, attempt: body.attempt === undefined ? undefined : numberOf(body.attempt, id) };
      const decide = await prepareRetry(runtime, id, retry);
      const decideAsSeen = (live: LiveRun): RunEvent => {
        demandUnchanged(body.endedAt, live.run.head.endedAt, "The run has been retried meanwhile.");
        return decide(live);
      };
      return sendOrPlan(
        asked,
        retryIntervention(retry),
        decideAsSeen,
        body.dryRun ? await loadSequel(runtime, id) : undefined,
      );
    },
  );

  api.add(
    {
      at: "POST /v1/runs/retry",
      needs: "operate",
      summary: "Retries a page of the runs that match, newest first",
      body: RETRY_MANY,
      answer: RETRIED,
    },
    async ({ body, by, principal }) => {
      const { total, hits } = await runtime.store.search.runs(conditionOf(body, principal), { limit: body.limit });
      const runs = hits.map(async (id) => {
        try {
          const decide = await prepareRetry(runtime, id, body);
          await withExistingRun(runtime, id, (live) => {
            const event = decide(live);
            return body.dryRun || live.send(event, by, retryIntervention(body));
          });
          return { id, refused: null };
        } catch (error) {
          if (!(error instanceof Refusal)) throw error;
          return { id, refused: error.message };
        }
      });
      return { total, runs: await Promise.all(runs) };
    },
  );
}

function numberOf(attempt: string, run: string): number {
  const parsed = parseAttemptId(attempt);
  if (parsed?.run === run) return parsed.attempt;
  throw new Refusal("invalid", `${JSON.stringify(attempt)} is not the id of one of this run's attempts.`);
}

function retryIntervention({ from, failedItems, item, attempt, keep }: Retry): Intervention {
  const what = item === undefined ? (failedItems ? "the failed items" : from && `from ${from}`) : `item ${item}`;
  const notes = [what, keep && "nothing was undone"].filter(Boolean);
  return { action: "retried", attempt, note: notes.join(", ") || undefined };
}
