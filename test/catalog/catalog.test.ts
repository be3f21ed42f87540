import { expect, test } from "vitest";
import { Catalog } from "../../src/catalog/catalog.ts";
import { openApp } from "../support/app.ts";

test("what is worked out from one kind is kept until that kind changes, on any server", async () => {
  const { catalog, store } = (await openApp()).needs;
  const other = new Catalog(store);
  let count = 0;
  const names = other.cached(["a"], () => `${++count}: ${other.names("a")}`);
  const after = async (edit) => {
    await catalog.edit(edit);
    await other.refresh();
    return names();
  };
  expect(await after((editor) => editor.set("a", "x", {}))).toBe("1: x");
  expect(await after((editor) => editor.set("b", "y", {}))).toBe("1: x");
  expect(await after((editor) => editor.unset("a", "x"))).toBe("2: ");
});

test("of several edits of one entry, the last counts", async () => {
  const { catalog, store } = (await openApp()).needs;
  await catalog.edit((editor) => {
    for (const n of [1, 2]) for (const name of ["kept", "gone"]) editor.set("a", name, { n });
    editor.unset("a", "gone");
  });
  const other = new Catalog(store);
  await other.refresh();
  expect([catalog.readAll("a"), other.readAll("a")]).toEqual([[{ n: 2 }], [{ n: 2 }]]);
});
