import * as z from "zod";
import { AGENT_KEY_PREFIX } from "../../access/keys.ts";
import { Tickets } from "../../access/tickets.ts";
import { AGENT, enrolledAgent, enrolledAgents } from "../../catalog/agents.ts";
import type { Catalog, CatalogEditor } from "../../catalog/catalog.ts";
import type { Host } from "../../engine/kind.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { AGENT_NAME, agentOf, LABEL_NAME, LABEL_VALUE, labelsText } from "../../tasks/placement.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { NOTHING, SEEN_TIME, TIME, timeOrNull, timeText } from "../shapes.ts";
import type { Leases } from "./leases.ts";
import { ENROLLED } from "./protocol.ts";

const TOKEN_LIFE_MS = 3_600_000;
const YEAR_MS = 365 * 86_400_000;
export const BAD_TOKEN = "The enrolment token is wrong, used or too old.";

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
const AS_SEEN = z.strictObject({
  name: z.string(),
  enrolledAt: SEEN_TIME.describe("Gives 409 unless the agent of this name enrolled at this time"),
});
const TOKEN = z.object({ token: z.string(), expiresAt: TIME });

export type AgentJson = z.output<typeof LISTED>;
export type EnrolmentToken = z.output<typeof TOKEN>;

function put(editor: CatalogEditor, agent: Host, by: string, action: string): void {
  editor.set(AGENT, agent.name, agent);
  editor.audit({ by, action, target: agent.name, detail: labelsText(agent.labels) });
}

export function enrolmentTokens(catalog: Catalog): Tickets<Partial<Host> & { by: string }> {
  return new Tickets(catalog, "enrolment");
}

function findAgent({ catalog, keys }: Needs, name: string, enrolledAt: number | undefined): Host {
  const agent = enrolledAgent(catalog, name);
  if (!agent) throw new Refusal("missing", `There is no agent ${JSON.stringify(name)}.`);
  demandUnchanged(enrolledAt, keys.madeAt(AGENT_KEY_PREFIX + name), `Another agent has enrolled as ${name} meanwhile.`);
  return agent;
}

export const listAgents = operation(
  { needs: "read", summary: "Lists the agents and their load", request: NOTHING, answer: z.array(LISTED) },
  async ({ store, catalog, clock, keys, leases }: Needs & { leases: Leases }) => {
    const [presences, held] = await Promise.all([store.agents.presences(), store.agents.held(), catalog.refresh()]);
    const heldBy = groupBy(held, ({ server }) => agentOf(server));
    return enrolledAgents(catalog).map((agent): AgentJson => {
      const { seenAt, host = null, slots = null } = presences.get(agent.name) ?? {};
      const state = seenAt === undefined ? "new" : Math.abs(clock.now() - seenAt) < leases.leaseMs ? "online" : "lost";
      const running = heldBy.get(agent.name)?.length ?? 0;
      const times = { enrolledAt: timeOrNull(keys.madeAt(AGENT_KEY_PREFIX + agent.name)), seenAt: timeOrNull(seenAt) };
      return { ...agent, state, host, ...times, running, slots };
    });
  },
);

export const inviteAgent = operation(
  {
    needs: "administer",
    summary: "Makes a token that enrols one agent. A name or labels given here are the only ones that it can take",
    request: HOST.partial()
      .extend({ expiresInMs: z.int().min(1).max(YEAR_MS).default(TOKEN_LIFE_MS) })
      .strict(),
    answer: TOKEN,
  },
  ({ catalog }, { name: by }, { name, labels, expiresInMs }) =>
    catalog.edit((editor) => {
      const expiresAt = editor.nowMs + expiresInMs;
      editor.audit({ by, action: "agent.invite", target: name ?? "*", detail: labels && labelsText(labels) });
      return {
        token: enrolmentTokens(catalog).issue(editor, { name, labels, by }, expiresAt),
        expiresAt: timeText(expiresAt),
      };
    }),
);

export const enrolAgent = operation(
  {
    needs: "public",
    summary: "Trades an enrolment token for the agent's own key",
    request: HOST.partial().extend({ token: z.string().trim(), host: z.string().max(300) }),
    answer: ENROLLED,
  },
  ({ catalog, keys }, _caller, request) =>
    catalog.edit((editor) => {
      const terms = enrolmentTokens(catalog).redeem(editor, request.token);
      if (!terms) throw new Refusal("unauthorized", BAD_TOKEN);
      const agent = { name: terms.name ?? request.name ?? request.host, labels: terms.labels ?? request.labels ?? {} };
      const { name, labels } = agent;
      if (!AGENT_NAME.test(name)) throw new Refusal("invalid", "The host's name cannot be an agent's. Give a --name.");
      if ((request.name ?? name) !== name || labelsText(request.labels ?? labels) !== labelsText(labels))
        throw new Refusal("forbidden", `The token is for the name ${name} and the labels "${labelsText(labels)}".`);
      if (enrolledAgent(catalog, name))
        throw new Refusal(
          "conflict",
          `There is already an agent ${name}. Choose another --name, or remove that one first.`,
        );
      put(editor, agent, terms.by, "agent.enrol");
      return { ...agent, key: keys.create(editor, { name: AGENT_KEY_PREFIX + name, roles: ["agent"] }, terms.by) };
    }),
);

/** Labels decide which tasks and secrets an agent gets, so it cannot change its own. */
export const labelAgent = operation(
  {
    needs: "administer",
    summary: "Replaces an agent's labels",
    request: AS_SEEN.extend({ labels: LABELS, replaces: LABELS.optional().describe("Gives 409 unless it has these") }),
    answer: HOST,
  },
  (needs, { name: by }, request) =>
    needs.catalog.edit((editor) => {
      const before = findAgent(needs, request.name, request.enrolledAt);
      const seen = request.replaces && labelsText(request.replaces);
      demandUnchanged(seen, labelsText(before.labels), `The labels of ${before.name} have changed meanwhile.`);
      const agent = { ...before, labels: request.labels };
      put(editor, agent, by, "agent.label");
      return agent;
    }),
);

export const removeAgent = operation(
  { needs: "administer", summary: "Removes an agent and revokes its key", request: AS_SEEN, answer: HOST },
  async (needs: Needs & { leases: Leases }, { name: by }, { name, enrolledAt }) => {
    const { catalog, keys, leases } = needs;
    const removed = await catalog.edit((editor) => {
      const agent = findAgent(needs, name, enrolledAt);
      const keyName = AGENT_KEY_PREFIX + agent.name;
      editor.unset(AGENT, agent.name);
      editor.audit({ by, action: "agent.remove", target: agent.name });
      if (keys.all().get(keyName)?.revokedAt === undefined) keys.revoke(editor, keyName, by);
      return agent;
    });
    await leases.end(removed.name);
    await needs.store.agents.forget(removed.name);
    return removed;
  },
);
