import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { restoreDatabase, restoreFile } from "../../src/server/restore.ts";
import { serverHold } from "../../src/service/holds/holds.ts";
import { eventually, follow, startAgent, startFlow, until } from "../agent/rig.ts";
import { openApp } from "../support/app.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const MARKER = "ada-lovelace-4711";

function filesWith(folder, text) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return files.filter((name) => readFileSync(join(folder, name)).includes(text));
}

test("an erased run leaves no file with its data on a server, or on an agent that was offline", async () => {
  const server = await startServer();
  const agent = await startAgent(server, "one");
  const write = "echo $WHO | tee note";
  const task = `run: "${write}", env: { WHO: "\${{ inputs.who }}" }, output_files: [note]`;
  const source = `inputs: { who: { default: x } }\ntasks: { a: { ${task} }, b: { ${task}, agent: one } }`;
  const other = await startFlow(server, source);
  const { id } = (await server.request("POST", "/v1/runs", { flow: "f", input: { who: MARKER }, once: MARKER })).body;
  for (const run of [other, follow(server, id)]) expect((await run.ended()).status).toBe("succeeded");
  const brief = await startFlow(
    server,
    'retention: 1s\ntasks: { a: { run: "true" }, b: { run: "true", agent: one } }',
    "g",
  );
  await brief.ended();
  await eventually(() => [server, agent].every(({ data }) => !existsSync(join(data, "work", brief.id))));
  await agent.kill();
  expect(filesWith(agent.data, MARKER)).not.toEqual([]);
  expect((await server.baton("erase", id)).stderr).toContain("Add --yes");
  expect((await server.baton("erase", id, "--yes")).stdout).toBe(`Erased the run ${id} of f.\n`);
  expect(filesWith(server.data, MARKER)).toEqual([]);
  await agent.start();
  await eventually(() => !existsSync(join(agent.data, "work", id)));
  for (const { data } of [server, agent]) expect(readdirSync(join(data, "work"))).toEqual([other.id]);
});

test("a restore keeps out who was shut out, erases again, and repeats nothing by itself", async () => {
  const server = await startServer();
  const post = async (path, body = {}, namespace = "default", key = server.key) => {
    const headers = {
      authorization: `Bearer ${key}`,
      "content-type": "application/json",
      "baton-namespace": namespace,
    };
    const response = await fetch(server.url + path, { method: "POST", headers, body: JSON.stringify(body) });
    return { ...(await response.json().catch(() => ({}))), code: response.status };
  };
  const makeKey = async (name, namespace) => (await post("/v1/keys", { name, roles: ["viewer"] }, namespace)).key;
  const codeOf = async (key) =>
    (await fetch(`${server.url}/v1/runs`, { headers: { authorization: `Bearer ${key}` } })).status;
  for (const name of ["team", "closed"]) await post("/v1/namespaces", { name, allowServer: true });
  const keys = [
    await makeKey("stays"),
    await makeKey("reused"),
    await makeKey("a", "team"),
    await makeKey("a", "closed"),
  ];
  const [used, enrolled] = [await post("/v1/agents/tokens"), await post("/v1/agents/tokens")];
  await post("/v1/agent/enrol", { token: enrolled.token, host: "removed" });
  await post("/v1/flows", { file: "g.yaml", source: "inputs: { who: {} }\ntasks: { a: { signal: go } }" });
  const personal = await post("/v1/runs", { flow: "g", input: { who: MARKER } });
  const busy = await startFlow(server, `tasks: { a: { run: "echo begun | tee -a count; ${until("go")}" } }`);
  await busy.logged(/begun/);
  expect((await server.baton("backup", "copy.db")).code).toBe(0);

  writeFileSync(join(server.data, "work", busy.id, "go"), "");
  await busy.ended();
  await post("/v1/keys/revoke", { name: "reused" });
  keys.push(await makeKey("reused"));
  await post("/v1/keys/revoke", { name: "a" }, "team");
  await server.request("PUT", "/v1/namespaces/team", { allowServer: false });
  expect((await server.request("DELETE", "/v1/namespaces/closed")).status).toBe(200);
  await server.request("DELETE", "/v1/agents/removed");
  await post("/v1/agent/enrol", { token: used.token, host: "late" });
  await post(`/v1/runs/${personal.id}/cancel`);
  expect(await post(`/v1/runs/${personal.id}/erase`)).toMatchObject({ done: true });
  expect((await server.baton("restore", "copy.db")).stderr).toContain("Another Baton is using");

  await server.kill();
  const { stdout, stderr } = await server.baton("restore", "copy.db");
  expect(stdout, stderr).toContain(busy.id);
  expect(existsSync(/kept as (.*)\.\n/.exec(stdout)[1])).toBe(true);
  await server.restart();
  await server.process.printed(/on hold.*baton release/);
  expect(await Promise.all(keys.map(codeOf))).toEqual([200, 401, 401, 401, 401]);
  expect((await server.request("GET", "/v1/agents")).body).toEqual([]);
  expect((await server.request("GET", "/v1/namespaces")).body).toContainEqual(
    expect.objectContaining({ name: "team", allowServer: false }),
  );
  expect((await post("/v1/agent/enrol", { token: used.token, host: "again" })).code).toBe(401);
  expect(await post("/v1/release")).toMatchObject({ code: 200, holds: [] });
  expect(await busy.ended()).toMatchObject({ status: "failed", attempts: [{ cause: "lost" }] });
  expect(readFileSync(join(server.data, "work", busy.id, "count"), "utf8")).toBe("begun\n");
  await eventually(async () => (await server.request("GET", `/v1/runs/${personal.id}`)).status === 404);
});

