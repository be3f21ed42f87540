import type { FlowNeeds } from "../flow/dialect.ts";
import { installFlows, withFlows } from "../flow/install.ts";
import { systemClock } from "../runtime/clock.ts";
import { assemble } from "../service/assemble.ts";
import type { ReaderCalls } from "../service/dialect-api.ts";
import type { Call, ReaderSettings, ServerState } from "../service/readers/messages.ts";
import { PICTURE_CALLS } from "../service/runs/picture/follow.ts";
import type { Database } from "../store/database.ts";
import { Store } from "../store/store.ts";
import { DIALECTS, dialectInstaller } from "./dialects.ts";
import { ROUTES, TRIGGER_ROUTES } from "./routes/table.ts";

export type Answerer = (call: Call & ServerState) => Promise<unknown>;

/** Puts together a server that is never opened: it has no timers or executors, and migrates nothing. */
export function answererOn(database: Database, { db, ...settings }: ReaderSettings): Answerer {
  let aheadMs = 0;
  const clock = { ...systemClock, now: () => Date.now() + aheadMs };
  const store = new Store(database);
  const parts = assemble({ ...settings, store, clock, executors: {}, onError() {} });
  parts.install(installFlows);
  parts.install(dialectInstaller());
  const calls: ReaderCalls<FlowNeeds> = Object.assign(
    { ...ROUTES, ...TRIGGER_ROUTES, ...PICTURE_CALLS },
    ...DIALECTS.map(({ readerCalls }) => readerCalls(settings.limits)),
  );
  // The server has done all the waiting that a call asks for.
  parts.runs.hasDrained = true;

  return async ({ name, caller, input, polls = [], nowMs, dataKeys }) => {
    parts.runs.pollers.merge(polls);
    aheadMs = nowMs - Date.now();
    for (const [id, key] of dataKeys) store.keyring.keys.set(id, key);
    await parts.catalog.refresh();
    const call = calls[name];
    if (!call) throw new Error(`A reader has no call "${name}"`);
    return call(withFlows(parts.in(caller.namespace)), caller, input as never);
  };
}
