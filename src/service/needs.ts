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

/** The parts of a server. An operation takes those that it needs, a caller and a request. */
export interface Needs {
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
