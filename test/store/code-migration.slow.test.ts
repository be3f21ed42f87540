import { join } from "node:path";
import { expect, test } from "vitest";
import { connectTo } from "../../src/store/connect.ts";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { migrate } from "../../src/store/migrate.ts";
import { CATALOG, DEFINITIONS, decode } from "../../src/store/rows.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";

const FLOWS = 250;
const SOURCE = `\ufeffinputs: { day: { default: today }, on: {}, size: {} }
triggers:
  nightly: { schedule: "0 2 * * *", input: &given { day: "\${{ trigger.date }}", size: 9007199254740993 } }
  by_hand: { manual: {}, input: { <<: *given, on: ["\${{ 1 }}"] } }
  plain: { manual: {} }
tasks: { a: { set: {} } }`;

const flowBody = (definition, [nightly, byHand] = ["", ""]) =>
  `{"inputs":{"day":{},"on":{},"size":{}},"triggers":{"nightly":{"input":{"size":9007199254740993}${nightly}},` +
  `"by_hand":{"input":{"size":9007199254740993}${byHand}},"plain":{"input":{}}},"definition":"${definition}"}`;
const submissionBody = (body) => JSON.stringify({ kind: "flow", name: "f", body, id: "1" });
const MIGRATED = flowBody("good", [',"computed":["day"]', ',"computed":["day","on"]']);
const bareRow = (kind, name, version, body) => [kind, name, version, JSON.stringify({ kind, name, version, body })];
const UNTOUCHED = [
  bareRow("flow", "damaged", 1, flowBody("damaged")),
  bareRow("flow", "simple", 1, flowBody("simple")),
  bareRow("submission", "other", 0, JSON.stringify({ kind: "workflow", body: "{}" })),
];

function suite(newStore) {
  /** A store that is as it was before the migration, and a way to run servers' migrations on it. */
  async function oldStore() {
    const connect = await newStore();
    const using = async (work) => {
      const database = await connect();
      return work(database).finally(() => database.close());
    };
    await using(async (database) => {
      await migrate(database, 2);
      await database.transaction(async (sql) => {
        const definition = (source) => JSON.stringify(JSON.stringify({ source }));
        await sql.upsert(DEFINITIONS, [
          ["good", definition(SOURCE)],
          ["simple", definition("tasks: {}")],
          ["damaged", "{"],
        ]);
        const flows = Array.from({ length: FLOWS }, (_, n) => bareRow("flow", `f${n % 7}`, n + 1, flowBody("good")));
        await sql.upsert(CATALOG, [
          ...flows,
          ...UNTOUCHED,
          bareRow("submission", "s", 0, submissionBody(flowBody("good"))),
        ]);
      });
    });
    const counts = { written: 0, read: 0 };
    /** The server dies once so many entries have been written in all. */
    const start = (diesAt = 0) =>
      using((database) => {
        const watched = (sql) => ({
          execute: (...given) => sql.execute(...given),
          query(text, ...values) {
            if (text.includes("FROM definitions")) counts.read++;
            return sql.query(text, ...values);
          },
          async upsert(table, rows) {
            await sql.upsert(table, rows);
            if (table === CATALOG && ++counts.written === diesAt) throw new Error("crash");
          },
        });
        return migrate({ ...database, alone: (work) => database.alone((sql) => work(watched(sql))) });
      });
    const select = (text) => using((database) => database.read((sql) => sql.query(text)));
    const bodies = async () =>
      (await select("SELECT entry FROM catalog")).map(({ entry }) => decode("catalog", entry).body);
    const migrated = async () => (await bodies()).filter((body) => body === MIGRATED).length;
    return { start, counts, select, bodies, migrated };
  }

  test("a migration of rows goes on after a crash, from the last step that was committed", async () => {
    const { start, counts, select, bodies, migrated } = await oldStore();
    await expect(start(150)).rejects.toThrow("crash");
    // The first step's hundred rows include the damaged flow.
    expect(await migrated()).toBe(99);
    Object.assign(counts, { written: 0, read: 0 });
    await start();
    expect(counts).toEqual({ written: FLOWS + 1 - 99, read: FLOWS + 2 - 99 });
    expect(await migrated()).toBe(FLOWS);
    expect(await bodies()).toContain(submissionBody(MIGRATED));
    const entries = (await select("SELECT entry FROM catalog")).map(({ entry }) => entry);
    expect(entries).toEqual(expect.arrayContaining(UNTOUCHED.map((row) => row[3])));
    expect(await select("SELECT * FROM migration_progress")).toEqual([]);
  });

  return oldStore;
}

suite(async () => {
  const file = join(tempFolder(), "baton.db");
  return () => openSqlite(file);
});

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const oldStore = suite(async () => {
    const url = await newDatabase(name);
    return () => connectTo(url);
  });

  test("servers that start together look at each row once", async () => {
    const { start, counts, migrated } = await oldStore();
    await Promise.all([start(), start(), start()]);
    expect([counts, await migrated()]).toEqual([{ written: FLOWS + 1, read: FLOWS + 3 }, FLOWS]);
  });
});
