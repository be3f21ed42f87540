import { execFileSync } from "node:child_process";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/drivers/sqlite/sqlite.ts";
import { tempFolder } from "../support/folder.ts";

const ROWS = 12_000;

/** Rows that grow in no order make SQLite rearrange its pages. Every other row is then deleted. */
const CHURN = `
  CREATE TABLE t (id INTEGER PRIMARY KEY, who TEXT, body TEXT);
  CREATE INDEX by_who ON t (who);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${ROWS})
  INSERT INTO t SELECT i * 7919 % 12007, iif(i % 2, 'erased-', 'kept-') || i, hex(zeroblob(i * 31 % 300)) FROM n;
  UPDATE t SET body = body || who || hex(zeroblob(iif(id % 50, id % 90, 5000))) WHERE id % 3 = 0;
  DELETE FROM t WHERE who LIKE 'erased-%'`;

test.each(["this release", "0.1.0"])(
  "scrubbing a file of %s leaves no deleted row, and changes no other",
  async (by) => {
    const folder = tempFolder();
    const path = join(folder, "baton.db");
    if (by === "0.1.0") new Sqlite(path).exec(CHURN).close();
    const db = openSqlite(path);
    onTestFinished(() => db.close());
    const run = (text) => db.transaction((sql) => sql.execute(text));
    const query = (text) => db.read((sql) => sql.query(text));
    if (by !== "0.1.0") for (const statement of CHURN.split(";")) await run(statement);
    // Reading the file in this process would free its locks.
    const copies = () =>
      Number(execFileSync("sh", ["-c", "cat baton.db baton.db-wal | grep -ao erased- | wc -l"], { cwd: folder }));
    await db.file.trimLog(0);
    expect(copies()).toBeGreaterThan(0);
    const rows = JSON.stringify(await query("SELECT * FROM t"));

    const reader = new Sqlite(path).exec("BEGIN; SELECT COUNT(*) FROM t");
    await run("CREATE TABLE later (x)");
    expect(await db.file.scrub(Infinity)).toBe(Infinity);
    reader.close();
    for (let end = Infinity; end > 0; ) end = await db.file.scrub(end);
    expect(copies()).toBe(0);
    expect(JSON.stringify(await query("SELECT * FROM t")) === rows).toBe(true);
    await run("UPDATE t SET who = upper(who)");
    expect(copies()).toBe(0);
    expect(await query("PRAGMA integrity_check")).toEqual([{ integrity_check: "ok" }]);
  },
);
