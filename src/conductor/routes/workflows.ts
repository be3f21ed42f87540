import { readStartRequest, type StartRequest } from "../schemas/requests.ts";
import type { ApiCall, Routes } from "./call.ts";
import { settle, viewOf, withWorkflow } from "./lookup.ts";

export async function start(call: ApiCall, request: StartRequest): Promise<string> {
  const { conductor, principal } = call;
  const live = await conductor.runtime.start(
    await conductor.launchOf(request, principal.hasKey),
    principal.name,
    (started) => started,
  );
  await settle(call, live);
  return live.run.head.id;
}

export const WORKFLOW_ROUTES: Routes = {
  "POST /workflow": (call) => start(call, readStartRequest(call.json(), call.conductor.surroundings)),
  "POST /workflow/:id": (call) =>
    start(
      call,
      readStartRequest({
        name: call.segment("id"),
        version: call.integer("version") ?? null,
        correlationId: call.text("correlationId") ?? null,
        priority: call.integer("priority") ?? 0,
        input: call.json(),
      }),
    ),
  "GET /workflow/:id": (call) =>
    withWorkflow(call, call.segment("id"), (live) => viewOf(live, call.flag("includeTasks", true))),
};
