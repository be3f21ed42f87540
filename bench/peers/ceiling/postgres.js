import pLimit from "p-limit";
import { built } from "../../beside.js";

const { connectToPostgres } = await built("store/drivers/postgres/client.js");
const { readPostgresUrl } = await built("store/drivers/postgres/url.js");

/** The type `text` in PostgreSQL's catalogue. */
const TEXT = 25;
const WRITE_TASKS = `INSERT INTO tasks SELECT id::bigint, run, step::int, worker, input, output
  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[]) AS t(id, run, step, worker, input, output)
  ON CONFLICT (id) DO UPDATE SET worker = excluded.worker, output = excluded.output`;
const WRITE_BOTH = `WITH written AS (INSERT INTO runs SELECT * FROM unnest($7::text[], $8::text[], $9::text[])
  ON CONFLICT (id) DO UPDATE SET output = excluded.output) ${WRITE_TASKS}`;

/** One column of the rows, as a `text[]` in the binary format, which needs no escaping. */
function column(rows, index) {
  const texts = rows.map((row) => row[index]?.toString());
  const array = Buffer.allocUnsafe(texts.reduce((bytes, text = "") => bytes + 4 + Buffer.byteLength(text), 20));
  let at = 0;
  for (const word of [1, 1, TEXT, texts.length, 1]) at = array.writeInt32BE(word, at);
  for (const text of texts) {
    const length = text === undefined ? -1 : array.write(text, at + 4);
    at = array.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return array;
}

const columns = (rows) => rows[0]?.map((_, index) => column(rows, index)) ?? [];

/** A commit is one prepared statement, and so one round trip. It connects as Baton does, with TLS if Baton would. */
export async function open(url) {
  const connect = () => connectToPostgres(readPostgresUrl(url), { timeoutMs: 10_000 });
  const [reader, writer] = [await connect(), await connect()];
  await reader.query(`SET enable_seqscan = off;
    CREATE TABLE runs (id text COLLATE "C" PRIMARY KEY, input text COMPRESSION lz4, output text COMPRESSION lz4);
    CREATE TABLE tasks (id bigint PRIMARY KEY, run text, step int, worker text, input text COMPRESSION lz4, output text COMPRESSION lz4)`);
  await writer.query("SET synchronous_commit = on; SET plan_cache_mode = force_generic_plan");
  const oneAtATime = pLimit(1);
  return {
    write(runs, tasks) {
      const [name, text] = runs.length > 0 ? ["both", WRITE_BOTH] : ["tasks", WRITE_TASKS];
      return writer.query({ name, text, values: [...columns(tasks), ...columns(runs)] });
    },
    async readOutput(id) {
      const read = { name: "read", text: "SELECT output FROM runs WHERE id = $1", values: [id] };
      const { rows } = await oneAtATime(() => reader.query(read));
      return rows[0].output;
    },
  };
}
