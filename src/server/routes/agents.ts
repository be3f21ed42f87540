import * as z from "zod";
import { Tickets } from "../../access/tickets.ts";
import type { CatalogEditor } from "../../catalog/catalog.ts";
import type { Host } from "../../engine/graph.ts";
import {
  AGENT,
  AGENT_NAME,
  agentOf,
  enrolledAgent,
  enrolledAgents,
  LABEL_NAME,
  LABEL_VALUE,
  labelsText,
} from "../../runtime/agents.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Leases } from "../../service/agents/leases.ts";
import { ENROLLED } from "../../service/agents/protocol.ts";
import { SEEN_TIME, TIME } from "../../service/shapes.ts";
import { timeOrNull, timeText } from "../../service/time-text.ts";
import type { Api } from "../api.ts";
import type { Gate } from "../gate.ts";

/** No other key's name can have a colon. */
export const AGENT_KEY_PREFIX = "agent:";
const TOKEN_LIFE_MS = 3_600_000;
const BAD_TOKEN = "The enrolment token is wrong, used or too old.";

const NAME = z.string().regex(AGENT_NAME, "Expected up to 63 letters, digits and . - _");
const LABELS = z.record(
  z.string().regex(LABEL_NAME),
  z.string().regex(LABEL_VALUE, "Expected up to 63 letters, digits and . - _ : /"),
);
const HOST = z.object({ name: NAME, labels: LABELS });
const LISTED = HOST.extend({
  state: z.enum(["online", "lost", "new"]).describe("Lost once it has been silent for a lease"),
  host: z.string().nullable(),
  enrolledAt: TIME.nullable(),
  seenAt: TIME.nullable(),
  running: z.int(),
  slots: z.int().nullable(),
});
const ENROLLED_AT = SEEN_TIME.describe("Gives 409 unless the agent of this name enrolled at this time");
const TOKEN = z.object({ token: z.string(), expiresAt: TIME });

export type AgentJson = z.output<typeof LISTED>;
export type EnrolmentToken = z.output<typeof TOKEN>;

function put(editor: CatalogEditor, agent: Host, by: string, action: string): void {
  editor.put({ kind: AGENT, name: agent.name, version: 0, body: JSON.stringify(agent) });
  editor.audit({ by, action, target: agent.name, detail: labelsText(agent.labels) });
}

