import type { RunSummary } from "../../service/runs/run-json.ts";
import type { Total } from "../../service/shapes.ts";
import { Client, type ClientOptions } from "../client.ts";
import { elapsed, listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

export async function runs(options: ClientOptions & FilterOptions & { count: number }): Promise<void> {
  const [{ count }, filter] = [options, filterOf(options)];
  const client = new Client(options);
  const { items: shown, hasMore } = await client.list<RunSummary>("/v1/runs", filter, count);
  const rows = shown.map((run) => [run.id, run.flow, run.status, run.startedAt, elapsed(run)]);
  printAnswer(options, shown, () => listing(["RUN", "FLOW", "STATUS", "STARTED", "TIME"], rows, "No runs."));
  if (hasMore) {
    const { total } = await client.get<Total>("/v1/runs/count", filter);
    printNote(`These are the newest ${count} of ${total}. Raise --count to see older ones.`);
  }
}
