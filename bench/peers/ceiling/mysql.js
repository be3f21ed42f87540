import { built } from "../../beside.js";

const { connectToMysql } = await built("store/drivers/mysql/client.js");
const { readMysqlUrl } = await built("store/drivers/mysql/url.js");

const WRITE_RUNS = "INSERT INTO runs VALUES ? ON DUPLICATE KEY UPDATE output = VALUES(output)";
const WRITE_TASKS =
  "INSERT INTO tasks VALUES ? ON DUPLICATE KEY UPDATE worker = VALUES(worker), output = VALUES(output)";

/** A commit is one round trip. Statements that are sent together cannot be prepared, so only a lone one is. */
function write(connection, runs, tasks) {
  if (runs.length > 0) return connection.query(`BEGIN; ${WRITE_RUNS}; ${WRITE_TASKS}; COMMIT`, [runs, tasks]);
  return connection.execute(WRITE_TASKS.replace("?", tasks.map(() => "(?, ?, ?, ?, ?, ?)").join()), tasks.flat());
}

/** It connects as Baton does, with TLS if Baton would. */
export async function open(url) {
  async function connect() {
    const options = { charset: "utf8mb4_bin", multipleStatements: true, trace: false };
    const connection = (await connectToMysql(readMysqlUrl(url), options, { timeoutMs: 10_000 })).promise();
    await connection.query("SET autocommit = 1; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    return connection;
  }
  const [reader, writer] = [await connect(), await connect()];
  await reader.query(`CREATE TABLE runs (id VARCHAR(32) PRIMARY KEY, input LONGTEXT, output LONGTEXT) COLLATE utf8mb4_bin;
    CREATE TABLE tasks (id BIGINT PRIMARY KEY, run VARCHAR(32), step INT, worker VARCHAR(32), input LONGTEXT, output LONGTEXT) COLLATE utf8mb4_bin`);
  return {
    write: (runs, tasks) => write(writer, runs, tasks),
    async readOutput(id) {
      const [[{ output }]] = await reader.execute("SELECT output FROM runs WHERE id = ?", [id]);
      return output;
    },
  };
}
