import { randomBytes } from "node:crypto";

/** Makes an empty database on the server at `serverUrl`, so that what is there is neither measured nor changed. */
export async function temporaryDatabase(serverUrl) {
  const { connectTo } = await import(new URL("../dist/store/connect.js", import.meta.url).href);
  async function query(sql) {
    const database = await connectTo(serverUrl);
    await database.read((connection) => connection.query(sql)).finally(() => database.close());
  }
  const name = `baton_bench_${randomBytes(4).toString("hex")}`;
  await query(`CREATE DATABASE ${name}`);
  const url = Object.assign(new URL(serverUrl), { pathname: name });
  // PostgreSQL may not have noticed yet that the server's connections are gone.
  const force = url.protocol.startsWith("postgres") ? " WITH (FORCE)" : "";
  return { name: `${url.protocol}//${url.host}`, url: url.href, drop: () => query(`DROP DATABASE ${name}${force}`) };
}
