import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { build } from "../../scripts/build.js";
import { ExactNumber, parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { sqlExecutor } from "../../src/tasks/sql/executor.ts";
import { deferToSuiteEnd, describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { start } from "./context.ts";

// SQLite runs in a process that loads the built code.
await build();

const PATIENT = { timeout: 30_000 };
const OVER_LIMIT = { status: "failed", error: "The query's result is over the limit payload-bytes=10000" };

function begin(input, limits = {}) {
  return start(sqlExecutor({ workDir: tempFolder(), limits: { ...DEFAULT_LIMITS, ...limits } }), input);
}

/** The output as the store would give it back. */
async function outputAt(url, query, ...params) {
  const outcome = await begin({ url, query, params }).outcome;
  expect(outcome.error).toBeUndefined();
  return parseJson(stringifyJson(outcome.output));
}

function onEveryDatabase(name, url) {
  const marked = (query) => {
    let count = 0;
    return name === "PostgreSQL" ? query.replaceAll("?", () => `$${++count}`) : query;
  };
  const output = (query, ...params) => outputAt(url(), marked(query), ...params);

  test("values go in and come out unchanged, and are never run", async () => {
    const [id, neighbour] = ["9223372036854775807", "9223372036854775806"].map((text) => new ExactNumber(text));
    const note = "'); DROP TABLE notes; -- \\ ? $1 Grüße 🎉";
    await output(`CREATE TABLE notes (id BIGINT, note TEXT)${name.startsWith("M") ? " CHARSET utf8mb4" : ""}`);
    expect(await output("INSERT INTO notes VALUES (?, ?), (?, ?)", id, note, neighbour, null)).toEqual({
      rows: [],
      count: 2,
    });
    expect(await output("SELECT * FROM notes WHERE id = ? LIMIT ?", id, 5)).toEqual({ rows: [{ id, note }], count: 1 });
    expect(await output("SELECT * FROM notes WHERE id = ?", 1)).toEqual({ rows: [], count: 0 });
    expect((await output("UPDATE notes SET note = ? WHERE note IS NULL", { k: [id] })).count).toBe(1);
    const { rows } = await output("SELECT note FROM notes WHERE id = ?", neighbour);
    expect(rows).toEqual([{ note: '{"k":[9223372036854775807]}' }]);
  });

  test("a long result waits for its share of the heap, and comes whole", async () => {
    const [reserve, text] = [vi.fn(async () => {}), "x".repeat(40_000)];
    const query = marked("SELECT ? AS a FROM (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3) AS three");
    const executor = sqlExecutor({ workDir: tempFolder(), limits: DEFAULT_LIMITS });
    const { output } = await start(executor, { url: url(), query, params: [text] }, { reserve }).outcome;
    expect([output.count, output.rows.map(({ a }) => a === text)]).toEqual([3, [true, true, true]]);
    expect(reserve.mock.calls).toEqual([[stringifyJson(output).length]]);
  });

  test.each([
    ["SELECT * FROM absent", /absent/],
    ["SELECT 1 AS a, 2 AS a", /two columns named "a"/],
    ["SELECT 1; SELECT 2", /multiple commands|more than one statement|SQL syntax/],
    ["SELECT ? AS a", /param/],
  ])("%s fails", async (query, error) => {
    expect(await begin({ url: url(), query: marked(query) }).outcome).toEqual({
      status: "failed",
      error: expect.stringMatching(error),
    });
  });

  test("a million rows fail at the limit", async () => {
    const digits = `(SELECT 0 AS n ${"UNION ALL SELECT 1 ".repeat(99)})`;
    const query = `SELECT a.n FROM ${[..."abc"].map((alias) => `${digits} ${alias}`).join(", ")}`;
    expect(await begin({ url: url(), query }, { payloadBytes: 10_000 }).outcome).toEqual(OVER_LIMIT);
  });

  test("one huge value fails at the limit", async () => {
    const query = `SELECT ${name === "SQLite" ? "zeroblob(15000000)" : "repeat('x', 15000000)"} AS a`;
    expect(await begin({ url: url(), query }, { payloadBytes: 10_000 }).outcome).toEqual(OVER_LIMIT);
  });
}

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  const defer = deferToSuiteEnd();
  const isPostgres = name === "PostgreSQL";
  let url = "";
  beforeAll(async () => {
    url = await newDatabase(name, defer);
  });
  onEveryDatabase(name, () => url);

  test("each type has its documented form", async () => {
    const [local, zoned, bytes, float] = isPostgres
      ? ["TIMESTAMP", "TIMESTAMPTZ", "BYTEA", "REAL"]
      : ["DATETIME(6)", "TIMESTAMP(3)", "BLOB", "FLOAT"];
    await outputAt(
      url,
      `CREATE TABLE kinds (amount DECIMAL(30, 10), day DATE, wall ${local}, moment ${zoned}, data ${bytes}, ratio ${float}, doc JSON)`,
    );
    const texts = ["12345678901234567890.0123456780", "2024-02-29", "2024-02-29 13:05:00.120", "2024-02-29 13:05:00"];
    const marks = isPostgres ? "$1, $2, $3, $4, $5, $6, $7" : "?, ?, ?, ?, ?, ?, ?";
    const doc = { id: new ExactNumber("9007199254740993") };
    await outputAt(url, `INSERT INTO kinds VALUES (${marks})`, ...texts, "hi", 0.1, doc);
    const [amount, day] = texts;
    expect((await outputAt(url, "SELECT * FROM kinds")).rows).toEqual([
      { amount, day, wall: "2024-02-29T13:05:00.12", moment: "2024-02-29T13:05:00Z", data: "aGk=", ratio: 0.1, doc },
    ]);
  });

  test.runIf(isPostgres)("arrays become lists", async () => {
    const query =
      "SELECT ARRAY[9007199254740993, NULL] AS ids, ARRAY[['a,b']] AS words, 'NaN'::float8 AS odd, true AS yes";
    expect((await outputAt(url, query)).rows).toEqual([
      { ids: [new ExactNumber("9007199254740993"), null], words: [["a,b"]], odd: "NaN", yes: true },
    ]);
  });

  test("a write whose result is refused is not committed", async () => {
    await outputAt(url, "CREATE TABLE wide (body TEXT)");
    const insert = "INSERT INTO wide VALUES (repeat('x', 20000))";
    if (name === "MySQL") await queryAt(url, `CREATE PROCEDURE fill() BEGIN ${insert}; SELECT * FROM wide; END`);
    const query = name === "MySQL" ? "CALL fill()" : `${insert} RETURNING body`;
    expect(await begin({ url, query }, { payloadBytes: 10_000 }).outcome).toEqual(OVER_LIMIT);
    expect((await outputAt(url, "SELECT * FROM wide")).count).toBe(0);
  });

  test("U+FFFD is never put for other text, and is itself kept", async () => {
    const query = `SELECT ${isPostgres ? "$1::text" : "?"} AS a`;
    expect((await outputAt(url, query, "\ufeff\ufffd")).rows).toEqual([{ a: "\ufeff\ufffd" }]);
    expect((await begin({ url, query, params: ["a\ud800"] }).outcome).error).toContain("half of a surrogate pair");
  });

  if (isPostgres) {
    test("a list is an array where the statement takes one, and JSON elsewhere", async () => {
      await outputAt(url, "CREATE DOMAIN tags AS text[]");
      const words = ['a"b', "c\\d", "NULL", "", "{x,y}", null];
      const ids = [1, new ExactNumber("9007199254740993")];
      const query = `SELECT 9007199254740993 = ANY($1) AS found, 1 = ANY($2) AS none, $3::tags::text[] AS words,
        $4::int[] AS grid, $5::jsonb AS doc, $6::json AS plain, $7::jsonb[] AS docs, $8::text AS text`;
      const docs = [{ a: [1] }, [2], "b"];
      expect((await outputAt(url, query, ids, [], words, [[1], [2]], ids, words, docs, [1])).rows).toEqual([
        { found: true, none: false, words, grid: [[1], [2]], doc: ids, plain: words, docs, text: "[1]" },
      ]);
    });

    test("COPY gives its lines, or says why it cannot", async () => {
      const copy = (options) => `COPY (VALUES (1, 'Müller'), (2, E'a\\nb')) TO STDOUT (${options})`;
      expect(await outputAt(url, copy("FORMAT csv"))).toEqual({
        rows: [{ line: "1,Müller" }, { line: '2,"a\nb"' }],
        count: 2,
      });
      for (const options of ["FORMAT binary", "ENCODING 'LATIN1'"])
        expect((await begin({ url, query: copy(options) }).outcome).error).toContain("is not UTF-8 text");
      const large = "COPY (SELECT generate_series(1, 1000000)) TO STDOUT";
      expect(await begin({ url, query: large }, { payloadBytes: 10_000 }).outcome).toEqual(OVER_LIMIT);
      await outputAt(url, "CREATE TABLE copied (n INT)");
      expect((await begin({ url, query: "COPY copied FROM STDIN" }).outcome).error).toContain("no input to copy");
    });

    test("a statement runs outside a transaction block, and fails if its commit does", async () => {
      await outputAt(url, "CREATE TABLE late (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED)");
      for (const query of ["VACUUM late", "-- nothing"]) expect((await outputAt(url, query)).count).toBe(0);
      expect((await begin({ url, query: "INSERT INTO late VALUES (1), (1)" }).outcome).error).toContain("duplicate");
    });

    test("bytes that are no text in a database without an encoding are refused", async () => {
      const raw = Object.assign(new URL(url), { pathname: `${new URL(url).pathname}_raw` });
      await queryAt(url, `CREATE DATABASE ${raw.pathname.slice(1)} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0`);
      onTestFinished(async () => void (await queryAt(url, `DROP DATABASE ${raw.pathname.slice(1)} WITH (FORCE)`)));
      const { error } = await begin({ url: raw.href, query: "SELECT E'M\\374ller'" }).outcome;
      expect(error).toContain("invalid byte sequence");
    });
  } else {
    test("no limit of the server shortens an answer", async () => {
      const joined = "SELECT GROUP_CONCAT(a) AS a FROM (SELECT REPEAT('x', 1100000) AS a) t";
      expect((await outputAt(url, joined)).rows[0].a).toHaveLength(1_100_000);
      const endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT MAX(n) FROM c";
      for (const query of [endless, "SELECT REPEAT('x', @@max_allowed_packet + 1)"])
        expect((await begin({ url, query }).outcome).error).toMatch(/max_recursi|max_allowed_packet/);
    });

    test("text in any character set arrives, and bytes that are no text are refused", async () => {
      expect((await outputAt(url, "SELECT CONVERT(x'80fc' USING latin1) AS a")).rows).toEqual([{ a: "€ü" }]);
      for (const bytes of ["4dfc6c", "eda080"]) {
        const { error } = await begin({ url, query: `SELECT CONVERT(x'${bytes}' USING utf8mb4) AS a` }).outcome;
        expect(error).toMatch(/not UTF-8 text|Invalid utf8mb4/);
      }
    });
  }

  test("cancel stops the statement on the server, and it changes nothing", async () => {
    await outputAt(url, "CREATE TABLE slow (n INT)");
    const sleepers = async () =>
      (
        await outputAt(
          url,
          isPostgres
            ? "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
            : "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'",
        )
      ).count;
    const query = `INSERT INTO slow SELECT ${isPostgres ? "1 FROM pg_sleep(600)" : "SLEEP(600)"}`;
    const { abort, outcome } = begin({ url, query });
    await expect.poll(sleepers, PATIENT).toBe(1);
    abort.abort();
    expect(await outcome).toEqual({ status: "canceled" });
    await expect.poll(sleepers, PATIENT).toBe(0);
    expect((await outputAt(url, "SELECT * FROM slow")).count).toBe(0);
  });

  test.each(["hunter%402", "hunter/2", "hunter#2", "hunter%2"])("the password %s is in no error", async (password) => {
    const { protocol, host } = new URL(url);
    // The server repeats the name of a user that it does not know.
    const { status, error } = await begin({ url: `${protocol}//hunter%402:${password}@${host}/x`, query: "SELECT 1" })
      .outcome;
    expect(status).toBe("failed");
    expect(error).not.toContain("hunter");
  });
});

