import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { baton } from "../support/cli.ts";
import { DATABASE_URLS, describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";

/** It signed the test databases' certificate, which names 127.0.0.1 alone. `.ci/database ca` prints it. */
const CA = process.env.TEST_DATABASE_CA;

const changed = (url, parts) => Object.assign(new URL(url), parts).href;

function strangerCa() {
  const cwd = tempFolder();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -keyout key -out ca";
  execFileSync("openssl", request.split(" "), { cwd, stdio: "pipe" });
  return join(cwd, "ca");
}

test.each([
  ["redis://baton:secret@127.0.0.1/0", "must begin with postgres:// or mysql://"],
  ["jdbc:mysql://baton:secret@127.0.0.1/baton", "must begin with postgres:// or mysql://"],
  ["mysql://baton:secret@127.0.0.1", "must name a database"],
  ["mysql://baton:secret@127.0.0.1/baton?useSSL=true", 'no option "useSSL"'],
  ["mysql://baton:secret@127.0.0.1/baton?ssl-mode=yes", "ssl-mode must be one of"],
  ["mysql://baton:secret%@127.0.0.1/baton", "%25"],
  ["postgres://baton:secret/@127.0.0.1/baton", "%2F"],
  ["postgres://baton:12/secret@127.0.0.1/baton", "%2F"],
  ["postgres://baton:12?secret@127.0.0.1/baton", "%3F"],
  ["postgres://baton:#secret@127.0.0.1/baton", "%23"],
])("%s is refused before connecting, without its password", async (url, advice) => {
  const { message } = await connectTo(url).catch((error) => error);
  expect(message).toContain(advice);
  expect(message).not.toContain("secret");
});

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const isPostgres = name === "PostgreSQL";
  const serverUrl = DATABASE_URLS[name];

  async function refusal(url) {
    const { code, stdout, stderr } = await baton(["serve", "--port", "0", "--db", url], { cwd: tempFolder() });
    expect([code === 0, stdout, stderr.trim().split("\n").length]).toEqual([false, "", 1]);
    return stderr;
  }

  test("a server names the database that is missing", async () => {
    expect(await refusal(changed(serverUrl, { pathname: "/no_such_database" }))).toMatch(
      /database "no_such_database" does not exist|Unknown database 'no_such_database'/,
    );
  });

  // These need the settings that `.ci/database` gives a database.
  describe.skipIf(!CA && !process.env.CI)("with a password or TLS", () => {
    test("a password may hold any character, and a wrong one is not repeated", async () => {
      const [username, secret] = [`user_${randomBytes(4).toString("hex")}`, "p@ss/wörd#% :"];
      const url = changed(await newDatabase(name), { username, password: encodeURIComponent(secret) });
      await queryAt(serverUrl, `CREATE USER ${username} ${isPostgres ? "PASSWORD" : "IDENTIFIED BY"} '${secret}'`);
      onTestFinished(async () => void (await queryAt(serverUrl, `DROP USER ${username}`)));
      if (!isPostgres) await queryAt(serverUrl, `GRANT ALL ON ${new URL(url).pathname.slice(1)}.* TO ${username}`);
      if (name === "MySQL")
        await expect(queryAt(`${url}?allowPublicKeyRetrieval=false`, "SELECT 1")).rejects.toThrow("Add ?ssl-mode=");
      expect(await queryAt(url, "SELECT 1 AS one")).toEqual([{ one: 1 }]);

      const message = await refusal(changed(url, { password: "not-the-one" }));
      expect(message).toMatch(new RegExp(`(password authentication failed|Access denied) for user .${username}`));
      expect(message).not.toContain("not-the-one");
    });

    const modes = isPostgres
      ? { off: "disable", on: "require", ca: "verify-ca", identity: "verify-full" }
      : { off: "DISABLED", on: "REQUIRED", ca: "VERIFY_CA", identity: "VERIFY_IDENTITY" };
    async function isEncrypted(mode, ca, hostname = "127.0.0.1") {
      const search = new URLSearchParams({
        ...(mode && { [isPostgres ? "sslmode" : "ssl-mode"]: modes[mode] }),
        ...(ca && { [isPostgres ? "sslrootcert" : "ssl-ca"]: ca }),
      });
      const sql = isPostgres
        ? 'SELECT cipher AS "Value" FROM pg_stat_ssl WHERE pid = pg_backend_pid()'
        : "SHOW SESSION STATUS LIKE 'Ssl_cipher'";
      return Boolean((await queryAt(changed(serverUrl, { hostname, search }), sql))[0].Value);
    }

    test("the URL turns TLS on and off", async () => {
      expect(await isEncrypted("off")).toBe(false);
      expect(await isEncrypted("on")).toBe(true);
      expect(await isEncrypted("identity", CA)).toBe(true);
      expect(await isEncrypted(undefined, CA)).toBe(true);
      expect(await isEncrypted("ca", CA, "localhost")).toBe(true);
    });

    test("a certificate of another CA, or for another name, is refused", async () => {
      const stranger = strangerCa();
      for (const mode of [undefined, "on", "ca", "identity"])
        await expect(isEncrypted(mode, stranger)).rejects.toThrow(/unable to verify|self-signed/);
      await expect(isEncrypted("identity")).rejects.toThrow(/unable to verify|self-signed/);
      await expect(isEncrypted("identity", CA, "localhost")).rejects.toThrow("does not match");
      await expect(isEncrypted(undefined, CA, "localhost")).rejects.toThrow("does not match");
    });
  });
});
