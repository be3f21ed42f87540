import { withBaton } from "../baton.js";
import { built, insert, openBeside } from "../beside.js";
import { openingTimes } from "../browser.js";
import { Connection } from "../connection.js";

const WEEK_MS = 7 * 86_400_000;
const ROWS_PER_TRANSACTION = 20_000;
const PAGE_SIZE = 50;
/** How many of each hundred runs are of each flow. */
const FLOWS = {
  orders: [90, "inputs: { customer: { default: 1234 } }\ntasks: { rest: { delay: 1ms } }"],
  reports: [8, "tasks: { rest: { delay: 1ms } }"],
  backups: [2, "tasks: { dump: { fail: The disk is full } }"],
};
const FULL_PAGE = `tbody tr:nth-child(${PAGE_SIZE})`;
/** Each with what shows that it is there. */
const VIEWS = [
  ["All runs", "/runs", FULL_PAGE],
  ["One flow's", "/runs?flow=reports", FULL_PAGE],
  ["Failed ones", "/runs?status=failed", FULL_PAGE],
  ["One flow's failed, none", "/runs?flow=orders&status=failed", ".empty"],
  ["Overview", "/", "main:has(.chart):has(.concern):not(:has([aria-busy]))"],
];

/** Gives the id of one finished run of each flow, as often as the flow's share. */
async function finishSamples(url, key) {
  const connection = new Connection(url, key);
  const samples = [];
  try {
    for (const [flow, [share, source]] of Object.entries(FLOWS)) {
      await connection.request("POST", "/v1/flows", { file: `${flow}.yaml`, source });
      const { id } = JSON.parse(await connection.request("POST", "/v1/runs", { flow }));
      const { endedAt } = JSON.parse(await connection.request("GET", `/v1/runs/${id}?waitMs=30000`));
      if (!endedAt) throw new Error(`The run of ${flow} did not end`);
      samples.push(...Array(share).fill(id));
    }
  } finally {
    connection.close();
  }
  return samples;
}

/** Copies the samples' runs and attempts, spread evenly over the last week. */
async function copyRuns(database, samples, count) {
  const { runId } = await built("engine/ids.js");
  const originals = new Map();
  await database.transaction(async (sql) => {
    for (const id of new Set(samples)) {
      const [run] = await sql.query("SELECT * FROM runs WHERE id = ?", id);
      originals.set(id, { run, attempts: await sql.query("SELECT * FROM attempts WHERE run_id = ?", id) });
    }
  });
  const firstMs = Date.now() - WEEK_MS;
  for (let from = 0; from < count; from += ROWS_PER_TRANSACTION) {
    const [runs, attempts] = [[], []];
    for (let n = from; n < Math.min(count, from + ROWS_PER_TRANSACTION); n++) {
      const original = originals.get(samples[n % samples.length]);
      const createdAt = firstMs + Math.floor((n / count) * WEEK_MS);
      const endedAt = createdAt + (original.run.ended_at - original.run.created_at);
      const id = runId(createdAt, n.toString(16).padStart(12, "0"));
      const head = JSON.stringify({ ...JSON.parse(original.run.head), id, createdAt, endedAt });
      runs.push({ ...original.run, id, head, created_at: createdAt, ended_at: endedAt, updated_at: endedAt });
      attempts.push(...original.attempts.map((attempt) => ({ ...attempt, run_id: id })));
    }
    await database.transaction(async (sql) => {
      await insert(sql, "runs", runs);
      await insert(sql, "attempts", attempts);
    });
  }
}

/** How long the console takes to open over a large store. */
export function runList({ size = 1_000_000, db, rounds }) {
  if (size < 50 * PAGE_SIZE)
    throw new Error(`Each list must fill a page, so --size must be ${50 * PAGE_SIZE} or more.`);
  return withBaton(db, async (server) => {
    const samples = await finishSamples(server.url, server.key);
    const database = await openBeside(server.store);
    await copyRuns(database, samples, size - Object.keys(FLOWS).length).finally(() => database.close());
    const title = `Opening the console over ${size.toLocaleString("en")} runs: ${server.name}`;
    return { title, figures: await openingTimes(server, VIEWS, rounds) };
  });
}
