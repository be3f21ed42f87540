import { statSync } from "node:fs";
import Sqlite from "better-sqlite3";

/** Looks into a server's store from outside, for its size on disk and the rows of each table. */
export async function inspectStore({ server: { store }, defer }) {
  const { query, tables, bytes, settle } = await (store.url ? onServer(store.url, defer) : onFile(store.file));
  return {
    bytes,
    settle,
    async rows() {
      const counts = {};
      for (const { name } of await query(tables))
        counts[name] = Number((await query(`SELECT COUNT(*) AS n FROM ${name}`))[0].n);
      return counts;
    },
  };
}

function onFile(file) {
  const sizeOf = (path) => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  return {
    tables: "SELECT name FROM sqlite_master WHERE type = 'table'",
    bytes: () => sizeOf(file) + sizeOf(`${file}-wal`),
    query(sql) {
      const database = new Sqlite(file, { readonly: true });
      try {
        return database.prepare(sql).all();
      } finally {
        database.close();
      }
    },
  };
}

async function onServer(url, defer) {
  const { connectTo } = await import(new URL("../../dist/store/connect.js", import.meta.url).href);
  const database = await connectTo(url);
  defer(() => database.close());
  const query = (sql) => database.read((connection) => connection.query(sql));
  const isPostgres = url.startsWith("postgres");
  const schema = isPostgres ? "current_schema()" : "DATABASE()";
  async function sizeQuery() {
    if (isPostgres) return "SELECT pg_database_size(current_database()) AS n";
    const [{ version }] = await query("SELECT VERSION() AS version");
    const spaces = version.includes("MariaDB") ? "innodb_sys_tablespaces" : "innodb_tablespaces";
    return `SELECT SUM(file_size) AS n FROM information_schema.${spaces} WHERE name LIKE CONCAT(DATABASE(), '/%')`;
  }
  const size = await sizeQuery();
  return {
    query,
    /** Does now what autovacuum would within a minute. InnoDB purges all the time. */
    settle: async () => isPostgres && query("VACUUM"),
    tables: `SELECT table_name AS name FROM information_schema.tables WHERE table_schema = ${schema}`,
    bytes: async () => Number((await query(size))[0].n),
  };
}
