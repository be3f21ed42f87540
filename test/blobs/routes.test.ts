import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { Link } from "../../src/agent/link.ts";
import { filesOnServer } from "../../src/agent/run-files.ts";
import { ApiClient } from "../../src/client/client.ts";
import { listen } from "../../src/server/server.ts";
import { openApp } from "../support/app.ts";
import { chunksOf, countRows, hashOf, hashOfAll } from "./rig.ts";

const BYTES = randomBytes(900_000);
const CONTENT = { bytes: BYTES.length, sha256: hashOf(BYTES) };

async function open(options = {}, prepare = (_server) => {}) {
  const app = await openApp({ agentLeaseMs: 60_000, ...options });
  prepare(app.app.server);
  const url = new URL(await listen(app.app, "127.0.0.1", 0));
  const clientOf = (key, namespace?) => new ApiClient({ url, key, namespace });
  return { ...app, clientOf, client: clientOf(app.key) };
}

/** An agent that has claimed the one task of a new run. */
async function claimTask({ client, clientOf }, name) {
  const { token } = await client.ask("POST /v1/agents/tokens", { name });
  const agent = clientOf((await client.ask("POST /v1/agent/enrol", { token, host: name })).key);
  await client.ask("POST /v1/flows", { file: `${name}.yaml`, source: `tasks: { a: { run: ls, agent: ${name} } }` });
  await client.ask("POST /v1/runs", { flow: name });
  const report = { instance: name, isFirst: true, host: name, slots: 1, free: { command: 1 }, holding: [] };
  const [{ id, claims }] = (await agent.ask("POST /v1/agent/orders", report)).start;
  const filesOf = (claim) => filesOnServer(new Link(undefined, () => {}), agent, claim, new AbortController().signal);
  return { agent, claim: { id, claims }, filesOf, files: filesOf({ id, claims }) };
}

test("an upload passes the limit on bodies, is stored once, and is skipped only by its own namespace", async () => {
  const { client, clientOf, key, needs } = await open({ limits: { payloadBytes: 10_000 } });
  await client.ask("POST /v1/namespaces", { name: "team" });
  const file = { ...CONTENT, open: vi.fn(() => chunksOf(BYTES)) };
  await client.uploadMissing([file, file]);
  await client.uploadMissing([file]);
  expect(file.open).toHaveBeenCalledTimes(1);
  await clientOf(key, "team").uploadMissing([file]);
  expect(file.open).toHaveBeenCalledTimes(2);
  expect(await countRows(needs.store)).toMatchObject({ blobs: 1, users: 3 });
  expect(await client.upload(chunksOf(Buffer.alloc(0)))).toEqual({ bytes: 0, sha256: hashOf("") });
});

test("a file that is too large, or cannot be read, is refused with the reason and is not kept", async () => {
  const { client, needs } = await open({ limits: { fileBytes: 500_000 } });
  await expect(client.upload(chunksOf(Buffer.alloc(30_000_000)))).rejects.toMatchObject({
    status: 413,
    message: "The file is over the limit file-bytes=500000",
  });
  async function* broken() {
    yield BYTES.subarray(0, 100_000);
    throw new Error("The disk has gone");
  }
  await expect(client.upload(broken())).rejects.toMatchObject({ code: "invalid", message: "The disk has gone" });
  expect(await countRows(needs.store)).toMatchObject({ blobs: 0, users: 0 });
});

test("an upload may take longer than other requests", async () => {
  const { client, app, needs } = await open({}, (server) => Object.assign(server, { connectionsCheckingInterval: 20 }));
  async function* slow() {
    yield BYTES.subarray(0, 10);
    await vi.waitUntil(async () => (await countRows(needs.store)).loose, 20_000);
    Object.assign(app.server, { requestTimeout: 1, headersTimeout: 1 });
    await once(app.server, "clientError");
    yield BYTES.subarray(10);
  }
  expect(await client.upload(slow())).toEqual(CONTENT);
});

