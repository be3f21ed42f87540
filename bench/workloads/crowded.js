import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { atRest } from "../at-rest.js";
import { temporaryFolder, withBaton } from "../baton.js";
import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { inTurns, LOADS, withLoad } from "../loads/loads.js";
import { summarize } from "../summary.js";

const WEEK_MS = 7 * 86_400_000;
const SLEEPER = {
  tasks: [{ name: "rest", taskReferenceName: "rest", type: "WAIT", inputParameters: { duration: "1 day" } }],
};

/** The `tasks` load on this server, in turns with one whose store starts empty. */
function besideEmpty(crowded, options) {
  return withBaton(options.db, (empty) =>
    withLoad(LOADS.tasks, empty, options, (playEmpty) =>
      withLoad(LOADS.tasks, crowded, options, async (playCrowded) => {
        const [, rates, ratios] = await inTurns([playEmpty, playCrowded], options);
        return [summarize("Throughput", "tasks/s", rates), summarize("Over an empty store's", "times", ratios)];
      }),
    ),
  );
}

/** Copies the one run in the file, with all its rows, under ids that are spread over the last week. */
function multiply(file, count) {
  const db = new Sqlite(file);
  // Without this, the journal stays on.
  db.unsafeMode(true);
  db.pragma("journal_mode = OFF");
  db.pragma("synchronous = OFF");
  const sample = db.prepare("SELECT id FROM runs").pluck().get();
  db.prepare(
    `CREATE TEMP TABLE copies AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < @count - 1)
     SELECT printf('%08x-%04x-7000-8000-%012x', at >> 16, at & 65535, n) AS copy FROM (SELECT n, CAST(@firstMs + n * @stepMs AS INTEGER) AS at FROM c)`,
  ).run({ count, firstMs: Date.now() - WEEK_MS, stepMs: WEEK_MS / count });
  const copied = { id: "copy", run_id: "copy", head: "replace(head, id, copy)" };
  for (const table of ["runs", "attempts", "journal"]) {
    const columns = db.pragma(`table_info(${table})`).map(({ name }) => copied[name] ?? name);
    const original = `SELECT * FROM ${table} WHERE ${table === "runs" ? "id" : "run_id"} = ?`;
    db.prepare(`CREATE TEMP TABLE original AS ${original}`).run(sample);
    db.exec(`INSERT INTO ${table} SELECT ${columns} FROM copies CROSS JOIN original; DROP TABLE original`);
  }
  const stored = db.prepare("SELECT COUNT(*) FROM runs WHERE status = 'succeeded'").pluck().get();
  if (stored !== count) throw new Error(`Of ${count} runs, ${stored} are stored`);
  // The system would otherwise still be writing all this out during the rounds.
  db.pragma("synchronous = FULL");
  db.pragma("journal_mode = WAL");
  db.close();
}

/** A store that holds many finished runs of ten tasks. */
export async function stored({ size = 1_000_000, ...options }) {
  if (options.db) throw new Error("The workload stored fills a SQLite file, so it cannot take --db.");
  const data = temporaryFolder();
  await withBaton(undefined, (server) => withLoad(LOADS.alone, server, options, (play) => play(0)), { data });
  multiply(join(data, "baton.db"), size);
  const figures = await withBaton(undefined, (server) => besideEmpty(server, options), { data });
  return { title: `${size.toLocaleString("en")} finished runs stored`, figures };
}

async function startSleepers({ url, key }, count, inFlight) {
  const connections = Array.from({ length: inFlight }, () => new Connection(url, key));
  const name = await register(connections[0], () => SLEEPER);
  let left = count;
  await Promise.all(
    connections.map(async (connection) => {
      while (left-- > 0) await connection.request("POST", "/api/workflow", { name, version: 1 });
    }),
  );
  const { length } = JSON.parse(await connections[0].request("GET", `/api/workflow/running/${name}`));
  for (const connection of connections) connection.close();
  if (length !== count) throw new Error(`Of ${count} runs, ${length} are asleep`);
}

/** Runs that each wait for a day. They are started in two halves, to show whether memory grows with them. */
export function sleeping({ size = 100_000, ...options }) {
  return withBaton(options.db, async (server) => {
    const halves = [];
    for (const count of [Math.floor(size / 2), Math.ceil(size / 2)]) {
      await startSleepers(server, count, options.inFlight);
      halves.push(await atRest(server, options));
    }
    const figures = [
      summarize("CPU at rest", "% of a core", halves[1].percents),
      summarize("Memory with half of them", "MiB", halves[0].sizes),
      summarize("Memory with all", "MiB", halves[1].sizes),
    ];
    return {
      title: `${size.toLocaleString("en")} runs asleep`,
      figures: [...(await besideEmpty(server, options)), ...figures],
    };
  });
}
