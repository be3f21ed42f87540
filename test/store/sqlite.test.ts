import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { openStore } from "../../src/store/store.ts";
import { describeStore } from "./contract.ts";
import { created, head } from "./records.ts";

const folder = mkdtempSync(join(tmpdir(), "baton-store-"));
afterAll(() => rmSync(folder, { recursive: true }));
const newFile = () => join(mkdtempSync(join(folder, "db-")), "baton.db");

describeStore(
  "SQLite",
  (_, file = newFile()) =>
    () =>
      openSqlite(file),
);

async function open(file) {
  const database = openSqlite(file);
  const store = await openStore(database);
  onTestFinished(() => store.close());
  const pragma = async (text) => (await database.read((connection) => connection.query(`PRAGMA ${text}`)))[0];
  const write = (run) => store.transaction((transaction) => transaction.writeRuns([created(run)], 1));
  return { store, pragma, write };
}

test("every commit is synced to a write-ahead log, also in a file that exists already", async () => {
  const file = newFile();
  await (await open(file)).store.close();
  const { pragma } = await open(file);
  expect(await pragma("journal_mode")).toEqual({ journal_mode: "wal" });
  expect(await pragma("synchronous")).toEqual({ synchronous: 2 });
});

test("a second opener is refused until the first has closed, while other programs may read", async () => {
  const file = newFile();
  const first = await open(file);
  expect(() => openSqlite(file)).toThrow(`Another Baton is using ${file}`);
  await first.write(head(1));
  const reader = new Sqlite(file, { readonly: true });
  expect(reader.prepare("SELECT status FROM runs").all()).toEqual([{ status: "running" }]);
  reader.close();
  await first.store.close();
  expect(await (await open(file)).store.listRuns({ limit: 9 })).toEqual([head(1)]);
});

test("a full disk is a fault that may pass, and changes nothing", async () => {
  const { store, pragma, write } = await open(newFile());
  const large = head(1, { input: { text: "x".repeat(1_000_000) } });
  await pragma("max_page_count = 1");
  await expect(write(large)).rejects.toThrow(StoreUnavailable);
  expect(await store.listRuns({ limit: 9 })).toEqual([]);
  await pragma("max_page_count = 100000");
  await write(large);
  expect(await store.listRuns({ limit: 9 })).toHaveLength(1);
});

test("a link to the file does not get past the lock", async () => {
  const [file, link] = [newFile(), newFile()];
  symlinkSync(file, link);
  const first = openSqlite(link);
  expect(() => openSqlite(file)).toThrow("Another Baton is using");
  await first.close();
});
