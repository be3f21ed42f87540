import type { AuditJson } from "../../server/routes/audit.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { print, printJson, printNote } from "../output.ts";
import { filterOf } from "../run-filter.ts";

interface AuditOptions extends ClientOptions {
  by?: string;
  action?: string;
  target?: string;
  run?: string;
  since?: string;
  count: number;
}

export async function audit(options: AuditOptions): Promise<number> {
  const { by, action, target, run, count } = options;
  const filter = { by, action, target, run, since: filterOf(options).since };
  const { items, hasMore } = await new Client(options).list<AuditJson>("/v1/audit", filter, count);
  const rows = items.map(({ at, by, action, target, run, detail }) => [
    at,
    by,
    action,
    target,
    run ?? "",
    detail ?? "",
  ]);
  if (options.json) printJson(items);
  else print(rows.length === 0 ? "No entries." : table([["AT", "BY", "ACTION", "TARGET", "RUN", "DETAIL"], ...rows]));
  if (hasMore) printNote(`There are more than ${count}. Raise --count to see older ones.`);
  return EXIT.succeeded;
}
