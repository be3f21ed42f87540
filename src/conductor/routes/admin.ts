// What a client may ask about the server itself, and about the parts of Conductor that Baton has no need of.
import { randomUUID } from "node:crypto";
import { member } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { VERSION } from "../../service/version.ts";
import type { ApiCall, Routes } from "./call.ts";
import { withWorkflow } from "./lookup.ts";

/** Has no `uri`, as on a Conductor without a payload store. */
function storageLocation(call: ApiCall): { path: string } {
  const [operation, type] = [call.required("operation"), call.required("payloadType")];
  if (!/^(READ|WRITE)$/i.test(operation) || !/^(WORKFLOW|TASK)_(INPUT|OUTPUT)$/i.test(type))
    throw new Refusal("invalid", `Invalid input - Operation: ${operation}, PayloadType: ${type}`);
  return { path: `${call.text("path") ?? ""}${randomUUID()}.json` };
}

function noEventQueue(call: ApiCall): never {
  const message = `There is no queue for handling ${call.segment("status")} status. Update the task under /api/tasks.`;
  throw new Refusal("invalid", message);
}

export const ADMIN_ROUTES: Routes = {
  "GET /version": () => VERSION,
  "GET /admin/config": () => ({ version: VERSION }),
  "GET /environment": (call) =>
    Object.entries(call.conductor.surroundings.env).map(([name, value]) => ({ name, value })),
  "GET /environment/:key": (call) => {
    const value = member(call.conductor.surroundings.env, call.segment("key"));
    if (value === undefined) throw new Refusal("missing", `The server has no CONDUCTOR_ENV_${call.segment("key")}`);
    return value;
  },

  "GET /workflow/externalstoragelocation": storageLocation,
  "GET /workflow/external-storage-location": storageLocation,
  "GET /tasks/externalstoragelocation": storageLocation,
  "GET /tasks/external-storage-location": storageLocation,

  // A run and its queue change in one transaction, so there is never anything to sweep or repair.
  "POST /admin/sweep/requeue/:id": (call) =>
    withWorkflow(call, call.segment("id"), ({ run }) => `false.${run.head.id}`),
  "POST /admin/consistency/verifyAndRepair/:id": (call) => withWorkflow(call, call.segment("id"), () => "false"),

  // These are about external event queues, of which there are none.
  "GET /admin/queues": () => ({}),
  "GET /queue": () => ({}),
  "GET /queue/size": () => ({}),
  "POST /queue/update/:id/:ref/:status": noEventQueue,
  "POST /queue/update/:id/task/:taskId/:status": noEventQueue,
};
