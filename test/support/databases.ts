import { randomUUID } from "node:crypto";
import { afterAll, describe, onTestFinished } from "vitest";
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
  const database = url.pathname.slice(1);
  await queryAt(serverUrl, `CREATE DATABASE ${database}`);
  defer(
    async () =>
      void (await queryAt(serverUrl, `DROP DATABASE ${database} ${name === "PostgreSQL" ? "WITH (FORCE)" : ""}`)),
  );
  return url.href;
}

/** A suite for each database. One without a URL is skipped, except in CI. */
export function describeDatabases(names: DatabaseName[], suite: (name: DatabaseName) => void) {
  for (const name of names) describe.skipIf(!DATABASE_URLS[name] && !process.env.CI)(name, () => suite(name));
}

export type StoreName = DatabaseName | "SQLite";

/** A suite for each kind of store that a server runs on. */
export function describeStores(suite: (name: StoreName) => void) {
  describe("SQLite", () => suite("SQLite"));
  describeDatabases(["PostgreSQL", "MySQL"], suite);
}

/** The options with which `baton serve` gets an empty store of that kind. */
export async function storeArgs(name: StoreName, defer: Defer = onTestFinished) {
  return name === "SQLite" ? [] : ["--db", await newDatabase(name, defer)];
}

/** Runs one statement on a connection of its own. */
export async function queryAt<Row>(url: string, sql: string) {
  const database = await connectTo(url);
  return database.read((connection) => connection.query<Row>(sql)).finally(() => database.close());
}

/** For `beforeAll`: gives a `defer` whose work is done, last first, after the suite that calls this. */
export function deferToSuiteEnd(): Defer {
  const cleanUps: Parameters<Defer>[0][] = [];
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });
  return (cleanUp) => void cleanUps.unshift(cleanUp);
}
