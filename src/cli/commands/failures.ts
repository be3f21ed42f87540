import type { Failures } from "../../service/runs/why/failures.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { table } from "../format.ts";
import { print, printJson, printNote } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

export async function failures(options: ClientOptions & FilterOptions & { count: number }): Promise<number> {
  const answer = await new Client(options).get<Failures>("/v1/failures", {
    ...filterOf(options),
    limit: options.count,
  });
  const rows = answer.groups.map(({ count, flow, task, run, error }) => [String(count), flow, task ?? "", run, error]);
  if (options.json) printJson(answer);
  else print(rows.length === 0 ? "No failed runs." : table([["RUNS", "FLOW", "TASK", "NEWEST", "ERROR"], ...rows]));
  if (answer.total > options.count)
    printNote(
      `These are the newest ${options.count} of ${answer.total}. Raise --count or give --until to see older ones.`,
    );
  return EXIT.succeeded;
}
