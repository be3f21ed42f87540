import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { expect, test } from "vitest";
import { Oidc } from "../../src/access/oidc.ts";
import { ROLES } from "../../src/access/principal.ts";
import { bearer, openGuarded } from "./rig.ts";

const LET_IN = 299;

/** A server whose routes are all listed, and answer LET_IN in place of doing anything. */
async function openHollow(options, more = (_app) => {}) {
  const routes = [];
  function watch({ fastify }) {
    fastify.addHook("onRoute", ({ method, url }) => void routes.push({ method, url }));
    fastify.addHook("preHandler", (_request, reply) => void reply.code(LET_IN).send());
  }
  subscribe("fastify.initialization", watch);
  const server = await openGuarded({
    hasScheduler: true,
    oidc: new Oidc({}),
    agentLeaseMs: 60_000,
    hasConsole: true,
    ...options,
  });
  unsubscribe("fastify.initialization", watch);
  more(server.app);
  await server.app.ready();
  const callers = [["nobody", {}]];
  for (const role of ROLES.keys()) callers.push([role, bearer((await server.as(`some-${role}`, role)).key)]);
  callers.push(["limited", bearer((await server.as("limited", "author", { flows: ["a*"] })).key)]);

  const lines = [];
  for (const { method, url } of routes) {
    const admitted = [];
    for (const [caller, headers] of callers) {
      const { status } = await server.request(method, url.replace(/:\w+|\*/g, "1"), undefined, headers);
      expect(status, `${caller} at ${method} ${url}`).toBeOneOf([LET_IN, caller === "nobody" ? 401 : 403]);
      if (status === LET_IN) admitted.push(caller);
    }
    lines.push(`${url} ${method}: ${admitted.join(" ")}`);
  }
  return lines.sort();
}

// A new route fails this until someone has read who it lets in. "limited" is an author that is limited to some flows.
// "nobody" has no key, on a server with --anonymous-conductor.
test("every route lets in the callers that its list names, and no others", async () => {
  await expect(`${(await openHollow({ anonymousConductor: true })).join("\n")}\n`).toMatchFileSnapshot("routes.txt");
});

test("F30: by default, a caller without a key reaches only what is public", async () => {
  const open = (await openHollow({})).filter((line) => line.includes("nobody") && !/health\S* HEAD/.test(line));
  const isPage = (route) => /^\/(assets\/:name|[\w-]*(\/\*)?) GET$/.test(route) && route !== "/health GET";
  expect(open.map((line) => line.split(": ")[0]).filter((route) => !isPage(route))).toEqual([
    "/actuator/health GET",
    "/actuator/health/liveness GET",
    "/actuator/health/readiness GET",
    "/api/health GET",
    "/api/token POST",
    "/auth/oidc GET",
    "/auth/oidc/callback GET",
    "/health GET",
    "/v1/agent/enrol POST",
    "/v1/hooks/:flow/:trigger POST",
    "/v1/hooks/:namespace/:flow/:trigger POST",
    "/v1/openapi.json GET",
    "/v1/session POST",
    "/v1/session/methods GET",
  ]);
});

test("a route that says nothing is for admins", async () => {
  expect(await openHollow({}, (app) => app.get("/new", () => ({})))).toContain("/new GET: admin");
});
