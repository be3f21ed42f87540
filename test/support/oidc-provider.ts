import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";
import type { Defer } from "./folder.ts";

/** A real OpenID provider, at which each account takes any password. It answers once `register` has named Baton's address. */
export async function startOidcProvider(accounts: Record<string, object>, defer: Defer = onTestFinished) {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  defer(() => listener.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${listener.address().port}`;
  return {
    issuer,
    args: ["--oidc-issuer", issuer, "--oidc-client-id", "baton"],
    env: { BATON_OIDC_CLIENT_SECRET: "shared" },
    register(url: string) {
      const provider = new Provider(issuer, {
        clients: [{ client_id: "baton", client_secret: "shared", redirect_uris: [`${url}/auth/oidc/callback`] }],
        claims: { email: ["email", "email_verified"], profile: ["groups"] },
        findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
        pkce: { required: () => true },
      });
      provider.use(async (context, next) => {
        await next();
        // Its pages would fetch a font from the internet.
        if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
      });
      listener.on("request", provider.callback());
    },
  };
}
