import { beforeEach, describe, expect, test } from "vitest";
import { describeCatalog } from "../store/contract/catalog.ts";
import { describeLocks } from "../store/contract/locks.ts";
import { describeQueues } from "../store/contract/queues.ts";
import { describeRuns } from "../store/contract/runs.ts";
import { describeSharing } from "../store/contract/sharing.ts";
import { describeTransactions } from "../store/contract/transactions.ts";
import { created, head, idOf, readRun } from "../store/records.ts";
import { ModelDatabase } from "./model/database.ts";
import { ModelStore } from "./model/store.ts";

/** The model has no schema, no sizes and no listing. */
const NOT_MODELLED =
  /a queue is at work|^migrations|without being written again|^a large payload|^an operator sees|are listed newest|^flows with names|by either end/;

describe("the simulation's model of the store", () => {
  const subject = {
    isShared: false,
    store: undefined,
    write: (...changes) => subject.store.transaction((transaction) => transaction.writeRuns(changes, 2000)),
    read: (number, copy = undefined) => readRun(subject.store, number, copy),
    reopen() {
      subject.store = new ModelStore(subject.store.database);
    },
  };
  beforeEach(({ task, skip }) => {
    if (NOT_MODELLED.test(task.name)) skip();
    subject.store = new ModelStore(new ModelDatabase());
  });

  for (const part of [
    describeTransactions,
    describeRuns,
    describeQueues,
    describeLocks,
    describeCatalog,
    describeSharing,
  ])
    part(subject);

  test("a run that is held is skipped, when that is asked for", async () => {
    await subject.write(created(head(1)), created(head(2)));
    const free = await subject.store.transaction(async (holder) => {
      await holder.lockRuns([idOf(1)]);
      return subject.store.transaction((other) => other.lockRuns([idOf(1), idOf(2)], "skip"));
    });
    expect([...free.keys()]).toEqual([idOf(2)]);
  });

  test("of two transactions that make one run, the second is tried again and finds it made", async () => {
    const make = async (transaction) => {
      if ((await transaction.lockRuns([idOf(1)])).size > 0) return "found";
      await transaction.writeRuns([created(head(1))], 1);
      return "made";
    };
    expect(await Promise.all([make, make].map((work) => subject.store.transaction(work)))).toEqual(["made", "found"]);
  });

  test("one of two transactions in a deadlock is tried again", async () => {
    let tries = 0;
    const cross = (first, second) =>
      subject.store.transaction(async (transaction) => {
        tries++;
        await transaction.lockLimits([first]);
        await transaction.lockLimits([second]);
      });
    await Promise.all([cross("a", "b"), cross("b", "a")]);
    expect(tries).toBe(3);
  });
});
