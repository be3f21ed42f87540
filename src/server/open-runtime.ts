import { steadyClock } from "../runtime/clock.ts";
import { storeClock } from "../runtime/cluster/store-clock.ts";
import { Runtime, type RuntimeOptions } from "../runtime/runtime.ts";
import type { Store } from "../store/store.ts";
import { localProcesses } from "./local-processes.ts";
import { openStoreAt } from "./open-store.ts";

/** A runtime on what `--db` names. On a shared store it tells time by the database, as the others there do. */
export async function runtimeAt(
  db: string | undefined,
  optionsFor: (store: Store) => Omit<RuntimeOptions, "store" | "clock">,
): Promise<Runtime> {
  const store = await openStoreAt(db);
  return new Runtime({
    ...optionsFor(store),
    store,
    clock: store.isShared ? await storeClock(store, steadyClock) : undefined,
    processes: store.isShared ? await localProcesses() : undefined,
  });
}
