import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openStoreAt } from "../../src/server/assemble-at.ts";
import { openApp } from "../support/app.ts";
import { describeStores, newDatabase } from "../support/databases.ts";
import { chunksOf, countRows, EMPTY, hashOf, hashOfAll, sweepAll } from "./rig.ts";

const HOUR_MS = 3_600_000;
const HOME = { namespace: "default" };

describeStores((name) => {
  test("a blob goes with its last user, and a user who arrives just then gets it whole or not at all", async () => {
    const db = name === "SQLite" ? undefined : await newDatabase(name);
    const { needs, clock, request } = await openApp({ db });
    const { store } = needs;
    const put = (bytes, into = store) => into.blobs.put(into.blobs.upload("default"), chunksOf(bytes), DEFAULT_LIMITS);
    const later = (ms) => {
      const nowMs = store.blobs.now() + ms;
      store.blobs.now = () => nowMs;
      return sweepAll(store);
    };

    await request("POST", "/v1/flows", { file: "f.yaml", source: "tasks: { a: { set: { x: 1 } } }" });
    const run = (await request("POST", "/v1/runs", { flow: "f" })).body.id;
    const [{ id: definition }] = await store.sql.query("SELECT id FROM definitions");
    const [ofRun, ofFlow] = [await put(randomBytes(7_000_000)), await put(Buffer.from("script"))];
    await put(Buffer.from("script"));
    await put(Buffer.from("never used"));
    await store.transaction(async ({ blobs }) => {
      expect(await blobs.pass({ namespace: "other" }, { run }, [ofRun.sha256])).toEqual([]);
      await blobs.pass(HOME, { run }, [ofRun.sha256]);
      await blobs.pass(HOME, { ...HOME, definition }, [ofFlow.sha256]);
    });
    await later(HOUR_MS);
    expect(await countRows(store)).toMatchObject({ blobs: 2, users: 2, loose: 0 });
    for (const { sha256 } of [ofRun, ofFlow]) expect(await hashOfAll(store.blobs.read({ run }, sha256))).toBe(sha256);
    await store.transaction((transaction) => transaction.deleteRuns([run]));
    await expect(store.blobs.put({ run }, chunksOf(Buffer.from("late")), DEFAULT_LIMITS)).rejects.toThrow("deleted");
    await sweepAll(store);
    expect(await countRows(store)).toEqual({ blobs: 1, users: 1, pieces: 1, loose: 0 });
    const muchLater = clock.now() + 9 * HOUR_MS;
    await store.transaction(({ purge }) => purge.definitions(muchLater, muchLater, new Set(), ""));
    await sweepAll(store);
    expect(await countRows(store)).toEqual(EMPTY);

    const input = { file: { name: "a", ...(await request("POST", "/v1/uploads", "personal")).body } };
    const source = "inputs: { file: { type: object } }\ntasks: { b: { set: { x: 1 } } }";
    await request("POST", "/v1/flows", { file: "g.yaml", source });
    const erased = (await request("POST", "/v1/runs", { flow: "g", input })).body.id;
    expect(await hashOfAll(store.blobs.read({ run: erased }, input.file.sha256))).toBe(hashOf("personal"));
    expect((await request("POST", `/v1/runs/${erased}/erase`, {})).body).toMatchObject({ done: true });
    expect(await countRows(store)).toEqual(EMPTY);

    // To a sweep, a writer that is long silent has crashed.
    async function* stalling() {
      yield randomBytes(500_000);
      await later(HOUR_MS);
      expect(await countRows(store)).toEqual(EMPTY);
      yield randomBytes(500_000);
    }
    await expect(store.blobs.put(store.blobs.upload("default"), stalling(), DEFAULT_LIMITS)).rejects.toThrow(
      "given up",
    );
    await sweepAll(store);
    expect(await countRows(store)).toEqual(EMPTY);

    const other = db ? await openStoreAt(db) : store;
    if (db) {
      other.blobs.now = () => store.blobs.now();
      onTestFinished(() => other.close());
    }
    for (let round = 0; round < 10; round++) {
      const bytes = randomBytes(100);
      const sha256 = hashOf(bytes);
      await Promise.all([put(bytes), put(bytes, other)]);
      const renew = () => other.transaction(({ blobs }) => blobs.pass(HOME, other.blobs.upload("default"), [sha256]));
      const [, held] = await Promise.all([
        later(HOUR_MS),
        round % 2 ? renew() : put(bytes, other).then(() => [sha256]),
      ]);
      await Promise.all([sweepAll(store), sweepAll(other)]);
      expect(await countRows(store)).toEqual({ blobs: held.length, users: held.length, pieces: held.length, loose: 0 });
      if (held.length > 0) expect(await hashOfAll(store.blobs.read(HOME, sha256))).toBe(sha256);
      await later(HOUR_MS);
    }
  });
});
