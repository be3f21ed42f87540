import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../runtime/refusal.ts";
import type { Retried } from "../service/runs/retry.ts";
import { confirm } from "./confirm.ts";
import { EXIT } from "./exit.ts";
import { printAnswer, printNote } from "./output.ts";

type Page = { dryRun?: boolean; limit: number; before?: string };
type Options = { dryRun?: boolean; yes?: boolean; json?: boolean; rate: number };

export function demandRunOrFilter(id: string | undefined, filter: object): void {
  if (Object.values(filter).some((value) => value !== undefined) === (id !== undefined))
    throw new Refusal("invalid", "Give either a run, or a filter such as --flow or --status.");
}

/** Counts the runs that match, asks, and sends a page each second. It goes from the newest, so none is met twice. */
export async function forMatchingRuns(
  [verb, doing, done]: [string, string, string],
  send: (page: Page) => Promise<Retried>,
  options: Options,
): Promise<number> {
  const { total } = await send({ dryRun: true, limit: 1 });
  const matches = total === 1 ? "1 run matches." : `${total} runs match.`;
  const runs: Retried["runs"] = [];
  if (total > 0 && !options.dryRun) {
    if (options.yes) printNote(matches);
    else
      await confirm(
        `${matches} ${verb} at ${options.rate} a second?`,
        `${matches} ${doing} them asks first`,
        `Nothing was ${done.toLowerCase()}.`,
      );
    while (runs.length < total) {
      if (runs.length > 0) await sleep(1000);
      const page = await send({ limit: Math.min(options.rate, total - runs.length), before: runs.at(-1)?.id });
      if (page.runs.length === 0) break;
      runs.push(...page.runs);
      for (const { id, refused } of page.runs) if (refused) printNote(`${id}: ${refused}`);
    }
  }
  const changed = runs.filter(({ refused }) => !refused).length;
  printAnswer(options, { total, runs }, () => (runs.length > 0 ? `${done} ${changed} of ${total}.` : matches));
  return changed < runs.length ? EXIT.failed : EXIT.succeeded;
}
