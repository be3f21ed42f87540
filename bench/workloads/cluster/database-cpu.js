import { readdirSync, readFileSync } from "node:fs";
import { built } from "../../beside.js";

/** The sessions of this database, and the processes that all databases share. */
const POSTGRES_PROCESSES = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() OR datname IS NULL";

const readOrNothing = (read, path) => {
  try {
    return read(path, "utf8");
  } catch {
    return undefined;
  }
};

/** The nanoseconds that each thread of these processes has run. */
function threadTimes(pids) {
  const threads = pids.flatMap((pid) =>
    (readOrNothing(readdirSync, `/proc/${pid}/task`) ?? []).map((id) => `/proc/${pid}/task/${id}/schedstat`),
  );
  return new Map(threads.map((file) => [file, Number.parseInt(readOrNothing(readFileSync, file) ?? "0", 10)]));
}

/** Counts the CPU time of a database server on this machine. `read` gives the milliseconds since it was first called. */
export async function databaseCpu(url) {
  const database = await (await built("store/connect.js")).connectTo(url);
  const query = (sql) => database.read((connection) => connection.query(sql));
  async function processes() {
    if (url.startsWith("postgres")) return (await query(POSTGRES_PROCESSES)).map(({ pid }) => pid);
    const [{ file }] = await query("SELECT @@pid_file AS file");
    return [readOrNothing(readFileSync, file)?.trim()];
  }
  let [last, totalMs] = [undefined, 0];
  return {
    async read() {
      const pids = await processes();
      if (!pids.some((pid) => /^(postgres|mysqld|mariadbd)/.test(readOrNothing(readFileSync, `/proc/${pid}/comm`))))
        throw new Error("To measure its CPU time, the database must run on this machine, outside any container.");
      const times = threadTimes(pids);
      if (last) for (const [thread, ns] of times) totalMs += Math.max(0, ns - (last.get(thread) ?? 0)) / 1e6;
      last = times;
      return totalMs;
    },
    close: () => database.close(),
  };
}
