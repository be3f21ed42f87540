import type { Erased } from "../../service/runs/erase.ts";
import { Client } from "../client.ts";
import { confirm } from "../confirm.ts";
import { printAnswer, printNote } from "../output.ts";
import { filterOf } from "../run-filter.ts";
import { demandRunOrFilter, forMatchingRuns } from "../run-pages.ts";
import type { OptionsOf } from "../usage/table.ts";

export function erase(id: string | undefined, options: OptionsOf<"erase">): Promise<number> | Promise<void> {
  const filter = filterOf(options);
  demandRunOrFilter(id, filter);
  const client = new Client(options);
  if (id !== undefined) return eraseOne(client, id, options);
  return forMatchingRuns(
    ["Erase", "Erasing", "Erased"],
    async (page) => {
      const answer = await client.ask("POST /v1/runs/erase", { ...filter, ...page });
      if (!page.dryRun && !answer.done) printNote("The server goes on erasing some of these.");
      return answer;
    },
    options,
  );
}

async function eraseOne(client: Client, id: string, options: OptionsOf<"erase">): Promise<void> {
  const plan = await client.ask("POST /v1/runs/:id/erase", { id, dryRun: true });
  if (options.dryRun) return printAnswer(options, plan, () => `Would erase ${describe(plan)}.`);
  if (!options.yes)
    await confirm(`Erase ${describe(plan)}? This cannot be undone.`, "Erasing asks first", "Nothing was erased.");
  const erased = await client.ask("POST /v1/runs/:id/erase", { id: plan.run });
  printAnswer(options, erased, () => `${erased.done ? "Erased" : "The server goes on erasing"} ${describe(erased)}.`);
}

function describe({ run, flow, others }: Erased): string {
  const more = `, with ${others} ${others === 1 ? "run" : "runs"} that it called or that alerted of it`;
  return `the run ${run} of ${flow}${others > 0 ? more : ""}`;
}
