// For workloads that fill a server's store faster than its API could.

const ROWS_PER_STATEMENT = 500;

export const built = (file) => import(new URL(`../dist/${file}`, import.meta.url).href);

/** A connection beside the server's own. The store's way to open SQLite would refuse a file that is being served. */
export async function openBeside({ file, url }) {
  if (url) return (await built("store/connect.js")).connectTo(url);
  const db = new (await import("better-sqlite3")).default(file);
  const sql = {
    query: async (text, ...values) => db.prepare(text).all(values),
    execute: async (text, ...values) => db.prepare(text).run(values),
  };
  return {
    async transaction(work) {
      db.exec("BEGIN IMMEDIATE");
      return work(sql).finally(() => db.exec("COMMIT"));
    },
    close: () => db.close(),
  };
}

export async function insert(sql, table, rows) {
  const columns = Object.keys(rows[0]);
  const marks = `(${columns.map(() => "?")})`;
  for (let at = 0; at < rows.length; at += ROWS_PER_STATEMENT) {
    const some = rows.slice(at, at + ROWS_PER_STATEMENT);
    await sql.execute(
      `INSERT INTO ${table} (${columns}) VALUES ${some.map(() => marks)}`,
      ...some.flatMap(Object.values),
    );
  }
}
