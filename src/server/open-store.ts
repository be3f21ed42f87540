import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { connectTo, isDatabaseUrl } from "../store/connect.ts";
import { openSqlite } from "../store/drivers/sqlite/sqlite.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { openStore, type Store } from "../store/store.ts";

/** Opens what `--db` names, or without it a store in memory. */
export async function openStoreAt(db: string | undefined): Promise<Store> {
  if (db === undefined || db === ":memory:") return openStore(openSqlite(":memory:"));
  try {
    if (isDatabaseUrl(db)) return await openStore(await connectTo(db));
    // Runs hold users' data. SQLite gives its other files the mode of this one.
    if (!existsSync(db)) writeFileSync(db, "", { flag: "a", mode: 0o600 });
    return await openStore(openSqlite(resolve(db)));
  } catch (error) {
    if (error instanceof StoreUnavailable) throw error;
    // A URL is not repeated, since it may hold a password.
    throw new StoreUnavailable(
      `Cannot open the ${isDatabaseUrl(db) ? "database" : `store ${db}`}: ${(error as Error).message}`,
    );
  }
}
