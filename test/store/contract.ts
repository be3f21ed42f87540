import { afterEach, beforeEach, describe } from "vitest";
import { openStore } from "../../src/store/sql-store.ts";
import { describeCatalog } from "./contract/catalog.ts";
import { describeLocks } from "./contract/locks.ts";
import { describeLogs } from "./contract/logs.ts";
import { describeQueues } from "./contract/queues.ts";
import { describeRuns } from "./contract/runs.ts";
import { describeSharing } from "./contract/sharing.ts";
import { describeTransactions } from "./contract/transactions.ts";
import { idOf } from "./records.ts";

/**
 * What every store must do. `open` makes an empty database for one test, and gives a function that connects to it,
 * as often as the test restarts.
 */
export function describeStore(name, open, { isShared = false } = {}) {
  describe(name, () => {
    const subject = {
      isShared,
      store: undefined,
      connect: undefined,
      write: (...changes) => subject.store.transaction((transaction) => transaction.writeRuns(changes, 2000)),
      async read(number, since = 0) {
        const versions = new Map([[idOf(number), since]]);
        return (await subject.store.transaction((transaction) => transaction.readRunsSince(versions)))[0];
      },
      async reopen(whileClosed) {
        await subject.store.close();
        await whileClosed?.();
        subject.store = await openStore(await subject.connect());
      },
    };
    beforeEach(async ({ onTestFinished }) => {
      subject.connect = await open(onTestFinished);
      subject.store = await openStore(await subject.connect());
    });
    afterEach(() => subject.store.close());

    for (const part of [
      describeTransactions,
      describeRuns,
      describeQueues,
      describeLocks,
      describeLogs,
      describeCatalog,
      describeSharing,
    ])
      part(subject);
  });
}
