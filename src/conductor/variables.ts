import { hasEnded } from "../engine/run.ts";
import type { JsonObject } from "../expressions/json.ts";
import { payloadProblem } from "../expressions/limits.ts";
import type { Change } from "../runtime/change.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Command } from "./graph/control.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { workflowStatus } from "./rows/rows.ts";

/** Lays values over a workflow's variables from outside it. */
export function setVariables(live: RunSnapshot, variables: JsonObject): Change {
  const { head } = live.run;
  if (head.dialect !== CONDUCTOR) throw new Refusal("conflict", `${head.id} is the run of a flow.`);
  if (hasEnded(head.status))
    throw new Refusal("conflict", `Workflow ${head.id} is ${workflowStatus(head)}, unable to update its variables.`);
  // Inside the step, the same limit would fail the run.
  const problem = payloadProblem(
    "The size or depth of the variables",
    { ...head.vars, ...variables },
    live.graph.limits,
  );
  if (problem) throw new Refusal("invalid", problem);
  return { event: { type: "control", command: { op: "setVariables", variables } satisfies Command } };
}
