import type { RequestOf, Route } from "../client/routes.ts";
import type { Plan } from "../service/runs/dry-run.ts";
import type { RunJson } from "../service/runs/run-json.ts";
import { Client, type ClientOptions } from "./client.ts";
import { table } from "./format.ts";
import { print, printJson } from "./output.ts";

/** Posts to one of a run's routes, and says how the run then stands, with any `remark`, or what a dry run would do. */
export async function operate<
  At extends Exclude<Extract<Route, `POST /v1/runs/:id/${string}`>, `${string}/${"erase" | "migrate"}`>,
>(at: At, request: RequestOf<At>, options: ClientOptions, remark?: (run: RunJson) => string | false): Promise<void> {
  const answer: RunJson | Plan = await new Client(options).ask(at, request);
  if (options.json) printJson(answer);
  else if ("stops" in answer) print(describePlan(answer));
  else {
    const state = `The run ${answer.id} ${/^(succeeded|failed)$/.test(answer.status) ? "has" : "is"} ${answer.status}.`;
    print([state, remark?.(answer)].filter(Boolean).join(" "));
  }
}

function describePlan({ run, stops, runs, undoes = [], moreItems, mayFollow, frees, otherRuns }: Plan): string {
  const rows = [
    ...counted(stops).map((text) => ["Would stop", text]),
    ...(otherRuns ? [["Would stop", `${otherRuns} ${otherRuns === 1 ? "run" : "runs"} that it started`]] : []),
    ...tallied(undoes.map((undo) => undoName(undo, run))).map((text) => ["Would undo", text]),
    ...counted(runs.filter((task) => !task.undoes || undoes.length === 0)).map((text) => ["Would run", text]),
    ...moreItems.map(({ task, count }) => ["Would run", `${count} more ${count === 1 ? "item" : "items"} of ${task}`]),
    ...mayFollow.map((task) => ["May follow", task]),
    ...frees.map((name) => ["Would free", `the lock ${name}`]),
  ];
  return rows.length > 0 ? table(rows) : "No task would stop or run, and no lock would be freed.";
}

function undoName({ run, task, by }: NonNullable<Plan["undoes"]>[number], own: string): string {
  return `${task}${run === own ? "" : " in a called run"}, by ${by.join(" and ") || "the run that it called"}`;
}

function counted(tasks: Plan["runs"]): string[] {
  return tallied(
    tasks.map(
      ({ task, cleanup, child }) =>
        `${task}${cleanup ? " (cleanup)" : ""}${child ? ", and the run that it called" : ""}`,
    ),
  );
}

/** One line for each task, however many items it has. */
function tallied(names: string[]): string[] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return Array.from(counts, ([name, count]) => (count > 1 ? `${name}, ${count} times` : name));
}
