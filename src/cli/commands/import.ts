import { Refusal } from "../../runtime/refusal.ts";
import { type ConductorImportOptions, importConductor } from "./import-conductor.ts";
import { type CrontabImportOptions, importCrontab } from "./import-crontab.ts";

export function importFrom(
  url: string | undefined,
  options: ConductorImportOptions & CrontabImportOptions & { crontab?: string },
): Promise<number> {
  if (url !== undefined && options.crontab === undefined) return importConductor(url, options);
  if (options.verify) throw new Refusal("invalid", "--verify takes a Conductor server's URL, and no --crontab.");
  if (url === undefined && options.crontab !== undefined) return importCrontab(options.crontab, options);
  throw new Refusal("invalid", "Name either a Conductor server's URL, or a file with --crontab.");
}
