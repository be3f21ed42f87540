import * as z from "zod";
import { ADMIN, stateOf } from "../../access/keys.ts";
import { ANONYMOUS, type Grant, may, ROLES } from "../../access/principal.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import { demandUnchanged, Refusal } from "../../runtime/refusal.ts";
import { operation } from "../operation.ts";
import { NOTHING, SEEN_TIME, TIME, timeOrNull } from "../shapes.ts";

const GIVEN_ROLES = [...ROLES.keys()].filter((role) => role !== "agent");
/** The audit gives these to others. */
const RESERVED_NAMES = [ADMIN.name, ANONYMOUS.name, "server"];
const MAX_LIFE_MS = 100 * 365 * 86_400_000;

const PATTERNS = z
  .array(z.string().regex(/^[ -~]{1,150}$/, "Expected a name or a pattern with *, in ASCII"))
  .min(1)
  .max(100);
const CREATE = z.strictObject({
  name: z
    .string()
    .regex(/^\w[\w.@+-]{0,99}$/, "Expected up to 100 letters, digits and . @ + - _")
    .toLowerCase()
    .refine((name) => !RESERVED_NAMES.includes(name), "That name is Baton's own"),
  roles: z
    .array(z.string().regex(/^[\w-]{1,100}$/, "Expected letters, digits, - and _"))
    .max(100)
    .refine(
      (roles) => roles.some((role) => GIVEN_ROLES.includes(role)),
      `Give at least one of ${GIVEN_ROLES.join(", ")}`,
    )
    .refine((roles) => !roles.includes("agent"), "An agent gets its key by enrolling"),
  flows: PATTERNS.optional(),
  queues: PATTERNS.optional(),
  expiresInMs: z.int().min(1).max(MAX_LIFE_MS).optional(),
});

export const GRANT = z.object({
  name: z.string(),
  namespace: z.string().optional().describe("Where its roles hold, unless that is default"),
  roles: z.array(z.string()),
  flows: z.array(z.string()).nullable().describe("Null for all"),
  queues: z.array(z.string()).nullable(),
});
const KEY = GRANT.extend({
  state: z.enum(["valid", "expired", "revoked"]),
  createdAt: TIME.nullable(),
  createdBy: z.string(),
  expiresAt: TIME.nullable(),
});
const NAMED = z.strictObject({ name: z.string() });
const CREATED = GRANT.extend({ key: z.string().describe("It is shown only this once"), expiresAt: TIME.nullable() });

export type KeyJson = z.output<typeof KEY>;
export type CreatedKey = z.output<typeof CREATED>;

export function grantJson({ name, namespace, roles, flows, queues }: Grant): z.output<typeof GRANT> {
  const place = namespace && namespace !== DEFAULT_NAMESPACE && { namespace };
  return { name, ...place, roles: [...roles], flows: flows ? [...flows] : null, queues: queues ? [...queues] : null };
}

/** A limit that would not hold is refused, not stored. */
function refuseEmptyLimits(grant: Grant): void {
  if (may(grant, "administer") && (grant.flows || grant.queues))
    throw new Refusal("invalid", "An admin can make any key, so it cannot be limited to flows or queues.");
  if (may(grant, "work") && grant.flows && !grant.queues)
    throw new Refusal("invalid", "A worker gets tasks of any flow from its queues, so limit its queues too.");
}

export const listKeys = operation(
  { needs: "administer", summary: "Lists the keys", request: NOTHING, answer: z.array(KEY) },
  async ({ catalog, keys, clock }) => {
    await catalog.refresh();
    return Array.from(keys.all(), ([name, record]) => ({
      ...grantJson({ ...record.grant, name }),
      state: stateOf(record, clock.now()),
      createdAt: timeOrNull(record.createdAt),
      createdBy: record.createdBy,
      expiresAt: timeOrNull(record.expiresAt),
    }));
  },
);

export const createKey = operation(
  { needs: "administer", summary: "Makes a key", request: CREATE, answer: CREATED },
  async ({ catalog, keys, clock }, caller, { expiresInMs, ...grant }) => {
    refuseEmptyLimits(grant);
    const expiresAt = expiresInMs && clock.now() + expiresInMs;
    const key = await catalog.edit((editor) => keys.create(editor, grant, caller.name, expiresAt));
    return { ...grantJson({ ...grant, namespace: caller.namespace }), key, expiresAt: timeOrNull(expiresAt) };
  },
);

export const revokeKey = operation(
  {
    needs: "administer",
    summary: "Ends a key, its tokens and the sign-ins under its name",
    request: NAMED.extend({ createdAt: SEEN_TIME.describe("Gives 409 unless the key was made at this time") }),
    answer: NAMED,
  },
  async ({ catalog, keys }, caller, request) => {
    // Only the names that Baton makes, which have a colon, keep their case.
    const name = request.name.includes(":") ? request.name : request.name.toLowerCase();
    await catalog.edit((editor) => {
      demandUnchanged(request.createdAt, keys.madeAt(name), `Another key has been made as "${name}" meanwhile.`);
      keys.revoke(editor, name, caller.name);
    });
    return { name };
  },
);
