import { randomBytes } from "node:crypto";
import * as z from "zod";
import { AGENT_KEY_PREFIX } from "../../access/keys.ts";
import type { Principal } from "../../access/principal.ts";
import { Tickets } from "../../access/tickets.ts";
import { AGENT, type Agent, agentWithId, enrolledAgent, enrolledAgents } from "../../catalog/agents.ts";
import type { Catalog, CatalogEditor } from "../../catalog/catalog.ts";
import { hasNamespace, noNamespace } from "../../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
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

export const NAME = z.string().regex(AGENT_NAME, "Expected up to 63 letters, digits and . - _");
export const LABELS = z.record(
  z.string().regex(LABEL_NAME),
  z.string().regex(LABEL_VALUE, "Expected up to 63 letters, digits and . - _ : /"),
);
const HOST = z.object({ name: NAME, labels: LABELS });
const OTHERS = z.array(z.string()).max(1000).describe("The namespaces that it serves beside this one");
const LISTED = HOST.extend({
  isShared: z.literal(true).optional().describe("It serves other namespaces too"),
  sharedWith: OTHERS.optional().describe("Which those are, for an admin of the server"),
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

/** Each of its namespaces has it in its audit. */
function audit(editor: CatalogEditor, agent: Agent, entry: { by: string; action: string; detail?: string }): void {
  for (const namespace of agent.namespaces) editor.in(namespace).audit({ ...entry, target: agent.name });
}

function put(editor: CatalogEditor, { id, ...agent }: Agent): void {
  editor.in(DEFAULT_NAMESPACE).set(AGENT, id, agent);
}

export function enrolmentTokens(catalog: Catalog): Tickets<Partial<Agent> & { by: string }> {
  return new Tickets(catalog.in(DEFAULT_NAMESPACE), "enrolment");
}

function timeEnrolled(needs: Needs, { id }: Agent): number | undefined {
  return needs.in().keys.madeAt(AGENT_KEY_PREFIX + id);
}

/** One that the caller may change. */
function findAgent(needs: Needs, caller: Principal, { name, enrolledAt }: z.output<typeof AS_SEEN>): Agent {
  const agent = enrolledAgent(needs.catalog, name);
  if (!agent) throw new Refusal("missing", `There is no agent ${JSON.stringify(name)}.`);
  if (agent.namespaces.length > 1 && caller.namespaces !== "all")
    throw new Refusal("forbidden", `Other namespaces share ${name}, so only an admin of the server may change it.`);
  demandUnchanged(enrolledAt, timeEnrolled(needs, agent), `Another agent has enrolled as ${name} meanwhile.`);
  return agent;
}

/** The caller's namespace and the others that it names. */
function namespacesFor({ catalog, namespace }: Needs, caller: Principal, others: string[] = []): string[] {
  const all = [...new Set([namespace, ...others])];
  if (all.length > 1 && caller.namespaces !== "all")
    throw new Refusal("forbidden", "Only an admin of the server may share an agent with other namespaces.");
  for (const name of all) if (!hasNamespace(catalog, name)) throw noNamespace(name);
  return all;
}

function refuseNamesakes(catalog: Catalog, { id, name, namespaces }: Agent, fix: string): void {
  for (const namespace of namespaces) {
    if ((enrolledAgent(catalog.in(namespace), name)?.id ?? id) === id) continue;
    const where = namespaces.length > 1 ? ` in ${namespace}` : "";
    throw new Refusal("conflict", `There is already an agent ${name}${where}. ${fix}`);
  }
}

/** In `default` it is the name, as in release 0.1.0. No name has a ~. */
function newId(catalog: Catalog, name: string, namespaces: string[]): string {
  if (
    namespaces.join() === DEFAULT_NAMESPACE &&
    !enrolledAgent(catalog.in(DEFAULT_NAMESPACE), name) &&
    !agentWithId(catalog, name)
  )
    return name;
  return `${name.slice(0, 50)}~${randomBytes(6).toString("hex")}`;
}

function unenrol(needs: Needs, editor: CatalogEditor, { id }: Agent, by: string): void {
  const [{ keys }, root, keyName] = [needs.in(), editor.in(DEFAULT_NAMESPACE), AGENT_KEY_PREFIX + id];
  root.unset(AGENT, id);
  if (keys.all().get(keyName)?.revokedAt === undefined) keys.revoke(root, keyName, by);
}

/** For a namespace that is being deleted. Its tokens and its own agents, which this gives, go with it. Shared agents stay. */
export function withdrawAgents(needs: Needs, editor: CatalogEditor, by: string): Agent[] {
  const { catalog, namespace } = needs;
  enrolmentTokens(catalog).withdraw(
    editor.in(DEFAULT_NAMESPACE),
    (terms) => terms.namespaces?.includes(namespace) ?? false,
  );
  for (const agent of enrolledAgents(catalog)) {
    const namespaces = agent.namespaces.filter((name) => name !== namespace);
    if (namespaces.length > 0) put(editor, { ...agent, namespaces });
    else unenrol(needs, editor, agent, by);
  }
  return enrolledAgents(catalog).filter(({ namespaces }) => namespaces.length === 1);
}

export const listAgents = operation(
  { needs: "read", summary: "Lists the agents and their load", request: NOTHING, answer: z.array(LISTED) },
  async (needs: Needs & { leases: Leases }, caller) => {
    const [{ catalog, clock, leases }, { store }] = [needs, needs.server];
    const [presences, held] = await Promise.all([store.agents.presences(), store.agents.held(), catalog.refresh()]);
    const heldBy = groupBy(held, ({ server }) => agentOf(server));
    return enrolledAgents(catalog).map((agent): AgentJson => {
      const { seenAt, host = null, slots = null } = presences.get(agent.id) ?? {};
      const state = seenAt === undefined ? "new" : Math.abs(clock.now() - seenAt) < leases.leaseMs ? "online" : "lost";
      const running = heldBy.get(agent.id)?.length ?? 0;
      const times = { enrolledAt: timeOrNull(timeEnrolled(needs, agent)), seenAt: timeOrNull(seenAt) };
      const others = agent.namespaces.filter((name) => name !== needs.namespace);
      const sharing = others.length > 0 && {
        isShared: true as const,
        sharedWith: caller.namespaces === "all" ? others : undefined,
      };
      return { name: agent.name, labels: agent.labels, ...sharing, state, host, ...times, running, slots };
    });
  },
);

export const inviteAgent = operation(
  {
    needs: "administer",
    summary: "Makes a token that enrols one agent. A name or labels given here are the only ones that it can take",
    request: HOST.partial()
      .extend({ expiresInMs: z.int().min(1).max(YEAR_MS).default(TOKEN_LIFE_MS), sharedWith: OTHERS.optional() })
      .strict(),
    answer: TOKEN,
  },
  (needs, caller, { name, labels, expiresInMs, sharedWith }) =>
    needs.catalog.edit((editor) => {
      const [by, expiresAt] = [caller.name, editor.nowMs + expiresInMs];
      const terms = { name, labels, by, namespaces: namespacesFor(needs, caller, sharedWith) };
      editor.audit({ by, action: "agent.invite", target: name ?? "*", detail: labels && labelsText(labels) });
      return {
        token: enrolmentTokens(needs.catalog).issue(editor.in(DEFAULT_NAMESPACE), terms, expiresAt),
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
  (needs, _caller, request) =>
    needs.in().catalog.edit((editor) => {
      const { catalog, keys } = needs.in();
      const terms = enrolmentTokens(catalog).redeem(editor, request.token);
      if (!terms) throw new Refusal("unauthorized", BAD_TOKEN);
      const {
        name = request.name ?? request.host,
        labels = request.labels ?? {},
        namespaces = [DEFAULT_NAMESPACE],
        by,
      } = terms;
      if (!AGENT_NAME.test(name)) throw new Refusal("invalid", "The host's name cannot be an agent's. Give a --name.");
      if ((request.name ?? name) !== name || labelsText(request.labels ?? labels) !== labelsText(labels))
        throw new Refusal("forbidden", `The token is for the name ${name} and the labels "${labelsText(labels)}".`);
      const agent = { id: newId(catalog, name, namespaces), name, labels, namespaces };
      refuseNamesakes(catalog, agent, "Choose another --name, or remove that one first.");
      put(editor, agent);
      audit(editor, agent, { by, action: "agent.enrol", detail: labelsText(labels) });
      return { name, labels, key: keys.create(editor, { name: AGENT_KEY_PREFIX + agent.id, roles: ["agent"] }, by) };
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
  (needs, caller, request) =>
    needs.catalog.edit((editor) => {
      const before = findAgent(needs, caller, request);
      const seen = request.replaces && labelsText(request.replaces);
      demandUnchanged(seen, labelsText(before.labels), `The labels of ${before.name} have changed meanwhile.`);
      const agent = { ...before, labels: request.labels };
      put(editor, agent);
      audit(editor, agent, { by: caller.name, action: "agent.label", detail: labelsText(agent.labels) });
      return { name: agent.name, labels: agent.labels };
    }),
);

export const shareAgent = operation(
  {
    needs: "administer",
    isServerWide: true,
    summary: "Replaces the other namespaces that an agent serves. It finishes what it has begun for them",
    request: AS_SEEN.extend({ sharedWith: OTHERS }),
    answer: HOST.extend({ sharedWith: OTHERS }),
  },
  (needs, caller, request) =>
    needs.catalog.edit((editor) => {
      const before = findAgent(needs, caller, request);
      const agent = { ...before, namespaces: namespacesFor(needs, caller, request.sharedWith) };
      refuseNamesakes(needs.catalog, agent, "Remove that one first.");
      put(editor, agent);
      const left = before.namespaces.filter((name) => !agent.namespaces.includes(name));
      audit(editor, agent, { by: caller.name, action: "agent.share" });
      audit(editor, { ...agent, namespaces: left }, { by: caller.name, action: "agent.remove" });
      return { name: agent.name, labels: agent.labels, sharedWith: agent.namespaces.slice(1) };
    }),
);

export const removeAgent = operation(
  { needs: "administer", summary: "Removes an agent and revokes its key", request: AS_SEEN, answer: HOST },
  async (needs: Needs & { leases: Leases }, caller, request) => {
    const { id, name, labels } = await needs.catalog.edit((editor) => {
      const agent = findAgent(needs, caller, request);
      audit(editor, agent, { by: caller.name, action: "agent.remove" });
      unenrol(needs, editor, agent, caller.name);
      return agent;
    });
    await needs.leases.end(id);
    await needs.server.store.agents.forget(id);
    return { name, labels };
  },
);
