import * as z from "zod";
import { may, type Principal } from "../../access/principal.ts";
import type { Target } from "../../catalog/dialect.ts";
import { withMasks } from "../../engine/masked.ts";
import { Matching } from "../../engine/migration/matching.ts";
import { planMigration } from "../../engine/migration/plan.ts";
import { type Migration, Misfit } from "../../engine/migration.ts";
import { tasksInside } from "../../engine/outline.ts";
import { GOING, type RunHead } from "../../engine/run.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { Unopened } from "../../runtime/sealing/masks.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { DRY_RUN } from "./dry-run.ts";
import { ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { CHANGED_PAGE, changeMatching, changeOrCheck, FILTERED_PAGE, matchingAmong } from "./matching.ts";
import { RUN } from "./run-json.ts";
import { changeAndShowRun } from "./show-change.ts";

const NAME = z.string().min(1).max(1000);
export const TASK_MAP = z
  .record(NAME, NAME)
  .refine((map) => Object.keys(map).length <= 1000, "Expected at most 1000 names")
  .optional()
  .describe("For each task that was renamed, its new name by its old one");
const MIGRATE = { to: z.int().min(1).optional().describe("The version. Default: the latest"), map: TASK_MAP };
const MOVE = z.object({
  from: z.int().describe("The version that the run had"),
  to: z.int(),
  moves: z.boolean().describe("False if the run has that version already"),
});
const PLANNED_MOVE = MOVE.extend({ run: z.string() });
const MIGRATED_PAGE = CHANGED_PAGE.extend({
  runs: z.array(CHANGED_PAGE.shape.runs.element.extend(MOVE.partial().shape)),
});
/** These share a commit, which other work waits for. */
const MIGRATED_AT_ONCE = 6;

type Move = z.output<typeof MOVE>;
export type MigratedPage = z.output<typeof MIGRATED_PAGE>;
/** `caller` is who chose `to`. */
type Wanted = { to?: number; map?: Record<string, string>; caller?: Principal };

/** `after` gives a copy of the run as the change would leave it. There is no change for a run that has the version. */
export type Migrator = (live: RunSnapshot, startsOver?: boolean) => { change?: Change; after(): RunSnapshot };

export const migrateRun = runOperation(
  {
    needs: "operate",
    summary: "Moves a going or failed run to another version",
    request: ONE_RUN.extend({ ...MIGRATE, dryRun: DRY_RUN }),
    answer: z.union([RUN, PLANNED_MOVE]),
  },
  async (parts, caller, { id, dryRun, ...wanted }) => {
    const decide = deciding(await migratorsFor(parts, { ...wanted, caller })(id));
    if (dryRun) return readExistingRun(parts, id, (live) => ({ run: id, ...decide(live).move }));
    return changeAndShowRun(parts, caller, id, (live) => decide(live).change);
  },
);

export const migrateRuns = operation(
  {
    needs: "operate",
    summary: "Migrates a page of the runs that match, newest first",
    request: FILTERED_PAGE.safeExtend(MIGRATE),
    answer: MIGRATED_PAGE,
  },
  async (parts, caller, request) => {
    const [migratorOf, moves] = [migratorsFor(parts, { ...request, caller }), new Map<string, Move>()];
    async function migrateOne(id: string): Promise<void> {
      const decide = deciding(await migratorOf(id));
      let move: Move | undefined;
      function note(live: RunSnapshot): Change | undefined {
        const decided = decide(live);
        move = decided.move;
        return decided.change;
      }
      await changeOrCheck(parts, caller, id, note, request);
      if (move) moves.set(id, move);
    }
    const matching = matchingAmong([...GOING, "failed"], request, caller);
    const { total, runs } = await changeMatching(parts, matching, request, migrateOne, MIGRATED_AT_ONCE);
    return { total, runs: runs.map((run) => ({ ...run, ...moves.get(run.id) })) };
  },
);

function deciding(migrator: Migrator): (live: RunSnapshot) => { change?: Change; move: Move } {
  return (live) => {
    const { status, flowVersion: from } = live.run.head;
    if (status === "succeeded" || status === "canceled") {
      const state = status === "canceled" ? "been canceled" : status;
      throw new Refusal("conflict", `The run has ${state}. Only one that is going or has failed can be migrated.`);
    }
    const { change } = migrator(live);
    return { change, move: { from, to: change?.move?.step.head?.flowVersion ?? from, moves: change !== undefined } };
  };
}

/** Gives what migrates a run once it is held. The runs of one request share the search for their version. */
export function migratorsFor(parts: Needs, { to, map = {}, caller }: Wanted): (id: string) => Promise<Migrator> {
  const targets = new Map<string, Promise<Target>>();
  return async (id) => {
    const { dialect, flow } = await readExistingRun(parts, id, ({ run }) => run.head);
    const key = `${dialect} ${flow}`;
    const found = targets.get(key) ?? parts.definitions.dialect(dialect).target?.(flow, to);
    if (!found) throw new Refusal("conflict", "A run of this kind cannot be migrated.");
    targets.set(key, found);
    const target = await found;
    const isEarlier =
      to !== undefined && to !== parts.definitions.dialect(dialect).repository?.versions(flow).at(-1)?.version;
    return (live, startsOver) => {
      if (caller && isEarlier && to !== live.run.head.flowVersion) demandNoApproval(caller, live);
      try {
        return migrated(parts, live, target, new Map(Object.entries(map)), startsOver);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        const reason = error.message.replace(/(?<!\.)$/, ".");
        throw new Refusal("conflict", `The run cannot move to version ${target.flowVersion}. ${reason}`);
      }
    };
  };
}

function migrated(
  parts: Needs,
  live: RunSnapshot,
  target: Target,
  map: Map<string, string>,
  startsOver?: boolean,
): ReturnType<Migrator> {
  const [{ run }, { definition, flowVersion, graph }] = [live, target];
  if (run.head.definition === definition && run.head.flowVersion === flowVersion) return { after: () => live };
  if (run.head.unopened) throw new Unopened();
  if (!live.graph.outline || !graph.outline) throw new Misfit("Its kind has no versions");
  const matching = new Matching(live.graph.outline(), graph.outline(), map);
  const { head, vars = [], lacked = [] } = target.carry?.(live, matching) ?? {};
  const plan = planMigration(live.turn(), live.graph, matching, { vars, lacked, startsOver });
  const namesLock = (live.graph.lock ?? graph.lock) !== undefined;
  const secrets = graph.secrets && parts.secrets.valuesOf(graph.secrets);
  const masks = secrets ? withMasks(run.head.masks, secrets) : run.head.masks;
  const migration: Migration = { ...plan, head: { ...head, definition, flowVersion, masks }, vars, namesLock };
  const event = { type: "migrate", migration } as const;
  const step = live.under(graph).preview(event);
  const intervention = { action: "migrated", note: noteOf(run.head, flowVersion, map) } as const;
  function after(): RunSnapshot {
    const copy = run.copy();
    copy.apply(step);
    return live.under(graph, copy);
  }
  return { change: { event, move: { graph, step }, intervention }, after };
}

/** An earlier version may lack an approval, go round it, or let others give it. */
function demandNoApproval(caller: Principal, { graph }: RunSnapshot): void {
  const outline = graph.outline?.();
  if (may(caller, "administer") || !outline || !tasksInside(outline).some(({ role }) => role === "approval")) return;
  throw new Refusal(
    "forbidden",
    "The run's flow has an approval, so only an admin can move it to a version that is not the latest.",
  );
}

function noteOf({ flowVersion: from }: RunHead, to: number, map: Map<string, string>): string {
  return [`from version ${from} to version ${to}`, ...Array.from(map, ([old, name]) => `${old}=${name}`)].join(", ");
}
