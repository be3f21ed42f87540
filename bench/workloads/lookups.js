import { createHash } from "node:crypto";
import { withBaton } from "../baton.js";
import { built, insert, openBeside } from "../beside.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";

const FLOW = `inputs: { order: {} }
key: \${{ inputs.order }}
labels: { order: "\${{ inputs.order }}", team: sales }
tasks: { rest: { delay: 1ms } }`;
/** Runs are copied in blocks of this many. The first block has failed, and the second is of another flow. */
const BLOCK = 1000;
const BLOCKS_PER_STATEMENT = 20;
const LOOKUPS_PER_ROUND = 100;

const digits = (n) => String(n).padStart(6, "0");
const idOf = (n) => `01900000-0000-7000-8000-${digits(Math.floor(n / BLOCK))}${digits(n % BLOCK)}`;
const flowOf = (n) => (Math.floor(n / BLOCK) === 1 ? "refund" : "order");

/** Each has the path that finds the nth run. One that always finds the same run also has that run's number. */
const LOOKUPS = [
  ["By id", (n) => `/v1/runs/${idOf(n)}`],
  ["By key", (n) => `/v1/runs/${flowOf(n)}%2F${n}`],
  ["By label", (n) => `/v1/runs?label=order=${n}`],
  ["By label and flow", (n) => `/v1/runs?label=order=${n}&flow=${flowOf(n)}`],
  ["By label and status", (n) => `/v1/runs?label=order=${n}&status=${n < BLOCK ? "failed" : "succeeded"}`],
  ["By it and a shared label", (n) => `/v1/runs?label=team=sales&label=order=${n}`],
  ["Shared label, any page", (n) => `/v1/runs?label=team=sales&limit=1&before=${idOf(n + 1)}`],
  ["Shared label, rare status", () => "/v1/runs?label=team=sales&status=failed&limit=1", BLOCK - 1],
  ["Shared label, rare flow", () => "/v1/runs?label=team=sales&flow=refund&limit=1", 2 * BLOCK - 1],
];

/** Has the database copy a run. The copies' own keys and labels get made-up hashes, which are spread as real ones are. */
async function copyRun(database, sample, blocks) {
  const { labelHash } = await built("store/run-labels.js");
  const execute = (text, ...values) => database.transaction((sql) => sql.execute(text, ...values));
  await execute("CREATE TABLE numbers (n INTEGER PRIMARY KEY, digits VARCHAR(6), hash VARCHAR(16))");
  const numbers = Array.from({ length: Math.max(BLOCK, blocks) }, (_, n) => ({
    n,
    digits: digits(n),
    hash: createHash("sha256").update(String(n)).digest("hex").slice(0, 16),
  }));
  await database.transaction((sql) => insert(sql, "numbers", numbers));
  const [row] = await database.transaction((sql) => sql.query("SELECT * FROM runs WHERE id = ?", sample));
  const id = `CONCAT('${idOf(0).slice(0, -12)}', a.digits, b.digits)`;
  const changed = {
    id,
    head: `REPLACE(r.head, r.id, ${id})`,
    status: "CASE a.n WHEN 0 THEN 'failed' ELSE r.status END",
    flow: "CASE a.n WHEN 1 THEN 'refund' ELSE r.flow END",
  };
  const columns = Object.keys(row);
  const values = columns.map((column) => changed[column] ?? `r.${column}`);
  for (let first = 0; first < blocks; first += BLOCKS_PER_STATEMENT) {
    const range = `a.n >= ${first} AND a.n < ${Math.min(blocks, first + BLOCKS_PER_STATEMENT)} AND b.n < ${BLOCK}`;
    const from = `FROM runs r, numbers a, numbers b WHERE r.id = '${sample}' AND ${range} ORDER BY a.n, b.n`;
    await execute(`INSERT INTO runs (${columns}) SELECT ${values} ${from}`);
    for (const label of [
      "CONCAT('key:', a.hash, b.hash)",
      "CONCAT(a.hash, b.hash)",
      `'${labelHash("default", "team", "sales")}'`,
    ])
      await execute(`INSERT INTO run_labels (label, run_id) SELECT ${label}, ${id} ${from}`);
    await execute(
      `INSERT INTO limits (name, state, run_id) SELECT CONCAT('key:', a.hash, b.hash), '{}', ${id} ${from}`,
    );
  }
}

