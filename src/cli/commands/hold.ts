import type { HoldsJson } from "../../service/holds/operations.ts";
import { describeHeldWork, describeHold } from "../../service/holds/wording.ts";
import { Client } from "../client.ts";
import { age, listing } from "../format.ts";
import { oneLine, printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function hold(options: OptionsOf<"hold">): Promise<void> {
  const { flow, wholeServer, status } = options;
  const client = new Client(options);
  const answer = await (status ? client.ask("GET /v1/holds", {}) : client.ask("POST /v1/hold", { flow, wholeServer }));
  printAnswer(options, answer, () => describe(answer));
}

export async function release(options: OptionsOf<"release">): Promise<void> {
  const answer = await new Client(options).ask("POST /v1/release", { flow: options.flow });
  printAnswer(options, answer, () => describe(answer));
}

function describe(answer: HoldsJson): string {
  if (answer.holds.length === 0) return "Nothing is on hold.";
  const holds = answer.holds.map((each) => oneLine(`${describeHold(each)} since ${each.since}.`));
  const rows = answer.attempts.map(({ run, flow, task, startedAt }) => [run, flow, task, age(startedAt)]);
  const attempts = rows.length > 0 ? [listing(["RUN", "FLOW", "TASK", "FOR"], rows, "")] : [];
  return [...holds, describeHeldWork(answer), ...attempts].join("\n");
}
