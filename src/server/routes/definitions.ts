import * as z from "zod";
import { reviewDraft, saveDraft } from "../../flow/operations/drafts.ts";
import { deleteFlow, listDeletedFlows, listDependents, restoreFlow } from "../../flow/operations/flow-versions.ts";
import { getDefinitionAndFlow, getFlow, getRunSource, listFlows, saveFlows } from "../../flow/operations/flows.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { findRepository, listDefinitions, WHICH } from "../../service/definitions/definitions.ts";
import * as submissions from "../../service/definitions/submissions.ts";
import { countUpTo } from "../../service/request.ts";
import { firingJson, triggerJson } from "../../service/triggers/trigger-json.ts";
import type { Api } from "../api.ts";
import { NEXT_TIMES, RECORD } from "./triggers.ts";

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

  const { triggers } = api.needs.flows;
  if (!triggers) return;
  api.add(
    {
      at: "GET /v1/definitions/:flow/triggers",
      needs: "read",
      summary: "Lists the triggers that start a definition by themselves, each with its next times and its record",
      query: WHICH.omit({ flow: true }).extend({ limit: countUpTo(1000).default(100) }),
      answer: z.array(RECORD),
    },
    async ({ query, param, principal }) => {
      const flow = param("flow");
      const [dialect, repository] = await findRepository(api.needs, principal, { flow, ...query });
      if (principal.flows && dialect !== api.needs.flows)
        throw new Refusal("forbidden", `A schedule may start any workflow, and ${principal.name} is limited to some.`);
      const rows = (await repository.triggersOf(flow)).sort((a, b) => (a.name < b.name ? -1 : 1));
      return Promise.all(
        rows.map(async (row) => {
          const record = (await api.needs.store.triggers.firings([row.id], query.limit)).map(firingJson);
          return { ...triggerJson(row, triggers, api.needs.clock.now(), NEXT_TIMES), flow, record };
        }),
      );
    },
  );
}
