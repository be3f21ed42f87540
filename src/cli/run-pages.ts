import { countMatching, matchingPages, type SendPage } from "../client/matching.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { ChangedPage } from "../service/runs/matching.ts";
import { confirm } from "./confirm.ts";
import { EXIT } from "./exit.ts";
import { printAnswer, printNote } from "./output.ts";

type Options = { dryRun?: boolean; yes?: boolean; json?: boolean; rate: number };

export function hasFilter(filter: object): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}

export function demandRunOrFilter(id: string | undefined, filter: object): void {
  if (hasFilter(filter) === (id !== undefined))
    throw new Refusal("invalid", "Give either a run, or a filter such as --flow or --status.");
}

/** For a command whose dry run does no more than count. */
export function refuseDryRunOfOne({ dryRun }: Options): void {
  if (dryRun) throw new Refusal("invalid", "--dry-run counts the runs that match a filter, so it takes no run.");
}

/**
 * Counts the runs that match, asks, and changes them at the rate. A dry run only counts, unless `describeDryRun` is
 * there to say what would happen to each.
 */
export async function forMatchingRuns<Run extends ChangedPage["runs"][number]>(
  [verb, doing, done]: [string, string, string],
  send: SendPage<Run>,
  options: Options,
  describeDryRun?: (runs: Run[]) => string,
): Promise<number> {
  const { dryRun, rate } = options;
  const counted = await countMatching(send);
  const { total } = counted;
  const matches = total === 1 ? "1 run matches." : `${total} runs match.`;
  const runs: Run[] = [];
  if (dryRun || total === 0) {
    if (describeDryRun) for await (const page of matchingPages(send, counted, options)) runs.push(...page);
    printAnswer(options, { total, runs }, () => (runs.length > 0 ? `${matches}\n${describeDryRun?.(runs)}` : matches));
    return EXIT.succeeded;
  }
  if (options.yes) printNote(matches);
  else
    await confirm(
      `${matches} ${verb} at ${rate} a second?`,
      `${matches} ${doing} them asks first`,
      `Nothing was ${done.toLowerCase()}.`,
    );
  for await (const page of matchingPages(send, counted, options)) {
    runs.push(...page);
    for (const { id, refused } of page) if (refused) printNote(`${id}: ${refused}`);
  }
  const changed = runs.filter(({ refused }) => !refused).length;
  printAnswer(options, { total, runs }, () => `${done} ${changed} of ${total}.`);
  return changed < runs.length ? EXIT.failed : EXIT.succeeded;
}
