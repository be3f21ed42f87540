import { describe, expect, test } from "vitest";
import { openApp } from "../support/app.ts";

// No test here listens on a port: `inject` stands in for the network, also where the server is open to others.

const NO_KEY = {};
const FLOW = { file: "f.yaml", source: "tasks: { job: { worker: jobs } }" };
const CONDUCTOR = "/api/metadata/workflow";

async function withFlowRun(options) {
  const app = await openApp(options);
  await app.request("POST", "/v1/flows", FLOW);
  const { body: run } = await app.request("POST", "/v1/runs", { flow: "f" });
  const isUntouched = async () => {
    expect((await app.request("GET", `/v1/runs/${run.id}`)).body).toEqual(run);
    expect((await app.request("GET", "/v1/runs")).body).toHaveLength(1);
    expect((await app.request("GET", "/v1/flows")).body).toMatchObject([{ name: "f", version: 1 }]);
    expect((await app.request("GET", `/v1/runs/${run.id}/logs`)).body.entries).toEqual([]);
  };
  return { ...app, run, isUntouched };
}

describe.each([{ anonymousConductor: true }, { host: "0.0.0.0", anonymousConductor: true }])(
  "F30 with %j",
  (options) => {
    test("every native route needs the key", async () => {
      const { request, run, key, isUntouched, clock } = await withFlowRun(options);
      for (const headers of [NO_KEY, { authorization: "Bearer wrong" }, { "x-authorization": `${key}x` }]) {
        // More wrong keys in a minute would be slowed.
        clock.advance(60_000);
        for (const [method, path, body] of [
          ["GET", "/v1/flows"],
          ["POST", "/v1/flows", { ...FLOW, file: "g.yaml" }],
          ["GET", "/v1/runs"],
          ["POST", "/v1/runs", { flow: "f" }],
          ["GET", `/v1/runs/${run.id}`],
          ["GET", `/v1/runs/${run.id}/logs`],
          ["POST", `/v1/runs/${run.id}/cancel`, {}],
        ]) {
          expect([path, (await request(method, path, body, headers)).status]).toEqual([path, 401]);
        }
      }
      await isUntouched();
    });

    test("Conductor's API shows a caller without a key nothing of flows", async () => {
      const { request, run, isUntouched } = await withFlowRun(options);
      const taskId = run.attempts[0].id;
      const result = { workflowInstanceId: run.id, taskId, status: "COMPLETED" };
      expect((await request("GET", CONDUCTOR, undefined, NO_KEY)).body).toEqual([]);
      expect((await request("GET", "/api/tasks/poll/batch/jobs?timeout=0", undefined, NO_KEY)).body).toEqual([]);
      await request("POST", `/api/tasks/${taskId}/log`, "planted", NO_KEY);
      for (const [method, path, body] of [
        ["GET", `/api/workflow/${run.id}`],
        ["GET", `/api/tasks/${taskId}`],
        ["POST", "/api/workflow/f", {}],
        ["POST", "/api/tasks", result],
        ["POST", "/api/tasks/update-v2", result],
        ["DELETE", `/api/workflow/${run.id}`],
      ]) {
        expect((await request(method, path, body, NO_KEY)).status, path).toBeOneOf([401, 404]);
      }
      await isUntouched();
    });
  },
);

test.each([
  [{}, {}, 401],
  [{ host: "localhost" }, {}, 401],
  [{ host: "::1" }, {}, 401],
  [{ anonymousConductor: true }, {}, 200],
  [{}, { "x-forwarded-for": "192.0.2.1" }, 401],
  [{}, { forwarded: "for=192.0.2.1" }, 401],
  [{ host: "0.0.0.0" }, {}, 401],
  [{ host: "::" }, {}, 401],
  [{ publicUrl: "https://baton.example" }, {}, 401],
  [{ publicUrl: "https://baton.example", anonymousConductor: true }, { host: "baton.example" }, 200],
])("with %j, a caller without a key who sends %j gets %i from Conductor's API", async (options, headers, status) => {
  const { request, key } = await openApp(options);
  expect((await request("GET", CONDUCTOR, undefined, headers)).status).toBe(status);
  expect((await request("GET", CONDUCTOR, undefined, { ...headers, "x-authorization": key })).status).toBe(200);
  expect((await request("GET", "/health", undefined, headers)).status).toBe(200);
});

test.each([
  [{}, { host: "other.example" }, 403],
  [{}, { host: "127.0.0.1.other.example:8080" }, 403],
  [{}, { host: "[::1]:8080" }, 200],
  [{}, { origin: "https://other.example" }, 403],
  [{}, { origin: "null" }, 403],
  [{}, { host: "localhost:8080", origin: "http://localhost:3000" }, 403],
  [{}, { host: "localhost:8080", origin: "http://localhost:8080" }, 200],
  [{}, { "sec-fetch-site": "cross-site" }, 403],
  [{ publicUrl: "https://baton.example" }, { host: "baton.example", origin: "https://baton.example" }, 200],
  [{ publicUrl: "https://baton.example" }, { host: "other.example" }, 403],
  [{ host: "0.0.0.0" }, { host: "baton.example" }, 200],
  [{ host: "0.0.0.0" }, { host: "baton.example", origin: "https://other.example" }, 403],
])("with %j, %j gets %i even with the key", async (options, headers, status) => {
  const { request, key } = await openApp(options);
  expect((await request("POST", "/v1/flows", FLOW, { ...headers, "x-authorization": key })).status).toBe(status);
  expect((await request("GET", "/v1/flows")).body).toHaveLength(status === 200 ? 1 : 0);
});

test("a token stands in for the key until it expires, and its expiry cannot be changed", async () => {
  const { request, key, clock } = await openApp({ host: "0.0.0.0" });
  const trade = (keySecret) => request("POST", "/api/token", { keyId: "any", keySecret }, NO_KEY);
  expect((await trade("wrong")).status).toBe(401);
  const { token } = (await trade(key)).body;
  const use = async (given) => (await request("GET", "/v1/runs", undefined, { "x-authorization": given })).status;
  expect([await use(token), await use(`9${token}`)]).toEqual([200, 401]);
  clock.advance(12 * 3_600_000);
  expect(await use(token)).toBe(401);
});
