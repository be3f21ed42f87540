import type { Catalog } from "../catalog/catalog.ts";
import type { Dialect } from "../catalog/dialect.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Definitions } from "../runtime/definitions.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { newEventCaller } from "../store/blobs/users.ts";
import type { Store } from "../store/store.ts";
import type { EventFiles, Server } from "./kind.ts";

/** The parts of a server that firing triggers takes. */
export interface TriggerNeeds {
  /** A namespace's, with which its triggers fire. Default: those of `default`. */
  in(namespace?: string): TriggerNeeds;
  store: Store;
  catalog: Catalog;
  limits: Limits;
  clock: Clock;
  secrets: { get(name: string): string | undefined };
  runs: Runtime;
  scheduler: { wake(): void; readonly startedAt: number };
  definitions: Definitions<Dialect>;
}

export function serverOf(needs: TriggerNeeds): Server {
  const { clock, limits, secrets } = needs;
  return { clock, limits, secret: (name) => secrets.get(name), newFiles: () => newFiles(needs) };
}

function newFiles({ store, limits }: TriggerNeeds): EventFiles {
  const [holder, hashes] = [newEventCaller(), [] as string[]];
  const put: EventFiles["put"] = async (bytes, signal) => {
    const user = store.blobs.upload(store.namespace ?? DEFAULT_NAMESPACE, holder);
    const content = await store.blobs.put(user, bytes, limits, signal);
    hashes.push(content.sha256);
    return content;
  };
  return { holder, hashes, put };
}