/** Who the agents are. Labels decide which tasks and secrets an agent gets, so it cannot change its own. */
export function agentRoutes(api: Api, { catalog, store, clock }: Runtime, gate: Gate, leases: Leases): void {
  const tokens = new Tickets<Partial<Host> & { by: string }>(catalog, "enrolment");
  const enrolledAt = (name: string): number | undefined => gate.keys.madeAt(AGENT_KEY_PREFIX + name);
  function named(name: string, seenAt: number | undefined): Host {
    const agent = enrolledAgent(catalog, name);
    if (!agent) throw new Refusal("missing", `There is no agent ${JSON.stringify(name)}.`);
    demandUnchanged(seenAt, enrolledAt(name), `Another agent has enrolled as ${name} meanwhile.`);
    return agent;
  }

  api.add(
    { at: "GET /v1/agents", needs: "read", summary: "Lists the agents and their load", answer: z.array(LISTED) },
    async () => {
      const [presences, held] = await Promise.all([store.agents.presences(), store.agents.held(), catalog.refresh()]);
      return enrolledAgents(catalog).map((agent): AgentJson => {
        const { seenAt, host = null, slots = null } = presences.get(agent.name) ?? {};
        const state =
          seenAt === undefined ? "new" : Math.abs(clock.now() - seenAt) < leases.leaseMs ? "online" : "lost";
        const running = held.filter(({ server }) => agentOf(server) === agent.name).length;
        const times = { enrolledAt: timeOrNull(enrolledAt(agent.name)), seenAt: timeOrNull(seenAt) };
        return { ...agent, state, host, ...times, running, slots };
      });
    },
  );

  api.add(
    {
      at: "POST /v1/agents/tokens",
      needs: "administer",
      summary: "Makes a token that enrols one agent. A name or labels given here are the only ones that it can take",
      body: HOST.partial()
        .extend({
          expiresInMs: z
            .int()
            .min(1)
            .max(365 * 86_400_000)
            .default(TOKEN_LIFE_MS),
        })
        .strict(),
      answer: TOKEN,
      status: 201,
    },
    ({ body: { name, labels, expiresInMs }, by }) =>
      catalog.edit((editor) => {
        const expiresAt = editor.nowMs + expiresInMs;
        editor.audit({ by, action: "agent.invite", target: name ?? "*", detail: labels && labelsText(labels) });
        return {
          token: tokens.issue(editor, { name, labels, by }, expiresAt),
          expiresAt: timeText(expiresAt),
        };
      }),
  );

  api.add(
    {
      at: "POST /v1/agent/enrol",
      needs: "public",
      summary: "Trades an enrolment token for the agent's own key",
      body: HOST.partial().extend({ token: z.string().trim(), host: z.string().max(300) }),
      answer: ENROLLED,
      status: 201,
    },
    async ({ body, request }) => {
      await gate.look(request, body.token, BAD_TOKEN, () => tokens.peek(body.token, clock.now()));
      return catalog.edit((editor) => {
        const terms = tokens.redeem(editor, body.token);
        if (!terms) throw new Refusal("unauthorized", BAD_TOKEN);
        const agent = { name: terms.name ?? body.name ?? body.host, labels: terms.labels ?? body.labels ?? {} };
        const { name, labels } = agent;
        if (!AGENT_NAME.test(name))
          throw new Refusal("invalid", "The host's name cannot be an agent's. Give a --name.");
        if ((body.name ?? name) !== name || labelsText(body.labels ?? labels) !== labelsText(labels))
          throw new Refusal("forbidden", `The token is for the name ${name} and the labels "${labelsText(labels)}".`);
        if (enrolledAgent(catalog, name))
          throw new Refusal(
            "conflict",
            `There is already an agent ${name}. Choose another --name, or remove that one first.`,
          );
        put(editor, agent, terms.by, "agent.enrol");
        return {
          ...agent,
          key: gate.keys.create(editor, { name: AGENT_KEY_PREFIX + name, roles: ["agent"] }, terms.by),
        };
      });
    },
  );

  api.add(
    {
      at: "PUT /v1/agents/:name/labels",
      needs: "administer",
      summary: "Replaces an agent's labels",
      body: z.strictObject({
        labels: LABELS,
        replaces: LABELS.optional().describe("Gives 409 unless it has these"),
        enrolledAt: ENROLLED_AT,
      }),
      answer: HOST,
    },
    ({ param, body, by }) =>
      catalog.edit((editor) => {
        const before = named(param("name"), body.enrolledAt);
        const seen = body.replaces && labelsText(body.replaces);
        demandUnchanged(seen, labelsText(before.labels), `The labels of ${before.name} have changed meanwhile.`);
        const agent = { ...before, labels: body.labels };
        put(editor, agent, by, "agent.label");
        return agent;
      }),
  );

  api.add(
    {
      at: "DELETE /v1/agents/:name",
      needs: "administer",
      summary: "Removes an agent and revokes its key",
      query: z.strictObject({ enrolledAt: ENROLLED_AT }),
      answer: HOST,
    },
    async ({ param, query, by }) => {
      const removed = await catalog.edit((editor) => {
        const agent = named(param("name"), query.enrolledAt);
        const keyName = AGENT_KEY_PREFIX + agent.name;
        editor.delete({ kind: AGENT, name: agent.name, version: 0 });
        editor.audit({ by, action: "agent.remove", target: agent.name });
        if (gate.keys.all().get(keyName)?.revokedAt === undefined) gate.keys.revoke(editor, keyName, by);
        return agent;
      });
      await leases.end(removed.name);
      return removed;
    },
  );
}
