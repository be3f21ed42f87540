import type { RunSummary } from "../../server/run-json.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { elapsed, table } from "../format.ts";
import { print, printJson, printNote } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

const PAGE_SIZE = 200;

export async function runs(options: ClientOptions & FilterOptions & { count: number }): Promise<number> {
  const [{ count }, filter] = [options, filterOf(options)];
  const client = new Client(options);
  const found: RunSummary[] = [];
  // One more than was asked for shows whether any are left out.
  while (found.length <= count) {
    const limit = Math.min(PAGE_SIZE, count + 1 - found.length);
    const page = await client.get<RunSummary[]>("/v1/runs", { ...filter, limit, before: found.at(-1)?.id });
    found.push(...page);
    // A short page is not the last if its runs were large.
    if (page.length === 0) break;
  }
  const shown = found.slice(0, count);
  const rows = shown.map((run) => [run.id, run.flow, run.status, run.startedAt, elapsed(run)]);
  if (options.json) printJson(shown);
  else print(rows.length === 0 ? "No runs." : table([["RUN", "FLOW", "STATUS", "STARTED", "TIME"], ...rows]));
  if (found.length > count) printNote(`There are more than ${count}. Raise --count to see older ones.`);
  return EXIT.succeeded;
}
