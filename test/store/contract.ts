import { afterEach, beforeEach, describe } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { describeAgents } from "./contract/agents.ts";
import { describeAudit } from "./contract/audit.ts";
import { describeCatalog, describeCatalogEdits } from "./contract/catalog.ts";
import { describeLocks } from "./contract/locks.ts";
import { describeLogs } from "./contract/logs.ts";
import { describeNamespaces } from "./contract/namespaces.ts";
import { describePayloads } from "./contract/payloads.ts";
import { describeQueues } from "./contract/queues.ts";
import { describeRuns } from "./contract/runs.ts";
import { describeSharing } from "./contract/sharing.ts";
import { describeTransactions } from "./contract/transactions.ts";
import { readRun } from "./records.ts";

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
      read: (number, copy = undefined) => readRun(subject.store, number, copy),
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
      describePayloads,
      describeQueues,
      describeLocks,
      describeLogs,
      describeAgents,
      describeAudit,
      describeCatalog,
      describeCatalogEdits,
      describeSharing,
      describeNamespaces,
    ])
      part(subject);
  });
}
