import type { FastifyInstance } from "fastify";
import { sendJson } from "../../service/http-exchange.ts";
import { receiveHook } from "../../service/triggers/triggers.ts";
import type { Api } from "../api.ts";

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
