import pLimit from "p-limit";
import { expectSame, onBoth, task } from "../dialects.js";
import { range } from "../payloads.js";

const RUNS = Number(process.env.BENCH_RUNS ?? 10_000);
const TARGET_MS = 30_000;
/** As `baton migrate` does, it sends a page each second. */
const PAGE = { runs: 1000, ms: 1000 };

/** The second version renames the wait and shortens it, so each run's attempt and timer are written. */
const flow = (wait, days) => ({ tasks: { first: { set: { n: 1 } }, [wait]: { delay: `${days}d` } } });
const workflow = (wait, days, version) => ({
  version,
  tasks: [task("first", "SET_VARIABLE", { n: 1 }), task(wait, "WAIT", { duration: `${days} days` })],
});

async function migrateAll(client) {
  let moved = 0;
  for (let before; moved < RUNS; ) {
    const nextMs = performance.now() + PAGE.ms;
    const page = { flow: "waiter", map: { rest: "pause" }, limit: PAGE.runs, before };
    const { runs } = await client.post("/v1/runs/migrate", page);
    const other = runs.find(({ moves }) => !moves);
    if (other || runs.length === 0) throw new Error(`After ${moved} runs, one did not move: ${JSON.stringify(other)}`);
    [moved, before] = [moved + runs.length, runs.at(-1).id];
    if (moved < RUNS) await client.sleep(nextMs - performance.now());
  }
}

export const MIGRATION = onBoth("migrate", `${RUNS.toLocaleString("en")} waiting runs are migrated`, (api, pick) => ({
  seconds: 240,
  async prepare({ client }) {
    await api.save(client, "waiter", pick(flow("rest", 30), workflow("rest", 30, 1)));
    await pLimit(64).map(range(RUNS), () => api.start(client, "waiter"));
    await api.save(client, "waiter", pick(flow("pause", 20), workflow("pause", 20, 2)));
  },
  async run(trial) {
    const [{ client }, startMs] = [trial, performance.now()];
    await migrateAll(client);
    trial.target("Until all had moved", performance.now() - startMs, "ms", TARGET_MS);
    const [{ id }] = await client.get("/v1/runs?flow=waiter&limit=1");
    const { version, attempts } = await client.get(`/v1/runs/${id}`);
    expectSame("The newest run's version and wait", [version, attempts.at(-1).task], [2, "pause"]);
    expectSame("The number of runs that still wait", await client.count("waiter", "running"), RUNS);
  },
}));
