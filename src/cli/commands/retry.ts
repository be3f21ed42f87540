import { Refusal } from "../../runtime/refusal.ts";
import { Client } from "../client.ts";
import { operate } from "../operate.ts";
import { filterOf } from "../run-filter.ts";
import { describeOutcomes } from "../run-outcomes.ts";
import { demandRunOrFilter, forMatchingRuns } from "../run-pages.ts";
import type { OptionsOf } from "../usage/table.ts";

export function retry(id: string | undefined, options: OptionsOf<"retry">): Promise<number> | Promise<void> {
  const how = {
    from: options.from,
    failedItems: options.failed,
    item: options.item,
    keep: options.keep,
    undo: options.undo,
    latest: options.latest,
    map: options.map,
  };
  const filter = filterOf(options);
  demandRunOrFilter(id, filter);
  if (id !== undefined)
    return operate(
      "POST /v1/runs/:id/retry",
      { id, ...how, attempt: options.attempt, dryRun: options.dryRun },
      options,
    );
  if (options.attempt !== undefined) throw new Refusal("invalid", "--attempt needs a run, and no filter.");
  const [client, request]: [Client, object] = [new Client(options), { ...filter, ...how }];
  return forMatchingRuns(
    ["Retry", "Retrying", "Retried"],
    (page) => client.ask("POST /v1/runs/retry", { ...request, ...page }),
    options,
    options.latest ? (runs) => describeOutcomes(runs, () => "Would be retried with the latest version.") : undefined,
  );
}
