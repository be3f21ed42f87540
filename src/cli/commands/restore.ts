import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Refusal } from "../../runtime/refusal.ts";
import { createDataFolder, dataPaths } from "../../server/data-folder.ts";
import { type Restored, restoreDatabase, restoreFile } from "../../server/restore.ts";
import { isDatabaseUrl } from "../../store/connect.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

const RUNS_SHOWN = 10;

export async function restore(backup: string, options: OptionsOf<"restore">): Promise<void> {
  const restored = await restoreTo(backup, options).catch((error: Error) => {
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      error instanceof StoreUnavailable ? "unavailable" : "invalid",
      `Nothing was restored. ${error.message}`,
    );
  });
  printAnswer(options, restored, () => describe(backup, restored));
}

async function restoreTo(backup: string, { db, data }: OptionsOf<"restore">): Promise<Restored> {
  const store = db ?? dataPaths(data).db;
  if (isDatabaseUrl(backup))
    return restoreDatabase(backup, isDatabaseUrl(store) && store !== backup ? store : undefined);
  if (isDatabaseUrl(store))
    throw new Refusal("invalid", "Load the dump into a new database, and then run: baton restore NEW_URL --db OLD_URL");
  if (!existsSync(backup)) throw new Refusal("invalid", `There is no file ${backup}.`);
  if (db === undefined) createDataFolder(data);
  return restoreFile(resolve(backup), resolve(store));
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