describe("SQLite", () => {
  const folder = tempFolder({}, deferToSuiteEnd());
  const url = `sqlite:${join(folder, "a b.db")}`;
  onEveryDatabase("SQLite", () => url);

  test("a relative path starts at the flow's folder, and the URL may be in a variable", async () => {
    vi.stubEnv("BATON_SQL_TEST", "sqlite:near.db");
    onTestFinished(() => void vi.unstubAllEnvs());
    const input = { variable: "BATON_SQL_TEST", folder, query: "SELECT x'6869' AS data, ? AS yes", params: [true] };
    expect((await begin(input).outcome).output.rows).toEqual([{ data: "aGk=", yes: 1 }]);
    expect(existsSync(join(folder, "near.db"))).toBe(true);
    expect((await begin({ ...input, variable: "BATON_SQL_NONE" }).outcome).error).toContain(
      "BATON_SQL_NONE is not set",
    );
  });

  /** Writes one row, which makes its journal, and then holds the file's lock for ever. */
  async function runaway(name) {
    const file = join(folder, name);
    await outputAt(`sqlite:${file}`, "CREATE TABLE t (n)");
    const query =
      "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) INSERT INTO t SELECT n FROM c WHERE n = 1";
    return {
      input: { url: `sqlite:${file}`, query },
      begun: () => expect.poll(() => existsSync(`${file}-journal`), PATIENT).toBe(true),
      rowsAfterWrite: async () => {
        await outputAt(`sqlite:${file}`, "INSERT INTO t VALUES (2)");
        return (await outputAt(`sqlite:${file}`, "SELECT n FROM t")).rows;
      },
    };
  }

  test("cancel ends a runaway, frees the file and undoes its work", async () => {
    const { input, begun, rowsAfterWrite } = await runaway("cancel.db");
    const { abort, outcome } = begin(input);
    await begun();
    abort.abort();
    expect(await outcome).toEqual({ status: "canceled" });
    expect(await rowsAfterWrite()).toEqual([{ n: 2 }]);
  });

  test("a runaway dies with its server", async () => {
    const { input, begun, rowsAfterWrite } = await runaway("crash.db");
    const flow = tempFolder({ "flow.yaml": JSON.stringify({ tasks: { spin: { sql: input } } }) });
    const server = spawn(process.execPath, ["dist/cli/main.js", "run", join(flow, "flow.yaml")], {
      env: { ...process.env, TMPDIR: flow },
    });
    await begun().finally(() => server.kill("SIGKILL"));
    expect(await rowsAfterWrite()).toEqual([{ n: 2 }]);
  });
});

test("SQLite commits a write with RETURNING only if its result fits", async () => {
  const url = `sqlite:${tempFolder()}/wide.db`;
  await outputAt(url, "CREATE TABLE wide (body TEXT)");
  const query = "INSERT INTO wide VALUES (?) RETURNING body";
  const refused = begin({ url, query, params: ["x".repeat(20_000)] }, { payloadBytes: 10_000 });
  expect(await refused.outcome).toEqual(OVER_LIMIT);
  await outputAt(url, query, "fits");
  expect((await outputAt(url, "SELECT * FROM wide")).rows).toEqual([{ body: "fits" }]);
});