test("an agent reaches only the files of a run whose task it holds", async () => {
  const app = await open();
  const [one, other] = [await claimTask(app, "one"), await claimTask(app, "other")];
  expect(await one.files.keep(() => chunksOf(BYTES))).toEqual(CONTENT);
  expect(await hashOfAll(one.files.read(CONTENT.sha256))).toBe(CONTENT.sha256);
  const empty = await one.files.keep(() => chunksOf(Buffer.alloc(0)));
  expect(await hashOfAll(one.files.read(empty.sha256))).toBe(hashOf(""));
  await expect(hashOfAll(other.files.read(CONTENT.sha256))).rejects.toMatchObject({ status: 404 });
  const borrowed = other.filesOf(one.claim);
  await expect(hashOfAll(borrowed.read(CONTENT.sha256))).rejects.toMatchObject({ status: 409 });
  await expect(borrowed.keep(() => chunksOf(BYTES))).rejects.toMatchObject({ status: 409 });
  await one.agent.ask("POST /v1/agent/result", { ...one.claim, outcome: { status: "succeeded" } });
  await expect(hashOfAll(one.files.read(CONTENT.sha256))).rejects.toMatchObject({ status: 409 });
});

test("an agent's transfers outlast cut connections, and it notices damage", async () => {
  const app = await open();
  const { files } = await claimTask(app, "one");
  const large = randomBytes(3_000_000);
  let tries = 0;
  const { sha256 } = await files.keep(async function* () {
    const isFirst = ++tries === 1;
    yield* chunksOf(large.subarray(0, 1_000_000));
    if (isFirst) app.app.server.closeAllConnections();
    yield* chunksOf(large.subarray(1_000_000));
  });
  expect([tries, sha256]).toEqual([2, hashOf(large)]);

  const offsets = [];
  app.app.server.on("request", ({ url }) => offsets.push(Number(/offset=(\d+)/.exec(url)?.[1])));
  const chunks = [];
  for await (const chunk of files.read(sha256)) if (chunks.push(chunk) === 1) app.app.server.closeAllConnections();
  expect(hashOf(Buffer.concat(chunks))).toBe(sha256);
  expect(offsets.at(-1)).toBeGreaterThan(0);

  const other = randomBytes(384 * 1024).toString("base64");
  await app.needs.store.sql.execute("UPDATE blob_pieces SET body = ? WHERE n = 1", other);
  await expect(hashOfAll(files.read(sha256))).rejects.toThrow("is damaged");
});

test("a key that is limited to some flows can neither confirm nor list a file that it has not sent", async () => {
  const { client, clientOf } = await open();
  const limited = clientOf((await client.ask("POST /v1/keys", { name: "ci", roles: ["author"], flows: ["mine"] })).key);
  const { sha256 } = await client.upload(chunksOf(Buffer.from("theirs")));
  const files = [{ name: "a", listedAs: "a", mode: 0o644, sha256 }];
  const flow = (name) => ({ file: `${name}.yaml`, source: "files: [a]\ntasks: { a: { run: cat a } }", files });
  const missing = async () => (await limited.ask("POST /v1/uploads/check", { sha256: [sha256] })).missing;
  await client.ask("POST /v1/flows", flow("theirs"));
  expect(await missing()).toEqual([sha256]);
  await expect(limited.ask("POST /v1/flows", flow("mine"))).rejects.toThrow("was not uploaded");
  await expect(limited.ask("POST /v1/deploys", { flows: [flow("mine")] })).rejects.toThrow("was not uploaded");

  await client.ask("POST /v1/flows", flow("mine"));
  expect(await limited.ask("POST /v1/flows", flow("mine"))).toMatchObject({ changed: false });
  await client.ask("DELETE /v1/flows/:flow", { flow: "mine" });
  await limited.upload(chunksOf(Buffer.from("theirs")));
  expect(await missing()).toEqual([]);
  expect(await limited.ask("POST /v1/flows", flow("mine"))).toMatchObject({ changed: true });
});
