import type { FastifyInstance } from "fastify";
import { hasNamespace } from "../../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { sendJson } from "../../service/http-exchange.ts";
import { receiveHook } from "../../service/triggers/triggers.ts";
import { type HookAnswer, LACKS_SECRET } from "../../triggers/kind.ts";
import type { Api } from "../api.ts";

const NOT_ADMITTED =
  'There is no such webhook, it lacks its secret, or the signature or token is missing, wrong or too old. See "baton triggers".';

/** Without the secret, nobody can tell which webhooks a team has. */
function hideWhatExists(error: unknown): never {
  const isStranger =
    error instanceof Refusal && (["missing", "unauthorized"].includes(error.code) || error.message === LACKS_SECRET);
  throw isStranger ? new Refusal("unauthorized", NOT_ADMITTED) : error;
}

/** A plugin of its own, since a signature is of the bytes as they came. */
export async function hookRoute(app: FastifyInstance, { api }: { api: Api }): Promise<void> {
  const { catalog } = api.needs;
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  for (const path of ["/v1/hooks/:flow/:trigger", "/v1/hooks/:namespace/:flow/:trigger"] as const) {
    api.routes.push({ ...receiveHook, at: `POST ${path}`, status: 201 });
    app.post<{ Params: { namespace?: string; flow: string; trigger: string }; Body: Buffer | undefined }>(
      path,
      { config: { access: "public" } },
      async ({ principal, params, headers, body = Buffer.alloc(0) }, reply) => {
        const { namespace = DEFAULT_NAMESPACE, ...named } = params;
        if (!hasNamespace(catalog, namespace)) await catalog.refresh();
        if (!hasNamespace(catalog, namespace)) throw new Refusal("unauthorized", NOT_ADMITTED);
        const receiving = receiveHook(api.partsIn(namespace), { ...principal, namespace }, named, { headers, body });
        const guarded = namespace === DEFAULT_NAMESPACE ? receiving : receiving.catch(hideWhatExists);
        const { reply: own, ...answer }: HookAnswer = await guarded;
        if (own) return own.body ? sendJson(reply, own.body) : reply.headers(own.headers ?? {}).send();
        const hasStarted = answer.run && !answer.repeated && !answer.outcome;
        return sendJson(reply.code(hasStarted ? 201 : answer.outcome === "kept" ? 202 : 200), answer);
      },
    );
  }
}
