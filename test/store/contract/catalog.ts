import { describe, expect, test } from "vitest";
import { HARD_NAMES } from "../records.ts";

const entry = (kind, name, version, body = "") => ({ kind, name, version, body });

export function describeCatalog(subject) {
  const put = (...entries) => subject.store.transaction((transaction) => transaction.editCatalog(entries));
  const remove = ({ kind, name, version }) => put({ kind, name, version });

  describe("catalog", () => {
    test("an entry is replaced and deleted by kind, name and version", async () => {
      await put(entry("b", "x", 1), entry("a", "x", 10), entry("a", "x", 2), entry("a", "x", 1));
      await put(entry("a", "x", 2, "new"));
      await remove(entry("a", "x", 1));
      await remove(entry("a", "absent", 2));
      const left = [entry("a", "x", 2, "new"), entry("a", "x", 10), entry("b", "x", 1)];
      expect(await subject.store.readCatalog()).toEqual(left);
    });

    test("names that are alike stay apart", async () => {
      const entries = HARD_NAMES.map((name) => entry("k", name, 1, name));
      await put(...entries);
      for (const [index, next] of entries.entries()) {
        expect(new Set(await subject.store.readCatalog())).toEqual(new Set(entries.slice(index)));
        await remove(next);
      }
    });

    test("each editor gets the next revision", async () => {
      const lock = () => subject.store.transaction((transaction) => transaction.lockCatalog());
      expect((await Promise.all([lock(), lock(), lock()])).sort()).toEqual([1, 2, 3]);
      expect(await subject.store.catalogRevision()).toBe(3);
    });

    test("a transaction reads its own changes", async () => {
      const seen = await subject.store.transaction(async (transaction) => {
        await transaction.lockCatalog();
        await transaction.editCatalog([entry("k", "n", 1)]);
        await transaction.addDefinition("d", "text");
        return [
          await transaction.catalogRevision(),
          await transaction.readCatalog(),
          await transaction.readDefinition("d"),
        ];
      });
      expect(seen).toEqual([1, [entry("k", "n", 1)], "text"]);
    });
  });

  test("a definition keeps its exact text, and may be added twice", async () => {
    const text = "\ufeffa: 9007199254740993\r\n\0\ud800😀";
    const add = () => subject.store.transaction((transaction) => transaction.addDefinition("d", text));
    await Promise.all([add(), add()]);
    expect(await subject.store.readDefinition("d")).toBe(text);
    expect(await subject.store.readDefinition("e")).toBeUndefined();
  });
}

export function describeCatalogEdits(subject) {
  test("what has changed since a revision is given as it is now, or not at all", async () => {
    for (const name of ["old", "kept", "gone"]) {
      await subject.store.transaction(async (transaction) => {
        await transaction.lockCatalog();
        await transaction.editCatalog([entry("k", name, 1, name)]);
      });
    }
    await subject.store.transaction(async (transaction) => {
      await transaction.lockCatalog();
      await transaction.editCatalog([{ kind: "k", name: "gone", version: 1 }]);
    });
    const edits = await subject.store.readCatalogEdits(1, 4);
    const bodies = edits.filter(({ kind }) => kind === "k").map(({ name, body }) => [name, body]);
    expect(new Map(bodies)).toEqual(
      new Map([
        ["kept", "kept"],
        ["gone", undefined],
      ]),
    );
    expect(await subject.store.readCatalogEdits(1, 5)).toBeUndefined();
  });
}
