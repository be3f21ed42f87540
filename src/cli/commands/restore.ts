import { restoreBackup } from "../../server/backups.ts";
import type { Restored } from "../../server/restore.ts";
import { isDatabaseUrl } from "../../store/connect.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

const RUNS_SHOWN = 10;

export async function restore(backup: string, options: OptionsOf<"restore">): Promise<void> {
  const restored = await restoreBackup(backup, options);
  printAnswer(options, restored, () => describe(backup, restored));
}

function describe(backup: string, { kept, unknown, revoked, erased, going: { total, runs } }: Restored): string {
  const more = total > RUNS_SHOWN ? [`and ${total - RUNS_SHOWN} more`] : [];
  return [
    isDatabaseUrl(backup) ? "The database is ready. Give it to every server as --db." : `Restored ${backup}.`,
    kept && `The replaced store is kept as ${kept}.`,
    unknown &&
      `${unknown}, so keys revoked since the backup do not stay revoked, and runs erased since are back. Check "baton keys".`,
    revoked.length > 0 && `These keys were revoked since, and stay revoked: ${revoked.join(", ")}.`,
    erased > 0 && `Runs that were erased since, and are erased again: ${erased}.`,
    total > 0 &&
      "These runs were going at the backup, and may have done more since. Cancel those that must not repeat it:",
    ...[...runs.slice(0, RUNS_SHOWN), ...more].map((line) => `  ${line}`),
    'The server starts on hold, so no attempt begins. To let them go on, run "baton release".',
  ]
    .filter(Boolean)
    .join("\n");
}
