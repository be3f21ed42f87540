import { closeSync, existsSync, linkSync, openSync, realpathSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { sync } from "./backup.ts";
import type { Database } from "./database.ts";
import { setFileOptions } from "./drivers/sqlite/shrink.ts";
import { lockStore, openSqlite, openSqliteToRead } from "./drivers/sqlite/sqlite.ts";

const ENDINGS = ["", "-wal", "-shm", "-lock"];

/**
 * Has `prepare` work on a copy of a backup, and then puts that in the store's place with one rename. `prepare` closes
 * what it is given. The store that was there is kept under another name, which this gives.
 */
export async function replaceSqlite<T>(
  backup: string,
  store: string,
  prepare: (copy: Database, openReplaced: () => Database) => Promise<T>,
): Promise<{ result: T; kept?: string }> {
  const file = existsSync(store) ? realpathSync(store) : store;
  if (realpathSync(backup) === file) throw new Error(`${backup} is the store itself.`);
  const [lock, draft] = [lockStore(file), `${file}.restoring`];
  const deleteDraft = (): void => {
    for (const ending of ENDINGS) rmSync(draft + ending, { force: true });
  };
  try {
    deleteDraft();
    copyIfSound(backup, draft);
    const result = await prepare(openSqlite(draft), () => openSqliteToRead(file));
    if (existsSync(`${draft}-wal`)) throw new Error("The copy could not be written to its end. Is the disk full?");
    sync(draft);
    const kept = existsSync(file) ? `${file}.replaced-${new Date().toJSON().replace(/[-:.]/g, "")}` : undefined;
    if (kept) linkSync(file, kept);
    // A log that is left, as by a damaged store, would be played into the new file.
    if (kept && existsSync(`${file}-wal`)) renameSync(`${file}-wal`, `${kept}-wal`);
    for (const ending of ["-wal", "-shm"]) rmSync(file + ending, { force: true });
    sync(dirname(file));
    renameSync(draft, file);
    sync(dirname(file));
    return { result, kept };
  } finally {
    deleteDraft();
    lock.close();
  }
}

function copyIfSound(backup: string, copy: string): void {
  let source: Sqlite.Database | undefined;
  try {
    try {
      source = new Sqlite(backup, { readonly: true, fileMustExist: true });
      const verdict = source.pragma("integrity_check(1)", { simple: true });
      if (verdict !== "ok") throw new Error(String(verdict));
      source.prepare("SELECT number, revision, head FROM migrations, catalog_revision, runs");
    } catch (error) {
      throw new Error(`${backup} is not a sound Baton store: ${(error as Error).message}`);
    }
    closeSync(openSync(copy, "wx", 0o600));
    setFileOptions(source);
    source.prepare("VACUUM INTO ?").run(copy);
  } finally {
    source?.close();
  }
}
