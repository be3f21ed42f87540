import type { Assignments } from "../../service/agents/assignments.ts";
import * as agents from "../../service/agents/enrolment.ts";
import type { Leases } from "../../service/agents/leases.ts";
import * as work from "../../service/agents/work.ts";
import { isGone } from "../../service/http-exchange.ts";
import type { Api } from "../api.ts";
import type { Gate } from "../gate.ts";

export function agentRoutes(api: Api<{ assignments: Assignments; leases: Leases }>, gate: Gate): void {
  const { needs } = api;
  api.bind("GET /v1/agents", agents.listAgents);
  api.bind("POST /v1/agents/tokens", agents.inviteAgent, { status: 201 });
  api.bind("PUT /v1/agents/:name/labels", agents.labelAgent);
  api.bind("DELETE /v1/agents/:name", agents.removeAgent);
  api.bind("POST /v1/agent/enrol", agents.enrolAgent, {
    status: 201,
    async call(body, { request, principal }) {
      const tokens = agents.enrolmentTokens(needs.catalog);
      await gate.look(request, body.token, agents.BAD_TOKEN, () => tokens.peek(body.token, needs.clock.now()));
      return agents.enrolAgent(needs, principal, body);
    },
  });

  api.bind("POST /v1/agent/begin", work.beginTask);
  api.bind("POST /v1/agent/log", work.storeLog);
  api.bind("POST /v1/agent/part", work.storePart);
  api.bind("POST /v1/agent/result", work.storeResult);
  api.bind("POST /v1/agent/file", work.offerFoundFile);
  api.add({ ...work.awaitOrders, at: "POST /v1/agent/orders", body: work.awaitOrders.request }, (asked) =>
    work.awaitOrders(needs, asked.principal, asked.body, () => isGone(asked.request)),
  );
  api.add({ ...work.passPiece, at: "POST /v1/agent/piece", body: work.passPiece.request }, (asked) => {
    const departure = new AbortController();
    asked.reply.raw.once("close", () => departure.abort());
    return work.passPiece(needs, asked.principal, asked.body, departure.signal);
  });
}
