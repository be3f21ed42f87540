import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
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
  ["mysql://baton:secret@127.0.0.1/baton?allowPublicKeyRetrieval=yes", "must be one of true, false"],
  ["postgres://baton:secret@127.0.0.1/baton?sslMode=require", 'no parameter "sslMode"'],
  ["postgres://baton:secret@127.0.0.1/baton?sslmode=required", "sslmode must be one of"],
  ["postgres://baton:secret@127.0.0.1/baton?sslmode=", "sslmode must be one of"],
  ["postgres://baton:secret@127.0.0.1/baton?sslmode", "needs an ="],
  ["postgres://baton:secret@127.0.0.1/baton?sslmode=verify-ca", "needs sslrootcert"],
  ["postgres://baton:secret@127.0.0.1/baton?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"],
  ["postgres://baton:secret@127.0.0.1/baton?gssencmode=require", "gssencmode must be one of"],
  ["postgres://baton:secret@127.0.0.1/baton?port=1,2", "of one length"],
  ["postgres://baton:secret@127.0.0.1:70000/baton", "port must be"],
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

  afterEach(() => void vi.unstubAllEnvs());

  /** Another address of the database. Resolves with that address. */
  async function relay(address, hidesTls = false) {
    const { hostname, port } = new URL(serverUrl);
    const server = createServer(async (client) => {
      const database = connect(Number(port), hostname);
      for (const socket of [client, database]) socket.on("error", () => {});
      if (hidesTls) {
        const [first] = await once(isPostgres ? client : database, "data");
        // MySQL's greeting has its capabilities 14 bytes after its version's end. PostgreSQL is asked in eight bytes.
        if (!isPostgres) first[first.indexOf(0, 5) + 15] &= ~8;
        if (isPostgres && first.length > 8) database.write(first);
        else client.write(isPostgres ? "N" : first);
      }
      client.pipe(database).pipe(client);
    }).listen(address);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return server.address();
  }

  test("a socket is named as the database's own clients name it", async () => {
    const { username, password, pathname } = new URL(serverUrl);
    const folder = join(tempFolder({ "a+b/empty": "" }), "a+b");
    const socket = await relay({ path: join(folder, ".s.PGSQL.7") });
    const urls = isPostgres
      ? [
          `postgres://${username}:${password}@${pathname}?host=${folder}&port=7&sslmode=require`,
          `postgresql://${username}:${password}@${encodeURIComponent(folder)}:7${pathname}`,
          `postgres://?host=${folder}&port=7&user=${username}&password=${password}&dbname=${pathname.slice(1)}`,
        ]
      : [
          `mysql://${username}:${password}@${pathname}?socket=${socket}`,
          `mysql://${username}:${password}@localhost${pathname}?socket=(${socket})`,
          `mysql://${username}:${password}@${encodeURIComponent(socket)}${pathname}`,
        ];
    for (const url of urls) expect(await queryAt(url, "SELECT 1 AS one")).toEqual([{ one: 1 }]);
  });

  test.runIf(isPostgres)("of several hosts, the first with the wanted role is used", async () => {
    const { host } = new URL(serverUrl);
    const url = serverUrl.replace(host, `${encodeURIComponent(tempFolder())},${host}`);
    for (const search of ["", "?target_session_attrs=prefer-standby"])
      expect(await queryAt(url + search, "SELECT 1 AS one")).toEqual([{ one: 1 }]);
    await expect(queryAt(`${url}?target_session_attrs=standby`, "SELECT 1")).rejects.toThrow("a read-write primary");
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
        await expect(queryAt(`${url}?ssl-mode=DISABLED&allowPublicKeyRetrieval=false`, "SELECT 1")).rejects.toThrow(
          "Add ?ssl-mode=",
        );
      expect(await queryAt(url, "SELECT 1 AS one")).toEqual([{ one: 1 }]);
      if (isPostgres) {
        expect(await queryAt(`${url}?channel_binding=require`, "SELECT 1 AS one")).toEqual([{ one: 1 }]);
        for (const unbound of [`${url}?sslmode=disable&`, `${serverUrl}?`])
          await expect(queryAt(`${unbound}channel_binding=require`, "SELECT 1")).rejects.toThrow("needs TLS");
      }

      const message = await refusal(changed(url, { password: "not-the-one" }));
      expect(message).toMatch(new RegExp(`(password authentication failed|Access denied) for user .${username}`));
      expect(message).not.toContain("not-the-one");
    });

    const modes = isPostgres
      ? { off: "disable", preferred: "prefer", on: "require", ca: "verify-ca", identity: "verify-full" }
      : { off: "DISABLED", preferred: "preferred", on: "REQUIRED", ca: "VERIFY_CA", identity: "VERIFY_IDENTITY" };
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
      expect(await isEncrypted()).toBe(true);
      expect(await isEncrypted("preferred")).toBe(true);
      expect(await isEncrypted("identity", CA)).toBe(true);
      expect(await isEncrypted(undefined, CA)).toBe(true);
      expect(await isEncrypted("ca", CA, "localhost")).toBe(true);
    });

    test("the system's authorities are those that OpenSSL is given", async () => {
      await expect(isEncrypted(undefined, "system")).rejects.toThrow(/unable to verify|self-signed/);
      vi.stubEnv("SSL_CERT_FILE", CA);
      expect(await isEncrypted(undefined, "system")).toBe(true);
      await expect(isEncrypted(undefined, "system", "localhost")).rejects.toThrow("does not match");
    });

    test("a server without TLS is used only if TLS is no more than preferred", async () => {
      const url = changed(serverUrl, { port: (await relay({ port: 0, host: "127.0.0.1" }, true)).port });
      expect(await queryAt(url, "SELECT 1 AS one")).toEqual([{ one: 1 }]);
      await expect(queryAt(`${url}?sslmode=${modes.on}`, "SELECT 1")).rejects.toThrow("does not support");
    });

    test.runIf(isPostgres)("libpq's variables and files fill in what the URL leaves out", async () => {
      const { username, port } = new URL(serverUrl);
      const home = tempFolder({ ".postgresql/root.crt": readFileSync(strangerCa(), "utf8") });
      const variables = { PGHOST: "127.0.0.1", PGPORT: port, PGUSER: username, PGSSLMODE: "require" };
      for (const [variable, value] of Object.entries(variables)) vi.stubEnv(variable, value);
      const ask = (search) =>
        queryAt(`postgres:///postgres?${search}`, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
      expect([await ask(""), await ask("sslmode=allow")]).toEqual([[{ ssl: true }], [{ ssl: false }]]);
      vi.stubEnv("HOME", home);
      await expect(ask("")).rejects.toThrow(/unable to verify|self-signed/);
      expect([await ask("sslmode=prefer"), await ask(`sslrootcert=${CA}`)]).toEqual([
        [{ ssl: false }],
        [{ ssl: true }],
      ]);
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