/** Gives the runs that will be looked up their true key and label. */
async function nameRuns(database, wanted) {
  const { keyName, labelHash } = await built("store/run-labels.js");
  const keyOf = (n) => keyName("default", flowOf(n), String(n));
  const labels = wanted.flatMap((n) =>
    [keyOf(n), labelHash("default", "order", String(n))].map((label) => ({ label, run_id: idOf(n) })),
  );
  const holders = wanted.map((n) => ({ name: keyOf(n), state: JSON.stringify({ run: idOf(n) }), run_id: idOf(n) }));
  await database.transaction(async (sql) => {
    await insert(sql, "run_labels", labels);
    await insert(sql, "limits", holders);
  });
}

/** The server's own upkeep would have gathered them while so many runs were stored. */
async function gatherStatistics(database, url) {
  const analyze = url.startsWith("postgres") ? "ANALYZE" : "ANALYZE TABLE";
  await database.read((sql) => sql.query(`${analyze} runs, run_labels, limits`));
}

/** How long it takes to find one run among many. No run is looked up twice, so none is in the server's cache. */
export function lookups({ size = 1_000_000, db, rounds }) {
  const [blocks, count] = [Math.ceil(size / BLOCK), (rounds + 1) * LOOKUPS_PER_ROUND * LOOKUPS.length];
  if (size < 2 * count) throw new Error(`No run is looked up twice, so --size must be ${2 * count} or more.`);
  const wanted = Array.from({ length: count }, (_, at) => Math.floor(((at * 7919) % count) * (size / count)));
  return withBaton(db, async ({ name, url, key, store }) => {
    const [connection, database] = [new Connection(url, key), await openBeside(store)];
    try {
      await connection.request("POST", "/v1/flows", { file: "order.yaml", source: FLOW });
      const { id } = JSON.parse(await connection.request("POST", "/v1/runs", { flow: "order", input: { order: "x" } }));
      await connection.request("GET", `/v1/runs/${id}?waitMs=30000`);
      await copyRun(database, id, blocks);
      await nameRuns(database, wanted);
      if (store.url) await gatherStatistics(database, store.url);
      connection.close();
      const times = LOOKUPS.map(() => []);
      for (let round = 0; round <= rounds; round++) {
        const taken = LOOKUPS.map(() => []);
        for (let turn = 0; turn < LOOKUPS_PER_ROUND; turn++)
          for (const [at, lookup] of LOOKUPS.entries()) taken[at].push(await timeOf(connection, lookup, wanted.pop()));
        // The first round warms up.
        if (round > 0) for (const [at, each] of taken.entries()) times[at].push(summarize("", "", each).median);
      }
      const ratios = (at) => times[at].map((ms, round) => ms / times[0][round]);
      return {
        title: `Finding one of ${size.toLocaleString("en")} runs: ${name}`,
        figures: LOOKUPS.map(([what], at) =>
          at === 0 ? summarize(what, "ms", times[0]) : summarize(what, "times that", ratios(at)),
        ),
      };
    } finally {
      connection.close();
      await database.close();
    }
  });
}

async function timeOf(connection, [what, pathOf, fixed], n) {
  const startMs = performance.now();
  const text = await connection.request("GET", pathOf(n));
  const tookMs = performance.now() - startMs;
  const found = [JSON.parse(text)].flat().map(({ id }) => id);
  if (found.join() !== idOf(fixed ?? n)) throw new Error(`${what} found ${found.join() || "nothing"} for run ${n}`);
  return tookMs;
}
