import { describe, expect, test } from "vitest";
import { HARD_NAMES, idOf } from "../records.ts";

export function describeAudit(subject) {
  const write = (acts, atMs) => subject.store.transaction((transaction) => transaction.audit.write(acts, atMs));
  const targets = async (filter) =>
    (await subject.store.audit.read({ limit: 99, ...filter })).map(({ target }) => target);
  const act = (target, rest = {}) => ({ by: "ops", action: "run.start", target, ...rest });

  describe("audit", () => {
    test("entries are read newest first, by each filter and in pages", async () => {
      await write([act("a"), act("b", { by: "ci", run: idOf(1) })], 1000);
      await write([act("c", { action: "key.create", detail: "\0\ud800" })], 2000);
      const [newest] = await subject.store.audit.read({ limit: 1 });
      expect(newest).toMatchObject({ at: 2000, target: "c", detail: "\0\ud800" });
      const filters = [
        {},
        { by: "ci" },
        { run: idOf(1) },
        { action: "run" },
        { action: "key.create" },
        { sinceMs: 2000 },
        { before: newest.id },
      ];
      expect((await Promise.all(filters.map(targets))).map((found) => found.join(""))).toEqual([
        "cba",
        "b",
        "b",
        "ba",
        "c",
        "c",
        "ba",
      ]);
    });

    test("filters ignore case, give no meaning to SQL's wildcards, and count", async () => {
      await write([act("Übergabe", { by: "MÜLLER" }), act("a_c"), act("abc")], 1000);
      expect(await targets({ by: "müller", action: "RUN.Start", target: "üBERGABE" })).toEqual(["Übergabe"]);
      expect(await targets({ target: "A_C" })).toEqual(["a_c"]);
      expect(await subject.store.audit.count({ by: "OPS", action: "Run" })).toBe(2);
    });

    test("targets that differ in more than case or composition stay apart", async () => {
      await write(
        HARD_NAMES.map((name) => act(name)),
        1000,
      );
      for (const target of HARD_NAMES) {
        const alike = HARD_NAMES.filter((name) => name.toLowerCase().normalize() === target.toLowerCase().normalize());
        expect(await targets({ target })).toEqual(alike.reverse());
      }
    });

    test("old entries go, the oldest first", async () => {
      for (const at of [1, 2, 3, 4]) await write([act(String(at))], at);
      const sweep = () => subject.store.transaction((transaction) => transaction.audit.deleteBefore(4, 2));
      expect([await sweep(), await targets(), await sweep(), await targets(), await sweep()]).toEqual([
        2,
        ["4", "3"],
        1,
        ["4"],
        0,
      ]);
    });
  });
}
