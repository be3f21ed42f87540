// Most tests run the routes from the source. The built server is a bundle, in which a path or a late import can break.
import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { CALLS, callOf, listRoutes, prepare, REFUSALS } from "./route-calls.ts";

test("every route answers on the built server", async () => {
  const [routes, server] = [await listRoutes(), await startServer({ env: { CONDUCTOR_ENV_KEY: "1" } })];
  const refused = {};
  for (const [method, url] of routes) {
    const response = await fetch(...(await callOf(server, method, url, await prepare(server, url))));
    if (!response.ok) refused[`${method} ${url}`] = response.status;
    await response.body?.cancel();
  }
  expect(refused).toEqual(REFUSALS);
  expect(Object.keys(CALLS).filter((route) => !routes.some((each) => each.join(" ") === route))).toEqual([]);
  expect((await server.kill("SIGTERM")).stderr).not.toContain('"level":50');
});
