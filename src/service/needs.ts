import type { Keys } from "../access/keys.ts";
import type { Secrets } from "../access/secrets.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Dialect } from "../catalog/dialect.ts";
import type { Submissions } from "../catalog/submissions.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Definitions } from "../runtime/definitions.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Store } from "../store/store.ts";
import type { Scheduler } from "../triggers/scheduler.ts";
import type { Readers } from "./readers/readers.ts";

/** The parts of a server, as one namespace sees them. An operation takes those of its caller's namespace, the caller and a request. */
export interface Needs {
  namespace: string;
  /** Another namespace's. It must exist. Default: `default`. */
  in(namespace?: string): Needs;
  /** The parts that see every namespace, for what is the server's own business. */
  server: { store: Store; runs: Runtime; scheduler: Scheduler; consoleUrl?: string };
  store: Store;
  limits: Limits;
  clock: Clock;
  runs: Runtime;
  scheduler: Scheduler;
  definitions: Definitions<Dialect>;
  catalog: Catalog;
  submissions: Submissions;
  secrets: Secrets;
  keys: Keys;
  /** Unset for a store in memory, and inside a reader. */
  readers?: Readers;
  /** Set while a read may still be left to a reader. It counts bytes against the read budget, and throws past that. */
  charge?(bytes: number): void;
}
