import { Keys } from "../access/keys.ts";
import { SECRET_PREFIX, Secrets, type SecretsKeys } from "../access/secrets.ts";
import { Catalog } from "../catalog/catalog.ts";
import type { Dialect } from "../catalog/dialect.ts";
import { guardOf } from "../catalog/guarded.ts";
import { NAMESPACE, namespaceMadeAt } from "../catalog/namespaces.ts";
import { isQueuePaused } from "../catalog/paused-queues.ts";
import { Submissions } from "../catalog/submissions.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { type Clock, systemClock } from "../runtime/clock.ts";
import { Definitions } from "../runtime/definitions.ts";
import { Evaluations } from "../runtime/evaluations.ts";
import { Runtime, type RuntimeOptions } from "../runtime/runtime.ts";
import type { Settings } from "../runtime/settings.ts";
import { splitName } from "../store/full-names.ts";
import { Scheduler } from "../triggers/scheduler.ts";
import { heldSinceIn, holdsState } from "./holds/holds.ts";
import { sweepDeletedNamespaces } from "./namespaces/deleting.ts";
import type { Needs } from "./needs.ts";
import { Readers } from "./readers/readers.ts";
import { sealOldRuns } from "./seal-old-runs.ts";
import { startSweeps } from "./sweeps.ts";

export interface AssemblyOptions
  extends Omit<RuntimeOptions, "clock" | "definitions" | "secrets" | "settings" | "evaluations">,
    SecretsKeys {
  clock?: Clock;
  /** A definition runs only once someone other than its author has approved it. */
  approvesDefinitions?: boolean;
  /** An admin key that is not stored, for this process's own calls. */
  adminKey?: string;
  /** The URL or file at which readers open the store. Without it, this process does all its own reading. */
  db?: string;
}

/** It is also the `Needs` of `default`. */
export interface Assembly extends Needs {
  /** Has `setUp` register dialects in each namespace, before that is first used. */
  install(setUp: (needs: Needs) => void): void;
  /** Reads the catalog and opens the keys, which must come before any run is read. */
  unlock(): Promise<void>;
  /** Unlocks, and takes up the work that the store holds. */
  open(): Promise<void>;
}

/** Puts a server's parts together. Install the dialects before opening it. */
export function assemble(options: AssemblyOptions): Assembly {
  const { store, limits, clock = systemClock, secretsKey, oldSecretsKey, onError } = options;
  store.blobs.now = () => clock.now();
  const catalog = new Catalog(store, clock);
  const secrets = new Secrets(catalog, store.keyring, { secretsKey, oldSecretsKey });
  secrets.addVariables(process.env, SECRET_PREFIX);
  const definitions: Definitions<Dialect> = new Definitions<Dialect>(
    store,
    clock,
    options.retentionMs,
    (name) => needsIn(name).definitions,
  );
  const guardedStore = store.isShared && options.db ? { url: options.db, ask: store.ask.bind(store) } : undefined;
  const settings: Settings = {
    guardOf: (namespace) => guardOf(catalog.in(namespace), guardedStore),
    hasNamespaces: catalog.cached([NAMESPACE], () => catalog.names(NAMESPACE).length > 0),
    refresh: () => catalog.refresh(),
    refreshWithin: (transaction) => catalog.refreshWithin(transaction),
    revision: () => catalog.revision,
    heldSince: heldSinceIn(catalog),
    holds: () => holdsState(catalog),
    isQueuePaused: (queue) => {
      const [namespace, name] = splitName(queue);
      return isQueuePaused(needsIn(namespace).catalog, name);
    },
  };
  // On a clock that is moved by hand, the machine's speed must not decide when a step is done.
  const evaluations = clock.elapsed && new Evaluations(limits);
  const runs: Runtime = new Runtime({
    ...options,
    clock,
    definitions,
    secrets: (name) => needsIn(name).secrets,
    settings,
    evaluations,
  });
  const scheduler: Scheduler = new Scheduler(
    {
      store,
      catalog,
      limits,
      clock,
      secrets,
      runs,
      definitions,
      in: needsIn,
      scheduler: {
        wake: () => scheduler.wake(),
        get startedAt() {
          return scheduler.startedAt;
        },
      },
    },
    onError,
  );
  const keys = new Keys(catalog, options.adminKey);
  const { db, approvesDefinitions } = options;
  const readers = db ? new Readers({ db, limits, secretsKey, approvesDefinitions }, store, clock) : undefined;
  if (readers) store.scan = (statement) => readers.scan(statement);
  const server = { store, runs, scheduler };
  const namespaces = new Map<string, Needs>();
  const setUps: ((needs: Needs) => void)[] = [];

  function needsIn(namespace = DEFAULT_NAMESPACE): Needs {
    const known = namespaces.get(namespace);
    if (known) return known;
    const own = catalog.in(namespace);
    const made: Needs = {
      namespace,
      in: needsIn,
      server,
      limits,
      clock,
      keys: keys.in(namespace),
      readers,
      store: store.in(namespace),
      runs: runs.in(namespace),
      scheduler: scheduler.in(namespace),
      catalog: own,
      secrets: secrets.in(namespace),
      submissions: new Submissions(own, approvesDefinitions ?? false),
      definitions: namespace === DEFAULT_NAMESPACE ? definitions : definitions.view(),
    };
    made.runs.pollers.madeAt = catalog.cached([NAMESPACE], () => namespaceMadeAt(own) ?? 0);
    namespaces.set(namespace, made);
    for (const setUp of setUps) setUp(made);
    return made;
  }

  function install(setUp: (needs: Needs) => void): void {
    setUps.push(setUp);
    for (const each of namespaces.values()) setUp(each);
  }

  const needs = needsIn();
  let unlocking: Promise<void> | undefined;
  function unlock(): Promise<void> {
    const write = (): Promise<void> => secrets.unlock().then(() => sealOldRuns(needs));
    unlocking ??= catalog.refresh().then(() => runs.onceWritable(write, () => {}));
    return unlocking;
  }

  async function open(): Promise<void> {
    await unlock();
    await catalog.refresh();
    await runs.retention.shrinkAtStart();
    await runs.open();
    startSweeps(needs);
    sweepDeletedNamespaces(needs);
  }
  return { ...needs, install, unlock, open };
}
