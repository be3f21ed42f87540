import { Refusal } from "../../runtime/refusal.ts";
import { loadConductor } from "../dialects.ts";
import type { OptionsOf } from "../usage/table.ts";
import { importCrontab } from "./import-crontab.ts";

export async function importFrom(url: string | undefined, options: OptionsOf<"import">): Promise<number> {
  if (url !== undefined && options.crontab === undefined)
    return (await loadConductor("import")).importConductor(url, options);
  if (options.verify) throw new Refusal("invalid", "--verify takes a Conductor server's URL, and no --crontab.");
  if (url === undefined && options.crontab !== undefined) return importCrontab(options.crontab, options);
  throw new Refusal("invalid", "Name either a Conductor server's URL, or a file with --crontab.");
}
