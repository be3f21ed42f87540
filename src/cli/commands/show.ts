import { Refusal } from "../../runtime/refusal.ts";
import type { AttemptJson, RunJson } from "../../service/runs/run-json.ts";
import { attemptsNamed } from "../attempt-rows.ts";
import { Client } from "../client.ts";
import { describeAttempt, describeRun } from "../format.ts";
import { printAnswer } from "../output.ts";
import type { OptionsOf } from "../usage/table.ts";

export async function show(id: string, task: string | undefined, options: OptionsOf<"show">): Promise<void> {
  const { asTest, source, item } = options;
  const isOfTask = task !== undefined || item !== undefined;
  if ([isOfTask, asTest, source].filter(Boolean).length > 1)
    throw new Refusal("invalid", "Give only one of a task, --as-test and --source.");
  const client = new Client(options);
  if (asTest) printAnswer(options, await client.ask("GET /v1/runs/:id/test", { id }), ({ text }) => text.trimEnd());
  else if (source)
    printAnswer(options, await client.ask("GET /v1/runs/:id/source", { id }), (flow) => flow.source.trimEnd());
  else {
    const run = await client.ask("GET /v1/runs/:id", { id });
    if (isOfTask) printAnswer(options, latest(run, task, item), describeAttempt);
    else printAnswer(options, run, describeRun);
  }
}

function latest({ attempts }: RunJson, task: string | undefined, item: number | undefined): AttemptJson {
  const found = attempts.findLast(attemptsNamed(task, item));
  if (found) return found;
  const named = `${task === undefined ? "" : ` of "${task}"`}${item === undefined ? "" : ` for item ${item}`}`;
  const reached = [...new Set(attempts.map((attempt) => attempt.task))].join(", ");
  throw new Refusal("missing", `The run has no attempt${named}. It has reached: ${reached || "no task"}.`);
}
