import * as z from "zod";
import type { Assignments } from "../../service/agents/assignments.ts";
import * as agents from "../../service/agents/enrolment.ts";
import type { Leases } from "../../service/agents/leases.ts";
import { READ_BLOB } from "../../service/agents/protocol.ts";
import { heldRun, keepBlob, passPiece } from "../../service/agents/work.ts";
import { read } from "../../service/request.ts";
import type { Api } from "../api.ts";
import type { Gate } from "../gate.ts";
import { departureOf, receiveFile, sendFile } from "../transfers.ts";
import { AGENT_ROUTES, HTTP_ROUTES } from "./table.ts";

export function agentRoutes(api: Api<{ assignments: Assignments; leases: Leases }>, gate: Gate): void {
  const { needs } = api;
  api.bind(AGENT_ROUTES, { "POST /v1/agents/tokens": { status: 201 } });
  api.bindOne(HTTP_ROUTES, "POST /v1/agent/enrol", { status: 201 }, async (body, { request, principal }) => {
    const tokens = agents.enrolmentTokens(needs.catalog);
    await gate.look(request, body.token, agents.BAD_TOKEN, () => tokens.peek(body.token, needs.clock.now()));
    return agents.enrolAgent(needs, principal, body);
  });
  api.bindOne(HTTP_ROUTES, "POST /v1/agent/piece", {}, (body, { principal, reply }) =>
    passPiece(needs, principal, body, departureOf(reply)),
  );
  api.bindOne(HTTP_ROUTES, "PUT /v1/agent/blob", { bytes: "in" }, (claim, { principal, reply }) =>
    receiveFile(reply, (...file) => keepBlob(needs, principal, claim, ...file)),
  );
  const summary = "Streams a file of a task's run";
  api.route(
    { at: "GET /v1/agent/blob", needs: "execute", summary, query: READ_BLOB, answer: z.undefined(), bytes: "out" },
    async ({ principal, request, reply }) => {
      const { sha256, offset, ...claim } = read(READ_BLOB, request.query);
      const run = await heldRun(needs, principal, claim);
      const { bytes, body } = await needs.store.blobs.open(run, sha256, offset, departureOf(reply));
      return sendFile(reply, Math.max(0, bytes - offset), body);
    },
  );
}
