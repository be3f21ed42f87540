import { groupBy } from "../expressions/group-by.ts";
import type { ChangedPage } from "../service/runs/matching.ts";
import { table } from "./format.ts";

/** For a dry run: a line for each thing that would happen, with how many runs it would happen to and one of them. */
export function describeOutcomes<Run extends ChangedPage["runs"][number]>(
  runs: Run[],
  describe: (run: Run) => string,
): string {
  const groups = [...groupBy(runs, (run) => (run.refused ? `Would be refused. ${run.refused}` : describe(run)))];
  groups.sort(([, a], [, b]) => b.length - a.length);
  return table([
    ["RUNS", "SUCH AS", "OUTCOME"],
    ...groups.map(([text, all]) => [String(all.length), all[0]?.id ?? "", text]),
  ]);
}
