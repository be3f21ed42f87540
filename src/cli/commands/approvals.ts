import type { ApprovalJson } from "../../service/runs/approvals.ts";
import { attemptName } from "../attempt-rows.ts";
import { Client, type ClientOptions } from "../client.ts";
import { age, listing } from "../format.ts";
import { printAnswer } from "../output.ts";
import { type FilterOptions, filterOf } from "../run-filter.ts";

export async function approvals(options: ClientOptions & FilterOptions): Promise<void> {
  const waiting = await new Client(options).get<ApprovalJson[]>("/v1/approvals", filterOf(options));
  const rows = waiting.map((each) => [
    each.run,
    each.flow,
    attemptName(each),
    age(each.since),
    each.expiresAt ?? "never",
    each.prompt,
  ]);
  const heading = ["RUN", "FLOW", "TASK", "WAITED", "EXPIRES", "ASKS"];
  printAnswer(options, waiting, () => listing(heading, rows, "No approval is waiting."));
}
