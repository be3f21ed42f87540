import { serialize as serializeCookie } from "cookie";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod";
import { SESSION_LIFE_MS } from "../../access/keys.ts";
import type { Oidc } from "../../access/oidc.ts";
import type { Person } from "../../access/oidc-person.ts";
import { rolesByNamespace } from "../../access/principal.ts";
import { linkTickets } from "../../access/sign-in-links.ts";
import { hasNamespace } from "../../catalog/namespaces.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { BAD_LINK, makeSignInLink, signIn, signOut } from "../../service/sessions/sessions.ts";
import type { Api } from "../api.ts";
import { cookieOf, credentialOf, type Gate, SESSION_COOKIE } from "../gate.ts";
import { HTTP_ROUTES } from "./table.ts";

const DEPARTURE_COOKIE = "baton_sign_in";
const DEPARTURE_LIFE_MS = 10 * 60_000;
/** Carries the reason to the sign-in page. In the address, any link could put words on that page. */
const REFUSAL_COOKIE = "baton_refusal";
/** A browser drops a cookie past 4 KiB, and nginx refuses an answer whose headers are. */
const MAX_REFUSAL_BYTES = 2000;
const CALLBACK = "/auth/oidc/callback";

/** Lax lets the cookie come along when a link or the provider leads here. The gate refuses other sites' requests. */
function setCookie(gate: Gate, reply: FastifyReply, name: string, value: string, lifeMs: number): void {
  const secure = gate.originOf(reply.request).startsWith("https:");
  const options = { path: "/", httpOnly: true, sameSite: "lax", secure, maxAge: lifeMs / 1000 } as const;
  reply.header("set-cookie", serializeCookie(name, value, options));
}

/** How a browser signs in with a key, and out. */
export function sessionRoutes(api: Api, gate: Gate, hasOidc: boolean): void {
  const { needs } = api;
  const links = linkTickets(needs.catalog);

  api.route(
    {
      at: "GET /v1/session/methods",
      needs: "public",
      summary: "Says how one can sign in",
      answer: z.object({
        oidc: z.boolean(),
        refusal: z.string().optional().describe("Why this browser's last sign-in through the provider failed"),
      }),
    },
    async ({ request }) => {
      const refusal = cookieOf(request, REFUSAL_COOKIE);
      return { oidc: hasOidc, refusal: refusal && Buffer.from(refusal, "base64url").toString() };
    },
  );

  api.bindOne(HTTP_ROUTES, "POST /v1/session", {}, async (body, { principal, request, reply }) => {
    // The gate slows down whoever guesses.
    if ("key" in body) await gate.pass(request, body.key);
    else await gate.look(request, body.ticket, BAD_LINK, () => links.peek(body.ticket, needs.clock.now()));
    return signIn(needs, principal, body, request.ip, (secret) =>
      setCookie(gate, reply, SESSION_COOKIE, secret, SESSION_LIFE_MS),
    );
  });

  api.bindOne(HTTP_ROUTES, "POST /v1/session/links", { status: 201 }, (_, { principal, request }) =>
    makeSignInLink(
      api.partsIn(principal.namespace),
      principal,
      {},
      credentialOf(request) ?? "",
      gate.originOf(request),
    ),
  );

  api.bindOne(HTTP_ROUTES, "DELETE /v1/session", {}, async (_, { principal, request, reply }) => {
    await signOut(needs, principal, {}, cookieOf(request, SESSION_COOKIE));
    setCookie(gate, reply, SESSION_COOKIE, "", 0);
    return {};
  });
}

/** The two pages that a browser passes through. All that lasts between them is in a cookie, so any server takes the second. */
export function oidcRoutes(
  app: FastifyInstance,
  { catalog, keys }: Needs,
  gate: Gate,
  oidc: Oidc,
  explain: (error: unknown) => { message: string },
): void {
  const config = { access: "public", isLinkedTo: true } as const;

  function errorHandler(error: Error, request: FastifyRequest, reply: FastifyReply): void {
    if (!request.headers.accept?.includes("text/html")) throw error;
    const refusal = Buffer.from(explain(error).message).toString("base64url", 0, MAX_REFUSAL_BYTES);
    setCookie(gate, reply, REFUSAL_COOKIE, refusal, DEPARTURE_LIFE_MS);
    reply.redirect("/sign-in?oidc=refused");
  }

  app.get("/auth/oidc", { config, errorHandler }, async (request, reply) => {
    const { url, departure } = await oidc.begin(gate.originOf(request) + CALLBACK);
    const { state, nonce, verifier } = departure;
    setCookie(gate, reply, DEPARTURE_COOKIE, [state, nonce, verifier].join("."), DEPARTURE_LIFE_MS);
    return reply.redirect(url.href);
  });

  function arrive(request: FastifyRequest): Promise<Person> {
    const [state, nonce, verifier] = cookieOf(request, DEPARTURE_COOKIE)?.split(".") ?? [];
    if (!state || !nonce || !verifier)
      throw new Refusal("unauthorized", "The sign-in took too long, or began in another browser. Begin it again.");
    return oidc.finish(new URL(request.url, gate.originOf(request)), { state, nonce, verifier });
  }

  app.get(CALLBACK, { config, errorHandler }, async (request, reply) => {
    const { grant, notes } = await arrive(request);
    const how = `With OpenID Connect, from ${request.ip}${notes.length > 0 ? `. ${notes.join(" ")}` : ""}`;
    const secret = await catalog.edit((editor) => {
      const named = [...rolesByNamespace(grant).keys()];
      if (named.some((name) => hasNamespace(catalog, name))) return keys.signIn(editor, grant, how);
      throw new Refusal(
        "forbidden",
        `${grant.name} has roles only in ${named.join(", ")}, which an admin must create.`,
      );
    });
    setCookie(gate, reply, DEPARTURE_COOKIE, "", 0);
    setCookie(gate, reply, SESSION_COOKIE, secret, SESSION_LIFE_MS);
    return reply.redirect("/sign-in?oidc=done");
  });
}
