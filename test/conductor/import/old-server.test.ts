import { once } from "node:events";
import { createServer } from "node:http";
import { pipeline, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { newKey } from "../../../src/access/credentials.ts";
import { readInventory } from "../../../src/conductor/import/inventory.ts";
import { OldServer } from "../../../src/conductor/import/old-server.ts";
import { hasPassed, verify } from "../../../src/conductor/import/verify.ts";
import { DEFAULT_LIMITS } from "../../../src/expressions/limits.ts";
import { baton } from "../../support/cli.ts";
import { tempFolder } from "../../support/folder.ts";
import { task, workflow } from "./definitions.ts";

/** `answer` gives a status, a body and headers. */
async function serve(answer) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    seen.push({ call: `${method} ${url}`, headers, body: await text(request) });
    const [status, body, sent = {}] = answer(request);
    response.writeHead(status, sent);
    if (body instanceof Readable) pipeline(body, response, () => {});
    else response.end(typeof body === "string" ? body : JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}

const guarded = ({ url, headers }) =>
  url === "/api/token" ? [200, { token: "pass" }] : headers["x-authorization"] === "pass" ? [200, []] : [401, {}];

test.each(["", "/", "/api", "/api/"])("a URL may end in %j, and a server may lack a scheduler", async (end) => {
  const { url, seen } = await serve(({ url }) => (url.includes("scheduler") ? [404, {}] : [200, []]));
  const server = new OldServer(`${url.replace("//", "//me:p%40ss@")}/old${end}`, {});
  expect(await readInventory(server)).toEqual({ task: [], workflow: [], handler: [], schedule: undefined });
  expect(seen[0]).toMatchObject({
    call: "GET /old/api/metadata/taskdefs",
    headers: { authorization: `Basic ${btoa("me:p@ss")}` },
  });
  expect(server.url).toBe(`${url}/old/api`);
});

test("a key is traded for a token once it is asked for, unless it is Baton's", async () => {
  const { url, seen } = await serve(guarded);
  const withSecret = (secret) => new OldServer(url, { CONDUCTOR_AUTH_KEY: "id", CONDUCTOR_AUTH_SECRET: secret });
  await expect(readInventory(withSecret(newKey()))).rejects.toThrow("never sent");
  await readInventory(withSecret("old secret"));
  expect(seen.filter(({ call }) => !call.startsWith("GET"))).toMatchObject([
    { call: "POST /api/token", body: '{"keyId":"id","keySecret":"old secret"}' },
  ]);
});

test.each([
  [[200, "<html>"], "did not give JSON"],
  [[200, {}], "did not give a list"],
  [[404, {}], "answered 404"],
  [[302, "", { location: "/login" }], "redirects to /login"],
  [[500, { message: "No database" }], "answered 500: No database"],
])("a server that answers %j is named as the cause", async (answer, words) => {
  const { url, seen } = await serve(() => answer);
  await expect(readInventory(new OldServer(url, {}))).rejects.toThrow(words);
  expect(seen).toHaveLength(1);
});

test("an answer without end is given up", async () => {
  const spaces = Buffer.alloc(2 ** 20, " ");
  const endless = new Readable({ read: () => endless.push(spaces) });
  const { url } = await serve(() => [200, endless]);
  await expect(readInventory(new OldServer(url, {}))).rejects.toThrow("more than 128 MiB");
});

test("one run that is the same does not make up for one that failed to come, or was asked for by name", async () => {
  const tasks = [{ taskId: "t", taskType: "NOOP", referenceTaskName: "a", status: "COMPLETED", seq: 1 }];
  const workflowDefinition = workflow("w", [task("a", "NOOP")]);
  const good = { workflowId: "good", status: "COMPLETED", createTime: 1, workflowDefinition, tasks };
  async function passes(other, selection = {}) {
    const { url } = await serve(({ url }) => {
      if (url.includes("/search")) return [200, { results: [{ workflowId: "good" }, { workflowId: "other" }] }];
      return url.includes("/good") ? [200, good] : url.includes("/other") ? other : [200, []];
    });
    const chosen = { count: 5, ...selection };
    return hasPassed(await verify(new OldServer(url, {}), chosen, DEFAULT_LIMITS), chosen);
  }
  expect(await passes([404, {}])).toBe(true);
  expect(await passes([500, {}])).toBe(false);
  expect(await passes([404, {}], { ids: ["good", "other"] })).toBe(false);
  expect(await passes([404, {}], { workflows: ["w", "mistyped"] })).toBe(false);
});

test("a search that finds nothing or fails says what to do without an index", async () => {
  for (const answer of [
    [200, { totalHits: 0, results: [] }],
    [500, {}],
  ]) {
    const { url } = await serve(({ url }) => (url.includes("search") ? answer : [200, []]));
    await expect(verify(new OldServer(url, {}), { count: 5 }, DEFAULT_LIMITS)).rejects.toThrow(/index is off.*--id/);
  }
});

test("Baton's key is not sent when both servers have one address", async () => {
  const { url, seen } = await serve(() => [200, []]);
  const cwd = tempFolder({ ".baton/admin.key": newKey(), ".baton/server.url": url.replace("127.0.0.1", "localhost") });
  const { code, stderr } = await baton(["import", `${url}/api`], { cwd });
  expect([code, stderr, seen]).toEqual([2, expect.stringContaining("--server"), []]);
});

test("Baton's key is not tried at the default port, where Conductor may be", async () => {
  const { url, seen } = await serve(() => [200, []]);
  const { code, stderr } = await baton(["import", url], { cwd: tempFolder(), env: { BATON_KEY: newKey() } });
  expect([code, stderr, seen]).toEqual([2, "No Baton server uses this folder. Name one with --server.\n", []]);
});
