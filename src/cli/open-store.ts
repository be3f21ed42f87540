import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Refusal } from "../runtime/refusal.ts";
import { openStore } from "../store/sql-store.ts";
import { openSqlite } from "../store/sqlite.ts";
import { type Store, StoreUnavailable } from "../store/store.ts";

/** Opens what `--db` names, or without it a store in memory. */
export async function openStoreAt(db: string | undefined): Promise<Store> {
  if (db === undefined || db === ":memory:") return openStore(openSqlite(":memory:"));
  // The URL is not repeated, since it may hold a password.
  if (/^\w+:\/\//.test(db)) throw new Refusal("invalid", "--db takes the path of a SQLite file, not a URL.");
  try {
    // Runs hold users' data. SQLite gives its other files the mode of this one.
    if (!existsSync(db)) writeFileSync(db, "", { flag: "a", mode: 0o600 });
    return await openStore(openSqlite(resolve(db)));
  } catch (error) {
    if (error instanceof StoreUnavailable) throw error;
    throw new StoreUnavailable(`Cannot open the store ${db}: ${(error as Error).message}`);
  }
}
