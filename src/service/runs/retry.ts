import * as z from "zod";
import type { Principal } from "../../access/principal.ts";
import type { Retry, RetryRisk } from "../../catalog/dialect.ts";
import type { RunEvent } from "../../engine/events.ts";
import { parseAttemptId } from "../../engine/ids.ts";
import { hasEnded } from "../../engine/run.ts";
import { hasUndosLeft } from "../../engine/undo-state.ts";
import type { Change } from "../../runtime/change.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { cannotRetryBeside } from "../../runtime/run-keys.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Intervention } from "../../store/run-records.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { SEEN_TIME } from "../shapes.ts";
import { DRY_RUN, dryRun, RUN_OR_PLAN } from "./dry-run.ts";
import { conditionOf } from "./filter.ts";
import { ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { CHANGED_PAGE, changeMatching, changeOrCheck, RUN_PAGE } from "./matching.ts";
import { type Migrator, migratorsFor, TASK_MAP } from "./migrate.ts";
import { migrateCalledRuns } from "./retry-latest.ts";
import { loadSequel } from "./retry-sequel.ts";
import { changeAndShowRun } from "./show-change.ts";
import { undoPlan } from "./undo-plan.ts";

const RETRY = z.strictObject({
  from: z.string().optional(),
  failedItems: z.boolean().optional(),
  item: z.int().min(0).optional().describe("The one failed item to run"),
  keep: z.boolean().optional().describe("Says that what ran because of the failure undid nothing"),
  undo: z.boolean().optional().describe("Only tries again the undos that failed, or that a forced cancel skipped"),
  latest: z
    .boolean()
    .optional()
    .describe("First migrates it, and the called runs that it goes on in, to the latest version"),
  map: TASK_MAP,
  dryRun: DRY_RUN,
});
const RETRY_ONE = RETRY.extend({
  ...ONE_RUN.shape,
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
const RETRY_MANY = RUN_PAGE.extend({
  ...RETRY.shape,
  status: z.enum(["failed", "canceled", "succeeded"]).default("failed"),
});

type Undone = RetryRisk["undone"];
/** `before` is the run as the retry's own `event` finds it, after any migration among the `changes`. */
type Decided = { changes: Change[]; event: RunEvent; before: RunSnapshot };

export const retryRun = runOperation(
  { needs: "operate", summary: "Sets an ended run going again", request: RETRY_ONE, answer: RUN_OR_PLAN },
  async (parts, caller, request) => {
    const { id } = request;
    const retry = { ...request, attempt: request.attempt === undefined ? undefined : numberOf(request.attempt, id) };
    const decide = await prepareRetry(parts, caller, id, retry);
    if (request.dryRun) {
      const sequelOf = await loadSequel(
        parts,
        await readExistingRun(parts, id, (live) => decide(live).before.run.head),
      );
      const plan = await readExistingRun(parts, id, (live) => {
        const { before, event } = decide(live);
        return dryRun(before, event, sequelOf);
      });
      return request.undo ? { ...plan, undoes: await undoPlan(parts, id) } : plan;
    }
    return changeAndShowRun(parts, caller, id, (live) => decide(live).changes);
  },
);

export const retryRuns = operation(
  {
    needs: "operate",
    summary: "Retries a page of the runs that match, newest first",
    request: RETRY_MANY,
    answer: CHANGED_PAGE,
  },
  (parts, caller, request) =>
    changeMatching(parts, conditionOf(request, caller), request, async (id) => {
      const decide = await prepareRetry(parts, caller, id, request);
      await changeOrCheck(parts, caller, id, (live) => decide(live).changes, request);
    }),
);

function numberOf(attempt: string, run: string): number {
  const parsed = parseAttemptId(attempt);
  if (parsed?.run === run) return parsed.attempt;
  throw new Refusal("invalid", `${JSON.stringify(attempt)} is not the id of one of this run's attempts.`);
}

function interventionOf({ from, failedItems, item, attempt, keep, undo }: Retry): Intervention {
  const what = item === undefined ? (failedItems ? "the failed items" : from && `from ${from}`) : `item ${item}`;
  const notes = [what, undo && "the undos", keep && "nothing was undone"].filter(Boolean);
  return { action: "retried", attempt, note: notes.join(", ") || undefined };
}

/** Looks into the runs that a retry would go on inside, and gives what decides the retry once the run itself is held. */
async function prepareRetry(
  parts: Needs,
  caller: Principal,
  id: string,
  retry: Retry & Pick<z.output<typeof RETRY_ONE>, "endedAt" | "latest" | "map" | "dryRun">,
): Promise<(live: RunSnapshot) => Decided> {
  if (retry.map && !retry.latest)
    throw new Refusal("invalid", "A map of names is for a retry with the latest version.");
  await parts.runs.forcedCancelsDone(id);
  await demandKeyFree(parts, id);
  const isChecked = retry.from === undefined && !retry.keep && !retry.undo;
  const migrator = retry.latest ? await migratorsFor(parts, retry)(id) : undefined;
  const migrated: Migrator = (live) =>
    migrator && hasEnded(live.run.head.status)
      ? migrator(live, retry.from !== undefined || retry.undo)
      : { after: () => live };
  const looksInside = retry.from === undefined && (isChecked || retry.latest);
  const risk = looksInside
    ? await parts.runs.readRun(id, (live) => riskOf(parts, migrated(live).after(), retry))
    : undefined;
  const undoneInCall = risk && isChecked ? await findUndone(parts, risk.calls) : undefined;
  const decide = (stored: RunSnapshot): Decided => {
    const { change, after } = migrated(stored);
    const live = after();
    const { status, dialect, endedAt } = live.run.head;
    demandUnchanged(retry.endedAt, endedAt, "The run has been retried meanwhile.");
    if (!hasEnded(status))
      throw new Refusal("conflict", `The run is ${status}. Only one that has ended can be retried.`);
    if (retry.attempt !== undefined && !live.run.attempt(retry.attempt))
      throw new Refusal("conflict", "The run has no such attempt.");
    demandUndosFirst(live, retry);
    const command = parts.definitions.dialect(dialect).retry?.(live, retry);
    if (!command) throw new Refusal("conflict", "A run of this kind cannot be retried.");
    const undone = isChecked && (riskOf(parts, live, retry).undone ?? undoneInCall);
    const event = { type: "control", command } as const;
    const changes = [change ?? [], { event, intervention: interventionOf(retry) }].flat();
    if (!undone) return { changes, event, before: live };
    const advice = `Retry with --from ${undone.from} to do that work again, or with --keep if nothing was undone.`;
    throw new Refusal("conflict", `${undone.reason} ${advice}`);
  };
  if (retry.latest && risk?.calls.length) {
    await readExistingRun(parts, id, decide);
    await migrateCalledRuns(parts, caller, risk.calls, retry);
  }
  return decide;
}

function demandUndosFirst({ run }: RunSnapshot, { undo, from, failedItems, item, attempt, keep }: Retry): void {
  if (undo && ((from ?? item ?? attempt) !== undefined || failedItems || keep))
    throw new Refusal("invalid", "A retry of the undos runs nothing else, so name no task or items with it.");
  if (Boolean(undo) === hasUndosLeft(run)) return;
  if (undo) throw new Refusal("conflict", "The run has no undo that failed or was skipped.");
  throw new Refusal("conflict", "The run has undos that failed or were skipped. Retry it with --undo first.");
}

/** So that a dry run is refused too. The batch that retries the run has the last word. */
async function demandKeyFree({ runs, store }: Needs, id: string): Promise<void> {
  const head = await runs.readRun(id, ({ run }) => run.head);
  const other = head?.key === undefined ? undefined : await store.keyedRun(head.flow, head.key);
  if (other && other.id !== id && !hasEnded(other.status)) throw cannotRetryBeside(other.id);
}

function riskOf({ definitions }: Needs, live: RunSnapshot, retry: Retry): RetryRisk {
  const { status, dialect } = live.run.head;
  return (hasEnded(status) && definitions.dialect(dialect).retryRisk?.(live, retry)) || { calls: [] };
}

async function findUndone(parts: Needs, calls: RetryRisk["calls"]): Promise<Undone> {
  for (const { run, from } of calls) {
    const risk = await parts.runs.readRun(run, (live) =>
      live.run.head.status === "succeeded" ? undefined : riskOf(parts, live, {}),
    );
    if (risk?.undone) return { reason: `${risk.undone.reason} That was in the called run ${run}.`, from };
    const deeper = risk && (await findUndone(parts, risk.calls));
    if (deeper) return { ...deeper, from };
  }
  return undefined;
}
