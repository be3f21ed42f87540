import { randomUUID } from "node:crypto";
import { describe, onTestFinished } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import type { Defer } from "./folder.ts";

/** Each URL is of an account that may create databases. `.ci/database start NAME` prints one. */
export const DATABASE_URLS = {
  PostgreSQL: process.env.TEST_POSTGRES_URL,
  MySQL: process.env.TEST_MYSQL_URL,
  MariaDB: process.env.TEST_MARIADB_URL,
};
export type DatabaseName = keyof typeof DATABASE_URLS;

/** Gives the URL of an empty database, which is dropped after the test. */
export async function newDatabase(name: DatabaseName, defer: Defer = onTestFinished) {
  const serverUrl = DATABASE_URLS[name];
  if (!serverUrl) throw new Error(`The tests were given no URL for ${name}`);
  const url = new URL(serverUrl);
  url.pathname = `/test_${randomUUID().replaceAll("-", "")}`;
  async function administer(sql: string) {
    const server = await connectTo(serverUrl as string);
    await server.read((connection) => connection.execute(sql)).finally(() => server.close());
  }
  await administer(`CREATE DATABASE ${url.pathname.slice(1)}`);
  defer(() => administer(`DROP DATABASE ${url.pathname.slice(1)} ${name === "PostgreSQL" ? "WITH (FORCE)" : ""}`));
  return url.href;
}

/** A suite for each database. One without a URL is skipped, except in CI. */
export function describeDatabases(names: DatabaseName[], suite: (name: DatabaseName) => void) {
  for (const name of names) describe.skipIf(!DATABASE_URLS[name] && !process.env.CI)(name, () => suite(name));
}
