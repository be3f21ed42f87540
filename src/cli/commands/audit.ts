import type { AuditJson } from "../../service/audit/audit.ts";
import type { Total } from "../../service/shapes.ts";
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
  const client = new Client(options);
  const { items, hasMore } = await client.list<AuditJson>("/v1/audit", filter, count);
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
  if (hasMore) {
    const { total } = await client.get<Total>("/v1/audit/count", filter);
    printNote(`These are the newest ${count} of ${total}. Raise --count to see older ones.`);
  }
  return EXIT.succeeded;
}
