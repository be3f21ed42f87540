// `baton backup` and `baton restore`, which work on the store itself.
import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { Refusal } from "../runtime/refusal.ts";
import { backUpSqlite } from "../store/backup.ts";
import { isDatabaseUrl } from "../store/connect.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { createDataFolder, dataPaths } from "./data-folder.ts";
import { type Restored, restoreDatabase, restoreFile } from "./restore.ts";

type Place = { data: string; db?: string };

export async function backUp(file: string, { data, db }: Place): Promise<{ file: string; bytes: number }> {
  const store = db ?? dataPaths(data).db;
  if (isDatabaseUrl(store))
    throw new Refusal("invalid", "Back up PostgreSQL with pg_dump, and MySQL with mysqldump --single-transaction.");
  if (!existsSync(store)) throw new Refusal("invalid", `There is no store at ${store}. Name its folder with --data.`);
  if (existsSync(file)) throw new Refusal("invalid", `${file} exists, and a backup never replaces a file.`);
  try {
    await backUpSqlite(store, resolve(file), async (name) => new (await import("./s3/bucket.ts")).Bucket(name));
  } catch (error) {
    throw new Refusal("unavailable", `Cannot copy ${store} to ${file}: ${(error as Error).message}`);
  }
  return { file, bytes: statSync(file).size };
}

export function restoreBackup(backup: string, place: Place): Promise<Restored> {
  return restoreTo(backup, place).catch((error: Error) => {
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      error instanceof StoreUnavailable ? "unavailable" : "invalid",
      `Nothing was restored. ${error.message}`,
    );
  });
}

async function restoreTo(backup: string, { db, data }: Place): Promise<Restored> {
  const store = db ?? dataPaths(data).db;
  if (isDatabaseUrl(backup))
    return restoreDatabase(backup, isDatabaseUrl(store) && store !== backup ? store : undefined);
  if (isDatabaseUrl(store))
    throw new Refusal("invalid", "Load the dump into a new database, and then run: baton restore NEW_URL --db OLD_URL");
  if (!existsSync(backup)) throw new Refusal("invalid", `There is no file ${backup}.`);
  if (db === undefined) createDataFolder(data);
  return restoreFile(resolve(backup), resolve(store));
}
