import { Refusal } from "../../runtime/refusal.ts";
import { loadConductor } from "../dialects.ts";
import type { ServerImportOptions } from "../import-options.ts";
import { type CrontabImportOptions, importCrontab } from "./import-crontab.ts";

export async function importFrom(
  url: string | undefined,
  options: ServerImportOptions & CrontabImportOptions & { crontab?: string },
): Promise<number> {
  if (url !== undefined && options.crontab === undefined)
    return (await loadConductor("import")).importConductor(url, options);
  if (options.verify) throw new Refusal("invalid", "--verify takes a Conductor server's URL, and no --crontab.");
  if (url === undefined && options.crontab !== undefined) return importCrontab(options.crontab, options);
  throw new Refusal("invalid", "Name either a Conductor server's URL, or a file with --crontab.");
}
