import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { baton } from "../support/cli.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

test("with a certificate and key the server speaks HTTPS, which a client checks", async () => {
  const cwd = tempFolder();
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=baton -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", `${request} -keyout key.pem -out cert.pem`.split(" "), { cwd, stdio: "ignore" });
  const server = await startServer({ cwd, args: ["--tls-cert", "cert.pem", "--tls-key", "key.pem"] });
  expect(server.url).toMatch(/^https:/);
  expect((await server.baton("runs", "--ca", "cert.pem")).stdout).toBe("No runs.\n");
  expect((await server.baton("runs")).stderr).toMatch(/self.signed certificate/);
  for (const [args, message] of [
    [["--tls-cert", "cert.pem"], "Give both"],
    [["--tls-cert", "cert.pem", "--tls-key", "cert.pem"], "are not a PEM certificate and its key"],
    [["--oidc-issuer", "http://127.0.0.1:1"], "needs --oidc-issuer, --oidc-client-id"],
    [["--oidc-issuer", "http://127.0.0.1:1", "--oidc-client-id", "a", "--oidc-role", "g=Red/author"], "NAMESPACE/ROLE"],
  ]) {
    const { code, stderr } = await baton(["serve", "--port", "0", "--data", "other", ...args], { cwd });
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  }
});

test("a revoked admin key stays revoked across a restart, until its file is deleted", async () => {
  const server = await startServer();
  expect((await server.baton("keys", "revoke", "admin")).stderr).toContain("is the only admin");
  await server.baton("keys", "create", "second", "--role", "admin");
  await server.baton("keys", "revoke", "admin");
  await server.restart();
  expect([(await server.request("GET", "/v1/runs")).status, server.process.output.stderr]).toEqual([
    401,
    expect.stringContaining("is revoked"),
  ]);
  rmSync(join(server.data, "admin.key"));
  await server.restart();
  expect(readFileSync(join(server.data, "admin.key"), "utf8")).not.toContain(server.key);
  expect((await server.baton("runs")).code).toBe(0);
});

describeDatabases(["PostgreSQL"], (name) => {
  test("a key that one server makes or revokes counts on the others, a departed server's own too", async () => {
    const args = ["--db", await newDatabase(name)];
    const [one, other] = await Promise.all([startServer({ args }), startServer({ args })]);
    const { key } = (await one.request("POST", "/v1/keys", { name: "ci", roles: ["viewer"] })).body;
    const use = async (given) =>
      (await fetch(`${other.url}/v1/runs`, { headers: { authorization: `Bearer ${given}` } })).status;
    expect([await use(key), await use(one.key)]).toEqual([200, 200]);
    const own = (await one.request("GET", "/v1/keys")).body.find((listed) => listed.name.endsWith(one.data));
    for (const revoked of ["ci", own.name]) await one.request("POST", "/v1/keys/revoke", { name: revoked });
    await expect.poll(async () => [await use(key), await use(one.key)], { timeout: 20_000 }).toEqual([401, 401]);
  });
});

test("the commands that delete, remove and revoke do so, and say so", async () => {
  const server = await startServer();
  const { token } = (await server.request("POST", "/v1/agents/tokens", {})).body;
  await server.request("POST", "/v1/agent/enrol", { token, host: "one" });
  await server.request("PUT", "/v1/secrets/key", { value: "x" });
  await server.request("POST", "/v1/keys", { name: "CI", roles: ["viewer"] });
  const lines = ["agents remove one", "secrets delete key", "keys revoke CI"];
  expect(await Promise.all(lines.map((line) => server.baton(...line.split(" "))))).toMatchObject(
    [/removed/, /deleted/, /revoked/].map((word) => ({ code: 0, stdout: expect.stringMatching(word) })),
  );
  for (const path of ["/v1/agents", "/v1/secrets"]) expect((await server.request("GET", path)).body).toEqual([]);
});

test("an agent says which file is damaged", async () => {
  const cwd = tempFolder({ ".baton-agent/agent.json": "" });
  const { code, stderr } = await baton(["agent", "--server", "http://127.0.0.1:1"], { cwd });
  expect([code, stderr]).toEqual([2, expect.stringContaining("agent.json is damaged")]);
});
