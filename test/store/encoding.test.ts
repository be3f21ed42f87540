import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { openStoreAt } from "../../src/server/assemble-at.ts";
import { DATABASE_URLS, describeDatabases, queryAt } from "../support/databases.ts";

describeDatabases(["PostgreSQL"], (name) => {
  test("a database that cannot hold all text is refused", async () => {
    const [server, database] = [DATABASE_URLS[name], `test_${randomUUID().replaceAll("-", "")}`];
    await queryAt(server, `CREATE DATABASE ${database} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0`);
    onTestFinished(async () => void (await queryAt(server, `DROP DATABASE ${database} WITH (FORCE)`)));
    const url = Object.assign(new URL(server), { pathname: `/${database}` });
    await expect(openStoreAt(url.href)).rejects.toThrow("Its encoding is LATIN1");
  });
});
