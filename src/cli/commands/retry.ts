import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../runtime/refusal.ts";
import type { Retried } from "../../service/runs/retry.ts";
import { Client } from "../client.ts";
import { confirm } from "../confirm.ts";
import { EXIT } from "../exit.ts";
import { operate } from "../operate.ts";
import { printAnswer, printNote } from "../output.ts";
import { filterOf } from "../run-filter.ts";
import type { OptionsOf } from "../usage/table.ts";

export function retry(id: string | undefined, options: OptionsOf<"retry">): Promise<number> | Promise<void> {
  const how = { from: options.from, failedItems: options.failed, item: options.item, keep: options.keep };
  const filter = filterOf(options);
  const isFiltered = Object.values(filter).some((value) => value !== undefined);
  if (isFiltered === (id !== undefined))
    throw new Refusal("invalid", "Give either a run, or a filter such as --flow or --status.");
  if (isFiltered && options.attempt !== undefined)
    throw new Refusal("invalid", "--attempt needs a run, and no filter.");
  return id === undefined
    ? retryMany({ ...filter, ...how }, options)
    : operate("POST /v1/runs/:id/retry", { id, ...how, attempt: options.attempt, dryRun: options.dryRun }, options);
}

/** Goes from the newest to the oldest, so that a run which fails again is not met twice. */
async function retryMany(request: object, options: OptionsOf<"retry">): Promise<number> {
  const client = new Client(options);
  const send = (page: object): Promise<Retried> => client.ask("POST /v1/runs/retry", { ...request, ...page });
  const { total } = await send({ dryRun: true, limit: 1 });
  const matches = total === 1 ? "1 run matches." : `${total} runs match.`;
  const runs: Retried["runs"] = [];
  if (total > 0 && !options.dryRun) {
    if (options.yes) printNote(matches);
    else await confirm(`${matches} Retry at ${options.rate} a second?`, `${matches} Retrying them asks first`);
    while (runs.length < total) {
      if (runs.length > 0) await sleep(1000);
      const page = await send({ limit: Math.min(options.rate, total - runs.length), before: runs.at(-1)?.id });
      if (page.runs.length === 0) break;
      runs.push(...page.runs);
      for (const { id, refused } of page.runs) if (refused) printNote(`${id}: ${refused}`);
    }
  }
  const retried = runs.filter(({ refused }) => !refused).length;
  printAnswer(options, { total, runs }, () => (runs.length > 0 ? `Retried ${retried} of ${total}.` : matches));
  return retried < runs.length ? EXIT.failed : EXIT.succeeded;
}
