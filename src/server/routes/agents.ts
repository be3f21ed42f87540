import type { Assignments } from "../../service/agents/assignments.ts";
import * as agents from "../../service/agents/enrolment.ts";
import type { Leases } from "../../service/agents/leases.ts";
import { passPiece } from "../../service/agents/work.ts";
import type { Api } from "../api.ts";
import type { Gate } from "../gate.ts";
import { AGENT_ROUTES, HTTP_ROUTES } from "./table.ts";

export function agentRoutes(api: Api<{ assignments: Assignments; leases: Leases }>, gate: Gate): void {
  const { needs } = api;
  api.bind(AGENT_ROUTES, { "POST /v1/agents/tokens": { status: 201 } });
  api.bindOne(HTTP_ROUTES, "POST /v1/agent/enrol", { status: 201 }, async (body, { request, principal }) => {
    const tokens = agents.enrolmentTokens(needs.catalog);
    await gate.look(request, body.token, agents.BAD_TOKEN, () => tokens.peek(body.token, needs.clock.now()));
    return agents.enrolAgent(needs, principal, body);
  });
  api.bindOne(HTTP_ROUTES, "POST /v1/agent/piece", {}, (body, { principal, reply }) => {
    const departure = new AbortController();
    reply.raw.once("close", () => departure.abort());
    return passPiece(needs, principal, body, departure.signal);
  });
}
