import type { Catalog } from "../catalog/catalog.ts";
import type { Dialect } from "../catalog/dialect.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Definitions } from "../runtime/definitions.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Store } from "../store/store.ts";
import type { Server } from "./kind.ts";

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
  scheduler: { wake(): void };
  definitions: Definitions<Dialect>;
}

export function serverOf({ clock, limits, secrets }: TriggerNeeds): Server {
  return { clock, limits, secret: (name) => secrets.get(name) };
}
