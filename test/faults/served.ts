import { beforeAll } from "vitest";
import { conductorApi } from "../conductor/api.ts";
import { deferToSuiteEnd, storeArgs } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

export const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

/** One real server on that kind of store for a whole suite, whose tests must use queues of their own or leave them empty. */
export function servedOn(store) {
  const defer = deferToSuiteEnd();
  const served = { server: undefined, api: conductorApi((...request) => served.server.request(...request)) };
  beforeAll(async () => {
    served.server = await startServer({ args: await storeArgs(store, defer), defer });
  });
  return served;
}

/** The most that any window of that length holds. */
export function busiestWindow(momentsMs, windowMs) {
  return Math.max(...momentsMs.map((from) => momentsMs.filter((at) => at >= from && at < from + windowMs).length));
}
