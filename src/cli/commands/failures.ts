import type { Failures } from "../../service/runs/why/failures.ts";
import { Client, type ClientOptions } from "../client.ts";
import { listing } from "../format.ts";
import { printAnswer, printNote } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

export async function failures(options: ClientOptions & FilterOptions & { count: number }): Promise<void> {
  const { count: limit } = options;
  const answer = await new Client(options).get<Failures>("/v1/failures", { ...filterOf(options), limit });
  const rows = answer.groups.map(({ count, flow, task, run, error }) => [String(count), flow, task ?? "", run, error]);
  printAnswer(options, answer, () => listing(["RUNS", "FLOW", "TASK", "NEWEST", "ERROR"], rows, "No failed runs."));
  if (answer.total > limit)
    printNote(`These are the newest ${limit} of ${answer.total}. Raise --count or give --until to see older ones.`);
}
