import { expect, onTestFinished, test, vi } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { admit } from "../../src/runtime/queues/rates.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { openStore } from "../../src/store/store.ts";

test("callers share a read of the catalog, but never one that began before they asked", async () => {
  const store = await openStore(openSqlite(":memory:"));
  onTestFinished(() => store.close());
  const [here, elsewhere] = [new Catalog(store), new Catalog(store)];
  const entry = { kind: "k", name: "n", version: 1, body: "b" };
  const read = store.catalogRevision.bind(store);
  let later = [];
  const reads = vi.spyOn(store, "catalogRevision").mockImplementationOnce(async () => {
    const before = await read();
    await elsewhere.edit((editor) => editor.put(entry));
    later = Array.from({ length: 50 }, () => here.refresh().then(() => here.revision));
    return before;
  });
  await Promise.all(Array.from({ length: 50 }, () => here.refresh()));
  expect([await Promise.all(later), reads.mock.calls.length]).toEqual([Array(50).fill(1), 2]);
});

test("a rate limit holds for a batch that read its clock before another server's did", () => {
  let state = null;
  const isAdmittedAt = (nowMs) =>
    admit({ nowMs, limit: () => state, setLimit: (_, uses) => (state = uses) }, { count: 2, windowMs: 1000 }) === 0;
  expect([100, 100, 1101, 1099, 1102, 1103].map(isAdmittedAt)).toEqual([true, true, true, false, true, false]);
});
