import { demand, demandReach } from "../../access/principal.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { launchRun } from "../../service/runs/start.ts";
import { checkStart } from "../check.ts";
import { readStartRequest, type StartRequest } from "../schemas/requests.ts";
import type { ApiCall, Routes } from "./call.ts";
import { demandAsSaved, reading } from "./editing.ts";
import { readAfter } from "./large-reads.ts";
import { settle, viewOf, withWorkflow } from "./lookup.ts";

const GET_WORKFLOW = "GET /workflow/:id";

/** A definition inside a request is a definition like any other, except that nobody could approve it. */
export function demandDefining({ conductor, principal }: ApiCall, advice: string): void {
  demand(principal, "define");
  if (conductor.needs.submissions.isRequired)
    throw new Refusal("forbidden", `This server runs only approved definitions. ${advice}`);
}

export function demandStart(call: ApiCall, { name, workflowDef }: StartRequest): void {
  demandReach(call.principal, "flows", workflowDef?.name ?? name);
  if (workflowDef) demandDefining(call, "Register it, and start it by name.");
}

export async function start(call: ApiCall, request: StartRequest): Promise<string> {
  const { conductor, principal } = call;
  demandStart(call, request);
  const launch = await conductor.launchOf(request);
  demandAsSaved(call, request);
  const live = await launchRun(call.needs, principal, launch, (started) => started);
  await settle(call, live);
  return live.run.head.id;
}

function getWorkflow(call: ApiCall): unknown {
  const id = call.segment("id");
  const view = (live: RunSnapshot): unknown => viewOf(live, call.flag("includeTasks", true));
  // Clients go on to read each subWorkflowId, so none may be shown whose call is about to be refused.
  return withWorkflow(
    call,
    id,
    (live) => call.needs.runs.callsAnswered(live.run)?.then(() => withWorkflow(call, id, view)) ?? view(live),
  );
}

/** The answer of a request that has changed a workflow. */
export function showChanged(call: ApiCall): unknown {
  return readAfter(call, GET_WORKFLOW, getWorkflow, { id: call.segment("id") });
}

export const WORKFLOW_ROUTES: Routes = {
  "POST /workflow": reading(async (call) => start(call, await checkStart(call.json(), call.conductor.surroundings))),
  "POST /workflow/:id": reading((call) => {
    const request = readStartRequest({
      name: call.segment("id"),
      version: call.integer("version") ?? null,
      correlationId: call.text("correlationId") ?? null,
      priority: call.integer("priority") ?? 0,
      input: call.json(),
    });
    return start(call, request);
  }),
  [GET_WORKFLOW]: getWorkflow,
};
