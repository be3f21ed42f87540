import { hostname } from "node:os";
import { steadyClock } from "../runtime/clock.ts";
import type { Processes } from "../runtime/cluster.ts";
import { Runtime, type RuntimeOptions } from "../runtime/runtime.ts";
import { storeClock } from "../runtime/store-clock.ts";
import type { Store } from "../store/store.ts";
import { identifySelf } from "../tasks/process-group.ts";
import { processTable } from "../tasks/process-table.ts";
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

async function localProcesses(): Promise<Processes> {
  return {
    self: { host: hostname(), ...(await identifySelf()) },
    async hasExited({ host, pid, birth }) {
      if (host !== hostname()) return false;
      const found = await processTable.find(Number(pid));
      return !found?.isLive || found.birth !== birth;
    },
  };
}
