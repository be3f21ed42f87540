import Sqlite from "better-sqlite3";
import { built } from "./beside.js";

const POSTGRES_SIZE = "SELECT SUM(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables";
const MYSQL_TABLES = "FROM information_schema.tables WHERE table_schema = DATABASE()";

function sqliteBytes(file) {
  const db = new Sqlite(file, { readonly: true });
  const [pages, free, size] = ["page_count", "freelist_count", "page_size"].map((name) =>
    db.pragma(name, { simple: true }),
  );
  db.close();
  return (pages - free) * size;
}

async function mysqlSize(sql) {
  const tables = await sql.query(`SELECT table_name AS name ${MYSQL_TABLES}`);
  // The sizes are statistics, which are otherwise up to a day old.
  await sql.query(`ANALYZE TABLE ${tables.map(({ name }) => `\`${name}\``)}`);
  return sql.query(`SELECT SUM(data_length + index_length) AS bytes ${MYSQL_TABLES}`);
}

/** The pages of its tables and indexes as they lie, without the write-ahead log. */
async function storeBytes({ url, file }) {
  if (!url) return sqliteBytes(file);
  const database = await (await built("store/connect.js")).connectTo(url);
  const read = url.startsWith("postgres") ? (sql) => sql.query(POSTGRES_SIZE) : mysqlSize;
  const [{ bytes }] = await database.read(read).finally(() => database.close());
  return Number(bytes);
}

/** Gives a function that says by how many bytes the store has grown since. */
export async function watchGrowth(store) {
  const before = await storeBytes(store);
  return async () => (await storeBytes(store)) - before;
}
