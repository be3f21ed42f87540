import type { FastifyInstance } from "fastify";
import { BAD_KEY } from "../../access/keys.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { isGone, sendJson, withBodyJson } from "../../service/http-exchange.ts";
import type { Api } from "../api.ts";

/** A tool's arguments lie in the message's `params`. */
const ARGUMENTS_LEVEL = 2;

/** MCP's Streamable HTTP, without sessions, so that any server of a cluster can answer any message. */
export function mcpRoutes(app: FastifyInstance, api: Api, explain: (error: unknown) => { message: string }): void {
  const config = { access: { needs: "read" } } as const;
  app.post("/mcp", { config }, async (request, reply) => {
    const { answerMessage } = await import("./protocol.ts");
    const { principal, headers } = request;
    const parts = api.partsIn(principal.namespace);
    // Another server may have revoked the key, or saved a flow, just now.
    await parts.catalog.refresh();
    if (principal.isRevoked?.()) throw new Refusal("unauthorized", BAD_KEY);
    const asking = { parts, caller: { ...principal, via: "MCP" }, isGone: () => isGone(request), explain };
    const { status, text } = await withBodyJson(reply, parts.limits, ARGUMENTS_LEVEL, (json) =>
      answerMessage(asking, json, headers["mcp-protocol-version"]?.toString()),
    );
    return text ? reply.code(status).type("application/json").send(text) : reply.code(status).send();
  });
  // This status tells a client that there is no stream to listen to, and no session to end.
  for (const method of ["GET", "DELETE"])
    app.route({
      method,
      url: "/mcp",
      config,
      handler: (_request, reply) =>
        sendJson(reply.code(405).header("allow", "POST"), { status: 405, message: "Send MCP's messages with POST." }),
    });
}
