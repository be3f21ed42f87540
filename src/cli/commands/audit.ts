import type { AuditJson } from "../../service/audit/audit.ts";
import type { Total } from "../../service/shapes.ts";
import { Client, type ClientOptions } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import { filterOf } from "../run-filter.ts";

interface AuditOptions extends ClientOptions {
  by?: string;
  action?: string;
  target?: string;
  run?: string;
  since?: string;
  count: number;
}

export async function audit(options: AuditOptions): Promise<void> {
  const { by, action, target, run, count } = options;
  const filter = { by, action, target, run, since: filterOf(options).since };
  const client = new Client(options);
  const { items, hasMore } = await client.list<AuditJson>("/v1/audit", filter, count);
  const rows = items.map((each) => [each.at, each.by, each.action, each.target, each.run ?? "", each.detail ?? ""]);
  printAnswer(options, items, () => listing(["AT", "BY", "ACTION", "TARGET", "RUN", "DETAIL"], rows, "No entries."));
  if (hasMore) {
    const { total } = await client.get<Total>("/v1/audit/count", filter);
    printNote(`These are the newest ${count} of ${total}. Raise --count to see older ones.`);
  }
}
