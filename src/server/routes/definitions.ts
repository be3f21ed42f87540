import { reviewDraft, saveDraft } from "../../flow/operations/drafts.ts";
import { deleteFlow, listDeletedFlows, listDependents, restoreFlow } from "../../flow/operations/flow-versions.ts";
import { getDefinitionAndFlow, getFlow, getRunSource, listFlows, saveFlows } from "../../flow/operations/flows.ts";
import { listDefinitions } from "../../service/definitions/definitions.ts";
import * as submissions from "../../service/definitions/submissions.ts";
import type { Api } from "../api.ts";

export function definitionRoutes(api: Api): void {
  api.bind("GET /v1/definitions", listDefinitions);
  api.bind("GET /v1/definitions/:flow", getDefinitionAndFlow);

  api.bind("GET /v1/flows", listFlows);
  api.bind("POST /v1/flows", saveFlows);
  api.bind("GET /v1/flows/:flow", getFlow);
  api.bind("DELETE /v1/flows/:flow", deleteFlow);
  api.bind("GET /v1/flows/:flow/dependents", listDependents);
  api.bind("POST /v1/flows/:flow/restore", restoreFlow);
  api.bind("GET /v1/deleted-flows", listDeletedFlows);
  api.bind("GET /v1/runs/:id/source", getRunSource);
  api.bind("POST /v1/drafts/check", reviewDraft);
  api.bind("POST /v1/drafts/save", saveDraft);

  api.bind("GET /v1/submissions", submissions.listSubmissions);
  api.bind("GET /v1/submissions/:id", submissions.getSubmission);
  api.bind("POST /v1/submissions/:id/approve", submissions.approveSubmission);
  api.bind("POST /v1/submissions/:id/reject", submissions.rejectSubmission);
  api.bind("GET /v1/rejections", submissions.listRejections);
}
