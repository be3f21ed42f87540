import type { MigratedPage } from "../../service/runs/migrate.ts";
import { Client } from "../client.ts";
import { EXIT } from "../exit.ts";
import { printAnswer } from "../output.ts";
import { filterOf } from "../run-filter.ts";
import { describeOutcomes } from "../run-outcomes.ts";
import { demandRunOrFilter, forMatchingRuns } from "../run-pages.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function migrate(id: string | undefined, options: OptionsOf<"migrate">): Promise<number> {
  const [{ to, map, dryRun }, filter] = [options, filterOf(options)];
  demandRunOrFilter(id, filter);
  const client = new Client(options);
  if (id === undefined)
    return forMatchingRuns(
      ["Migrate", "Migrating", "Migrated"],
      (page) => client.ask("POST /v1/runs/migrate", { ...filter, to, map, ...page }),
      options,
      (runs) => describeOutcomes(runs, describeMove),
    );
  const answer = await client.ask("POST /v1/runs/:id/migrate", { id, to, map, dryRun });
  printAnswer(options, answer, () =>
    "moves" in answer ? describeMove(answer) : `The run ${answer.id} has version ${answer.version}.`,
  );
  return EXIT.succeeded;
}

function describeMove({ from, to, moves }: Omit<MigratedPage["runs"][number], "id" | "refused">): string {
  return moves ? `Would move from version ${from} to version ${to}.` : `Has version ${to} already.`;
}
