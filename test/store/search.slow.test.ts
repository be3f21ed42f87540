import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import type { Search } from "../../src/store/search.ts";
import { openStore } from "../../src/store/store.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { attempt, created, HARD_NAMES, head, idOf, queued } from "./records.ts";

const EVERYTHING = { is: "all", of: [] };
const CASED = String.fromCodePoint(...Array.from({ length: 1000 }, (_, at) => 0x180 + at));
const among = (field, ...values) => ({ is: "in", field, values });

function describeSearch(open) {
  const cleanups = [];
  let search: Search;
  const runs = async (where, page) =>
    (await search.runs({ is: "all", of: [among("run.flow", "f"), where] }, page)).hits;
  const ids = (...numbers) => numbers.map(idOf);

  beforeAll(async () => {
    const store = await openStore(await open((cleanup) => cleanups.unshift(cleanup)));
    cleanups.unshift(() => store.close());
    search = store.search;
    const changes = [
      created(head(1, { endedAt: 5000, input: { Size: 7, note: 'a "50%" cut' } }), [
        attempt(1, { startedAt: 10 }),
        attempt(2, { startedAt: 40 }),
      ]),
      created(head(2, { endedAt: 3000, input: { size: "70" } }), [attempt(1, { startedAt: 20 })]),
      created(head(3), [
        queued(1, "q"),
        queued(2, "q", { status: "waiting" }),
        queued(3, undefined, { executor: "q" }),
        queued(4, undefined, { executor: "q", status: "waiting" }),
      ]),
      created(head(4, { flow: "g", guarded: true }), [queued(1, "q"), queued(2, "r")]),
      created(
        head(5, {
          flow: "Größe",
          input: {
            Straße: "MÜLLER",
            road: "ΟΔΟΣ",
            city: "москва",
            apart: "JOSE\u0301 Vie\u0323\u0302t e\u0302 か\u3099",
            all: CASED,
          },
        }),
      ),
      ...HARD_NAMES.map((flow, index) => created(head(10 + index, { flow }))),
    ];
    await store.transaction((transaction) => transaction.writeRuns(changes, 2000));
  }, 60_000);
  afterAll(async () => {
    for (const cleanup of cleanups) await cleanup();
  }, 60_000);

  test("a name finds its own run and no other", async () => {
    for (const [index, flow] of HARD_NAMES.entries())
      expect(await search.runs(among("run.flow", flow, "other"))).toEqual({ total: 1, hits: ids(10 + index) });
    expect(await runs(among("run.flow"))).toEqual([]);
  });

  test("what does not match includes what is unset", async () => {
    const isLate = { is: ">", field: "run.durationMs", value: 2000 };
    expect(await runs(isLate)).toEqual(ids(1));
    expect(await runs({ is: "not", of: among("run.endedAt", 5000, Number.MAX_SAFE_INTEGER) })).toEqual(ids(3, 2));
    expect(await runs({ is: "any", of: [isLate, { is: "unset", field: "run.endedAt" }] })).toEqual(ids(3, 1));
  });

  test("patterns ignore case, and give no meaning to SQL's own wildcards", async () => {
    const like = (text) => runs({ is: "like", field: "run.input", parts: ["", text, ""] });
    expect(await like('A "50%"')).toEqual(ids(1));
    for (const text of ["s_ze", "s%e", "!", "\0"]) expect(await like(text)).toEqual([]);
    expect(await runs({ is: "member", field: "run.input", key: "size", parts: ["7", ""] })).toEqual(ids(2, 1));
  });

  test("case is ignored in every alphabet, and accents are not", async () => {
    const found = async (where) => (await search.runs(where)).hits;
    const like = (text) => found({ is: "like", field: "run.input", parts: ["", text, ""] });
    for (const text of [
      "müller",
      "MÜLLER",
      "οδος",
      "οδοσ",
      "МОСКВА",
      "mu\u0308ller",
      "josé VIỆT ê が",
      "jose\u0301",
      CASED,
    ])
      expect(await like(text), text).toEqual(ids(5));
    for (const text of ["muller", "möller"]) expect(await like(text), text).toEqual([]);
    expect(await found({ is: "pair", field: "run.input", key: "STRAẞE", value: "Müller" })).toEqual(ids(5));
    expect(await found({ is: "like", field: "run.flow", parts: ["GRÖ", ""] })).toEqual(ids(5));
  });

  test("the runs that ended last come first", async () => {
    const ended = { is: ">=", field: "run.endedAt", value: 3000 };
    expect(await search.lastEnded(ended, 1)).toEqual({ total: 2, hits: [{ id: idOf(1), version: 1 }] });
  });

  test("unset values sort last both ways, and the total is of all pages", async () => {
    const order = (descending) => [{ field: "run.endedAt", descending }];
    expect(await runs(EVERYTHING, { order: order(false) })).toEqual(ids(2, 1, 3));
    expect(await runs(EVERYTHING, { order: order(true) })).toEqual(ids(1, 2, 3));
    expect(await search.runs(among("run.flow", "f"), { offset: 1, limit: 1 })).toEqual({ total: 3, hits: ids(2) });
  });

  test("attempts are found, and so are their runs, each in the place of its first", async () => {
    const started = { is: ">", field: "attempt.startedAt", value: 0 };
    const page = (descending) => ({ order: [{ field: "attempt.startedAt", descending }], limit: 1 });
    expect(await search.attempts(started, page(true))).toEqual({ total: 3, hits: [{ run: idOf(1), attempt: 2 }] });
    for (const descending of [true, false])
      expect(await search.runsOfAttempts(started, page(descending))).toEqual({ total: 2, hits: ids(1) });
  });

  test("runs are counted by status, and the newest are found without a count", async () => {
    const ofFlow = among("run.flow", "f");
    expect(Object.fromEntries(await search.countRuns(ofFlow, ["running", "failed"]))).toEqual({ running: 3 });
    expect(await search.newestRuns(ofFlow, 2)).toMatchObject(
      ids(3, 2).map((id) => ({ id, status: "running", flowVersion: 1, createdAt: 1000 })),
    );
  });

  test("a queue's size has its delayed attempts, and none that wait for an executor", async () => {
    expect(Object.fromEntries(await search.queueSizes(EVERYTHING))).toEqual({ q: 3, r: 1 });
    expect(Object.fromEntries(await search.queueSizes(among("run.guarded", 0), ["q", "r"]))).toEqual({ q: 2, r: 0 });
  });
}

describe("SQLite", () => describeSearch(() => openSqlite(":memory:")));
describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) =>
  describeSearch(async (defer) => connectTo(await newDatabase(name, defer))),
);