test("a bad backup changes nothing, and a store that cannot be read is replaced with a warning", async () => {
  const folder = tempFolder({ empty: "", text: "no database, but long enough to have a header".repeat(9) });
  const [good, later, short, store] = ["good", "later", "short", "baton.db"].map((name) => join(folder, name));
  await (await openApp({ db: good })).close();
  for (const file of [later, short, store]) copyFileSync(good, file);
  new Sqlite(later).exec("INSERT INTO migrations VALUES (999)").close();
  truncateSync(short, statSync(short).size / 2);
  const before = readFileSync(store);
  for (const name of ["empty", "text", "short"])
    await expect(restoreFile(join(folder, name), store)).rejects.toThrow("is not a sound Baton store");
  await expect(restoreFile(later, store)).rejects.toThrow("Upgrade Baton");
  expect(readFileSync(store).equals(before)).toBe(true);
  expect(readdirSync(folder).filter((name) => /restoring|replaced/.test(name))).toEqual([]);
  copyFileSync(join(folder, "text"), store);
  const { kept, unknown } = await restoreFile(good, store);
  expect(unknown).toContain("cannot be read");
  expect(readFileSync(kept, "utf8")).toContain("no database");
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("a database into which a dump was loaded takes the revocations of the old one, and a hold", async () => {
    const [old, url] = [await newDatabase(name), await newDatabase(name)];
    await expect(restoreDatabase(url, old)).rejects.toThrow("holds no Baton store");
    const [first, copy] = [await openApp({ db: old }), await openApp({ db: url })];
    const { key } = (await first.request("POST", "/v1/keys", { name: "gone", roles: ["viewer"] })).body;
    const entry = first.needs.catalog.get("key", "gone");
    await copy.needs.catalog.edit((editor) => editor.put(entry));
    await first.request("POST", "/v1/keys/revoke", { name: "gone" });
    await Promise.all([first.close(), copy.close()]);
    expect(await restoreDatabase(url, old)).toMatchObject({ revoked: ["gone"], unknown: undefined });
    const { request, needs } = await openApp({ db: url });
    expect((await request("GET", "/v1/runs", undefined, { authorization: `Bearer ${key}` })).status).toBe(401);
    expect(serverHold(needs.catalog)).toMatchObject({ by: "restore" });
  });
});
