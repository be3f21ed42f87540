import { expect, test } from "vitest";
import { LACKS_NGINX, startNginx } from "../support/nginx.ts";
import { startServer } from "../support/server.ts";

test.skipIf(LACKS_NGINX)("a plain proxy_pass on loopback opens only the health checks", async () => {
  const server = await startServer();
  const { url } = await startNginx(server.url);
  const statuses = (paths, options) =>
    Promise.all(paths.map(async (path) => (await fetch(url + path, options)).status));
  const keyed = ["/api/metadata/workflow", "/api/secrets/s/exists", "/actuator/prometheus", "/v1/runs"];
  expect(await statuses(keyed)).toEqual([401, 401, 401, 401]);
  expect(await statuses(keyed, { headers: { authorization: `Bearer ${server.key}` } })).toEqual([200, 200, 200, 200]);
  for (const method of ["GET", "HEAD"])
    expect(await statuses(["/health", "/actuator/health"], { method })).toEqual([200, 200]);

  const signIn = await fetch(`${url}/v1/session`, { method: "POST", headers: { origin: url } });
  expect([signIn.status, await signIn.text()]).toEqual([403, expect.stringContaining("--public-url")]);
});
