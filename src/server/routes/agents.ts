import type { Assignments } from "../../service/agents/assignments.ts";
import * as agents from "../../service/agents/enrolment.ts";
import type { Leases } from "../../service/agents/leases.ts";
import * as work from "../../service/agents/work.ts";
import { isGone } from "../../service/http-exchange.ts";
import type { Api } from "../api.ts";
import type { Gate } from "../gate.ts";
import { AGENT_ROUTES } from "./table.ts";

export function agentRoutes(api: Api<{ assignments: Assignments; leases: Leases }>, gate: Gate): void {
  const { needs } = api;
  api.bind(AGENT_ROUTES, {
    "POST /v1/agents/tokens": { status: 201 },
    "POST /v1/agent/enrol": {
      status: 201,
      async call(body, { request, principal }) {
        const tokens = agents.enrolmentTokens(needs.catalog);
        await gate.look(request, body.token, agents.BAD_TOKEN, () => tokens.peek(body.token, needs.clock.now()));
        return agents.enrolAgent(needs, principal, body);
      },
    },
  });
  api.add({ ...work.awaitOrders, at: "POST /v1/agent/orders", body: work.awaitOrders.request }, (asked) =>
    work.awaitOrders(needs, asked.principal, asked.body, () => isGone(asked.request)),
  );
  api.add({ ...work.passPiece, at: "POST /v1/agent/piece", body: work.passPiece.request }, (asked) => {
    const departure = new AbortController();
    asked.reply.raw.once("close", () => departure.abort());
    return work.passPiece(needs, asked.principal, asked.body, departure.signal);
  });
}
