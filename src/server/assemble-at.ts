import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { steadyClock } from "../runtime/clock.ts";
import { storeClock } from "../runtime/cluster/store-clock.ts";
import { type Assembly, type AssemblyOptions, assemble } from "../service/assemble.ts";
import { connectTo, isDatabaseUrl } from "../store/connect.ts";
import { openSqlite } from "../store/drivers/sqlite/sqlite.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { openStore, type Store } from "../store/store.ts";
import { localProcesses } from "./local-processes.ts";

/** A server's parts on what `--db` names. On a shared store they tell time by the database, as the others there do. */
export async function assembleAt(
  db: string | undefined,
  optionsFor: (store: Store) => Omit<AssemblyOptions, "store">,
): Promise<Assembly> {
  const store = await openStoreAt(db);
  return assemble({
    clock: store.isShared ? await storeClock(store, steadyClock) : undefined,
    ...optionsFor(store),
    store,
    processes: store.isShared ? await localProcesses() : undefined,
  });
}

/** Opens what `--db` names, or without it a store that goes with the process. */
export async function openStoreAt(db: string | undefined): Promise<Store> {
  // SQLite moves a store without a name to a temporary file once it outgrows its cache, as large files make it do.
  if (db === undefined || db === ":memory:") return openStore(openSqlite(db ?? ""));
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
