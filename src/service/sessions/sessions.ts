import * as z from "zod";
import { hashOf } from "../../access/credentials.ts";
import { BAD_KEY } from "../../access/keys.ts";
import { linkTickets, signInLink } from "../../access/sign-in-links.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { GRANT, grantJson } from "../keys/keys.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { NOTHING } from "../shapes.ts";

export const BAD_LINK = 'The link is wrong, used or too old. "baton console" prints a new one.';

const SESSION = GRANT.extend({
  administersServer: z.boolean().optional().describe("Set for an admin of default who is in another namespace"),
});

/** Gives its hash. A token or a sign-in must not be a way to outlast itself. */
function demandKey({ keys }: Needs, given: string): string {
  const pass = keys.pass(given);
  if (pass?.keyHash === hashOf(given)) return pass.keyHash;
  throw new Refusal("unauthorized", pass ? "Sign in with a key, not with a token." : BAD_KEY);
}

export const getSession = operation(
  { needs: "nothing", summary: "Says who is calling", request: NOTHING, answer: SESSION },
  async (_needs, caller) => {
    const shown = grantJson(caller);
    return shown.namespace && caller.namespaces === "all" ? { ...shown, administersServer: true } : shown;
  },
);

export const signIn = operation(
  {
    needs: "public",
    summary: "Trades a key, or a link's ticket, for a cookie that lasts 12 hours",
    request: z.union([z.strictObject({ key: z.string().trim() }), z.strictObject({ ticket: z.string() })]),
    answer: GRANT,
  },
  async (needs, _caller, request, address: string, keepSecret: (secret: string) => void) => {
    const { catalog, keys } = needs;
    const { grant, secret } = await catalog.edit((editor) => {
      const keyHash =
        "key" in request ? demandKey(needs, request.key) : linkTickets(catalog).redeem(editor, request.ticket);
      const grant = keyHash && keys.grantOf(keyHash, editor.nowMs);
      if (!grant) throw new Refusal("unauthorized", BAD_LINK);
      const how = `With a ${"key" in request ? "key" : "link"}, from ${address}`;
      return { grant, secret: keys.signIn(editor, grant, how, keyHash) };
    });
    keepSecret(secret);
    return grantJson(grant);
  },
);

export const makeSignInLink = operation(
  {
    needs: "read",
    summary: "Makes a link that signs a browser in as this key, once",
    request: NOTHING,
    answer: z.object({ url: z.string() }),
  },
  async (needs, _caller, _request, key: string, origin: string) => {
    demandKey(needs, key);
    return { url: await signInLink(needs.catalog, origin, key) };
  },
);

export const signOut = operation(
  { needs: "nothing", summary: "Ends the cookie's sign-in", request: NOTHING, answer: NOTHING },
  async ({ catalog, keys }, _caller, _request, secret: string | undefined) => {
    if (secret) await catalog.edit((editor) => keys.signOut(editor, secret));
    return {};
  },
);
