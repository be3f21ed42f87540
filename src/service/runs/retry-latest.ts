import type { Principal } from "../../access/principal.ts";
import type { RetryRisk } from "../../catalog/dialect.ts";
import { hasEnded } from "../../engine/run.ts";
import type { Decide } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Needs } from "../needs.ts";
import { changeRun, viewRun } from "./find.ts";
import { migratorsFor } from "./migrate.ts";

/**
 * A retry goes on inside the called runs that failed, so the fix may be in their flows. None is migrated unless all can
 * be. Each has its own transaction, which is safe because they stay as they ended until the retry reaches them.
 */
export async function migrateCalledRuns(
  parts: Needs,
  caller: Principal,
  calls: RetryRisk["calls"],
  { dryRun, undo }: { dryRun?: boolean; undo?: boolean },
): Promise<void> {
  const [ahead, moves] = [[...calls], new Map<string, Decide>()];
  const isStopped = ({ run: { head } }: RunSnapshot): boolean => hasEnded(head.status) && head.status !== "succeeded";
  for (const { run: id, version, isInline } of ahead) {
    const has = await parts.runs.readRun(id, (live) => (isStopped(live) ? live.run.head.flowVersion : undefined));
    if (has === undefined) continue;
    const stays = isInline || (version !== undefined && version < has);
    try {
      const migrator = stays ? undefined : await migratorsFor(parts, { to: version })(id);
      await viewRun(parts, caller, id, (live) => {
        const migrated = migrator?.(live, undo);
        const after = migrated?.after() ?? live;
        if (migrated?.change) moves.set(id, (held) => (isStopped(held) ? migrator?.(held, undo).change : undefined));
        ahead.push(...(parts.definitions.dialect(after.run.head.dialect).retryRisk?.(after, { undo }).calls ?? []));
      });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // A flow that has been deleted has no later version.
      if (error.code !== "missing")
        throw new Refusal(error.code, `${error.message} That is in a run that it has called.`);
    }
  }
  for (const [id, decide] of dryRun ? [] : moves) await changeRun(parts, caller, id, decide, () => {});
}
