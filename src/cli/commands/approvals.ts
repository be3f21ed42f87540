import type { ApprovalJson } from "../../service/runs/approvals.ts";
import { attemptName } from "../attempt-rows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { EXIT } from "../exit.ts";
import { age, table } from "../format.ts";
import { print, printJson } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

export async function approvals(options: ClientOptions & FilterOptions): Promise<number> {
  const waiting = await new Client(options).get<ApprovalJson[]>("/v1/approvals", filterOf(options));
  const rows = waiting.map((each) => [
    each.run,
    each.flow,
    attemptName(each),
    age(each.since),
    each.expiresAt ?? "never",
    each.prompt,
  ]);
  if (options.json) printJson(waiting);
  else if (rows.length === 0) print("No approval is waiting.");
  else print(table([["RUN", "FLOW", "TASK", "WAITED", "EXPIRES", "ASKS"], ...rows]));
  return EXIT.succeeded;
}
