import * as z from "zod";
import { secretName } from "../../access/secrets.ts";
import { SECRET_NAME } from "../../expressions/secret-name.ts";
import { operation } from "../operation.ts";
import { NOTHING, SEEN_TIME, TIME, timeOrNull } from "../shapes.ts";

export const NAME_OF_SECRET = z.string().regex(SECRET_NAME, "A secret's name is up to 100 letters, digits, - and _");
export const VALUE_OF_SECRET = z
  .string()
  .regex(/\S/, "A secret cannot be blank")
  .max(64 * 1024, "A secret is up to 64 KiB");

const NAMED = z.object({ name: z.string() });
const SET_AT = SEEN_TIME.describe("Gives 409 unless it was last set at this time");
const SECRET = NAMED.extend({
  source: z.enum(["store", "environment"]),
  setBy: z.string().nullable(),
  setAt: TIME.nullable(),
  usable: z.boolean().describe("This server's key opens it"),
  waiting: z.number().optional().describe("How many notifications the listener that it sets up has yet to take"),
});

export type SecretJson = z.output<typeof SECRET>;

/** No operation gives a value. */
export const listSecrets = operation(
  { needs: "define", summary: "Lists the secrets' names", request: NOTHING, answer: z.array(SECRET) },
  async ({ catalog, secrets, store }) => {
    await catalog.refresh();
    const all = secrets.list();
    const backlogs = all.some(({ name }) => name.endsWith("_LISTENER")) ? await store.publicationBacklogs() : [];
    const waiting = new Map(backlogs.map(({ receiver, depth }) => [secretName(receiver), Number(depth)]));
    return all.map(({ name, source, by = null, at, isUsable }) => ({
      name,
      source,
      setBy: by,
      setAt: timeOrNull(at),
      usable: isUsable,
      ...(waiting.has(name) && { waiting: waiting.get(name) }),
    }));
  },
);

export const setSecret = operation(
  {
    needs: "administer",
    summary: "Stores a secret",
    request: z.strictObject({ name: NAME_OF_SECRET.transform(secretName), value: VALUE_OF_SECRET, setAt: SET_AT }),
    answer: NAMED,
  },
  async ({ secrets }, caller, { name, value, setAt }) => {
    await secrets.set(name, value, caller.name, setAt);
    return { name: secretName(name) };
  },
);

export const deleteSecret = operation(
  {
    needs: "administer",
    summary: "Deletes a stored secret",
    request: z.strictObject({ name: NAME_OF_SECRET, setAt: SET_AT }),
    answer: NAMED,
  },
  async ({ secrets }, caller, { name, setAt }) => {
    await secrets.delete(name, caller.name, setAt);
    return { name: secretName(name) };
  },
);
