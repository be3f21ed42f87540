import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { Refusal } from "../runtime/refusal.ts";
import { foldCase } from "../store/letter-case.ts";
import type { Condition } from "../store/search.ts";

/** Every route needs one of these. `work` is what a worker does, and `execute` what an agent does. */
export type Power = "read" | "operate" | "define" | "work" | "execute" | "administer";

export const ROLES = new Map<string, readonly Power[]>([
  ["viewer", ["read"]],
  ["operator", ["read", "operate"]],
  ["author", ["read", "operate", "define"]],
  ["worker", ["work"]],
  ["agent", ["execute"]],
  ["admin", ["read", "operate", "define", "work", "administer"]],
]);

/** What a key or a sign-in allows. A role that is not in ROLES counts only for approvals that name it. */
export interface Grant {
  readonly name: string;
  /** Where its roles hold. Default: `default`. */
  readonly namespace?: string;
  /** One that is written NAMESPACE/ROLE holds there instead. */
  readonly roles: readonly string[];
  /** Patterns, in which `*` is any text. Unset for all. */
  readonly flows?: readonly string[];
  readonly queues?: readonly string[];
}

/** Who is calling. */
export interface Principal extends Grant {
  /** Where it acts, and where its roles hold. */
  readonly namespace: string;
  /** All those that it may act in, if not just that one. An admin of `default` has all, and administers the server. */
  readonly namespaces?: readonly string[] | "all";
  readonly hasKey: boolean;
  /** For the audit: `MCP` if an assistant calls with the key. */
  readonly via?: string;
  /** Since it was let in. */
  isRevoked?(): boolean;
}

/** Its roles count only on the routes that take a caller without a key. */
export const ANONYMOUS: Principal = {
  name: "anonymous",
  namespace: DEFAULT_NAMESPACE,
  hasKey: false,
  roles: ["author", "worker"],
};

export function rolesByNamespace({ namespace = DEFAULT_NAMESPACE, roles }: Grant): Map<string, string[]> {
  const found = new Map<string, string[]>();
  for (const written of roles) {
    const [role = "", where = namespace] = written.split("/").reverse();
    found.set(where, [...(found.get(where) ?? []), role]);
  }
  return found;
}

/** Whose share of the server a call counts against. A team can make any number of keys, so they all have one share. */
export function shareOf({ namespace, name }: Principal): string {
  return namespace === DEFAULT_NAMESPACE ? `${namespace}/${name}` : namespace;
}

export function may({ roles }: Pick<Grant, "roles">, power: Power): boolean {
  return roles.some((role) => ROLES.get(role)?.includes(power));
}

export function rolesWith(...powers: Power[]): string[] {
  return [...ROLES].filter(([, held]) => powers.some((power) => held.includes(power))).map(([role]) => role);
}

/** Refuses a caller who has none of the powers. */
export function demand(grant: Grant, ...powers: Power[]): void {
  if (powers.some((power) => may(grant, power))) return;
  if (grant.roles.length === 0)
    throw new Refusal("forbidden", `${grant.name} has no role in the namespace ${grant.namespace}. Choose another.`);
  const needed = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(rolesWith(...powers));
  throw new Refusal("forbidden", `This needs the role ${needed}, and ${grant.name} has ${grant.roles.join(", ")}.`);
}

export interface Access {
  /** Of several, any one is enough. `nothing` takes any key, and `public` needs none. */
  needs: Power | readonly Power[] | "nothing" | "public";
  /** It cannot keep to some flows, so a key that is limited to some may not use it. */
  ignoresFlows?: boolean;
  /** It concerns every namespace, so it is for the admins of `default`. */
  isServerWide?: boolean;
}

export function authorise(caller: Principal, { needs, ignoresFlows, isServerWide }: Access): void {
  if (isServerWide && caller.namespaces !== "all")
    throw new Refusal("forbidden", "This concerns the whole server, so it needs an admin of the namespace default.");
  if (needs !== "nothing" && needs !== "public") demand(caller, ...(typeof needs === "string" ? [needs] : needs));
  if (ignoresFlows && caller.flows)
    throw new Refusal("forbidden", `This concerns all flows, and ${caller.name} is limited to some.`);
}

/** One of Baton's own roles is also held by those above it. An admin, who could give itself any role, holds them all. */
export function holdsRole(grant: Pick<Grant, "roles">, role: string): boolean {
  const isIncluded = ROLES.get(role)?.every((power) => may(grant, power)) ?? false;
  return isIncluded || grant.roles.includes(role) || may(grant, "administer");
}

type Names = "flows" | "queues";

/** Case is ignored, as it is in the store's search. */
function fits(pattern: string, name: string): boolean {
  const [first = "", ...rest] = foldCase(pattern).split("*");
  const [text, last] = [foldCase(name), rest.pop()];
  if (last === undefined) return text === first;
  let at = text.startsWith(first) ? first.length : -1;
  for (const part of rest) {
    const found = at < 0 ? -1 : text.indexOf(part, at);
    at = found < 0 ? -1 : found + part.length;
  }
  return at >= 0 && text.length - last.length >= at && text.endsWith(last);
}

export function reaches(grant: Pick<Grant, Names>, names: Names, name: string): boolean {
  return grant[names]?.some((pattern) => fits(pattern, name)) ?? true;
}

export function demandReach(grant: Grant, names: Names, name: string): void {
  if (!reaches(grant, names, name))
    throw new Refusal("forbidden", `${grant.name} is limited to the ${names} ${grant[names]?.join(", ")}.`);
}

/** Every flow may use a queue, so a caller who is limited to some flows reaches only the queues that are named for it. */
export function reachesQueue(grant: Grant, queue: string): boolean {
  return grant.queues ? reaches(grant, "queues", queue) : !grant.flows;
}

export function demandQueue(grant: Grant, queue: string): void {
  demandReach(grant, "queues", queue);
  if (!reachesQueue(grant, queue))
    throw new Refusal("forbidden", `Any flow may use this queue, and ${grant.name} is limited to some.`);
}

/** Narrows a search to the flows that the caller reaches. */
export function reachCondition({ flows }: Grant): Condition {
  const of = flows?.map((pattern): Condition => ({ is: "like", field: "run.flow", parts: pattern.split("*") }));
  return of ? { is: "any", of } : { is: "all", of: [] };
}
