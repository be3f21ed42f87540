import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";
import { startServer } from "../support/server.ts";

test("the document and the manual have every route under /v1, however it was added", async () => {
  const served = [];
  const listen = ({ fastify }) =>
    fastify.addHook("onRoute", ({ method, url }) => void (url.startsWith("/v1") && served.push(`${method} ${url}`)));
  subscribe("fastify.initialization", listen);
  const { request } = await openApp({ hasScheduler: true, agentLeaseMs: 60_000 }).finally(() =>
    unsubscribe("fastify.initialization", listen),
  );
  const { paths } = (await request("GET", "/v1/openapi.json", undefined, {})).body;
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.replace(/\{(\w+)\}/g, ":$1")}`),
  );
  expect(served).toContain("POST /v1/runs/:id/retry");
  expect(described.sort()).toEqual(served.sort());
  const manual = readFileSync(new URL("../../docs/api.md", import.meta.url), "utf8");
  const written = served.map((route) => `\`${route.replace(/:(\w+)/g, (_, name) => name.toUpperCase())}\``);
  expect(written.filter((route) => !manual.includes(route))).toEqual([]);
});

test("a route is described by the schemas that check it", async () => {
  const { paths } = (await (await openApp()).request("GET", "/v1/openapi.json")).body;
  const { parameters, requestBody, responses } = paths["/v1/runs/{id}/resolve"].post;
  expect(parameters).toMatchObject([{ name: "id", in: "path", required: true }]);
  expect(requestBody.content["application/json"].schema).toMatchObject({
    required: ["task", "as", "reason"],
    properties: { output: { type: "object" } },
    additionalProperties: false,
  });
  expect(responses[200].content["application/json"].schema.required).toContain("attempts");
  expect(paths["/v1/runs"].get.parameters.map(({ name }) => name)).toContain("since");
  const ids = Object.values(paths).flatMap((methods) => Object.values(methods).map(({ operationId }) => operationId));
  expect(new Set(ids).size).toBe(ids.length);
});

test("the built server, whose files lie elsewhere, gives the document with the package's version", async () => {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  const { status, body } = await (await startServer()).request("GET", "/v1/openapi.json");
  expect([status, body.info]).toEqual([200, { title: "Baton", version }]);
});
