import { steadyClock } from "../runtime/clock.ts";
import { storeClock } from "../runtime/cluster/store-clock.ts";
import { type Assembly, type AssemblyOptions, assemble } from "../service/assemble.ts";
import type { Store } from "../store/store.ts";
import { localProcesses } from "./local-processes.ts";
import { openStoreAt } from "./open-store.ts";

/** A server's parts on what `--db` names. On a shared store they tell time by the database, as the others there do. */
export async function assembleAt(
  db: string | undefined,
  optionsFor: (store: Store) => Omit<AssemblyOptions, "store" | "clock">,
): Promise<Assembly> {
  const store = await openStoreAt(db);
  return assemble({
    ...optionsFor(store),
    store,
    clock: store.isShared ? await storeClock(store, steadyClock) : undefined,
    processes: store.isShared ? await localProcesses() : undefined,
  });
}
