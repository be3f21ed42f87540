import type { FastifyInstance } from "fastify";
import { sendJson } from "../../service/http-exchange.ts";
import { backfillTrigger } from "../../service/triggers/backfill.ts";
import { receiveHook } from "../../service/triggers/hook.ts";
import * as triggers from "../../service/triggers/triggers.ts";
import { listUpcoming } from "../../service/triggers/upcoming.ts";
import type { Api } from "../api.ts";

export function triggerRoutes(api: Api): void {
  api.bind("GET /v1/upcoming", listUpcoming);
  api.bind("GET /v1/definitions/:flow/triggers", triggers.listTriggersOfDefinition);
  api.bind("GET /v1/triggers", triggers.listTriggers);
  api.bind("GET /v1/triggers/:flow/:trigger", triggers.getTrigger);
  api.bind("POST /v1/triggers/:flow/:trigger/enable", triggers.enableTrigger);
  api.bind("POST /v1/triggers/:flow/:trigger/disable", triggers.disableTrigger);
  api.bind("POST /v1/triggers/:flow/:trigger/backfill", backfillTrigger);
}

/** A plugin of its own, since a signature is of the bytes as they came. */
export async function hookRoute(app: FastifyInstance, { api }: { api: Api }): Promise<void> {
  api.routes.push({ ...receiveHook, at: "POST /v1/hooks/:flow/:trigger", status: 201 });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.post<{ Params: { flow: string; trigger: string }; Body: Buffer | undefined }>(
    "/v1/hooks/:flow/:trigger",
    { config: { access: "public" } },
    async ({ principal, params, headers, body = Buffer.alloc(0) }, reply) => {
      const answer = await receiveHook(api.needs, principal, params, { headers, body });
      return sendJson(reply.code(answer.run && !answer.repeated ? 201 : 200), answer);
    },
  );
}
