import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expectSame, FLOW } from "../dialects.js";
import { MB, MIB, range } from "../payloads.js";
import { inspectStore } from "../store.js";
import { startAgent } from "./agents.js";

const ARGS = ["--retention", "1s", "--audit-retention", "1s"];
const ROUNDS = 48;
const ROUND_MS = 250;
const SHRINK_MS = 8000;

/** The folder changes while it is read, so each level is read on its own. */
function countEntries(folder) {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.reduce(
      (sum, entry) => sum + 1 + (entry.isDirectory() ? countEntries(join(folder, entry.name)) : 0),
      0,
    );
  } catch (error) {
    if (error.code === "ENOENT") return 0;
    throw error;
  }
}

/** Each round deploys a new version, runs it on the server and on an agent, and brings a file. Handled files go. */
async function playRound({ client }, { inbox, seen }, round) {
  const write = { run: `echo ${round} | tee note`, parse: "json" };
  await FLOW.save(client, "steady", {
    tasks: { here: write, there: { ...write, agent: "edge" } },
    outputs: { both: "${{ [tasks.here.output, tasks.there.output] }}" },
  });
  writeFileSync(join(inbox, `${round}.csv`), "a\n");
  for (const name of readdirSync(seen)) rmSync(join(inbox, name), { force: true });
  const { output } = await client.get(`/v1/runs/${await FLOW.start(client, "steady")}?waitMs=30000`);
  expectSame("A round's output", output, { both: [round, round] });
}

const steady = {
  title: "Steady load with retention",
  seconds: 120,
  args: ARGS,
  async prepare(trial) {
    const [inbox, seen] = ["inbox", "seen"].map((name) => join(trial.folder, name));
    for (const folder of [inbox, seen]) mkdirSync(folder);
    await FLOW.save(trial.client, "landed", {
      triggers: { landed: { file: { path: join(inbox, "*.csv"), stable: "100ms" } } },
      tasks: { note: { run: ["cp", "${{ trigger.file.path }}", seen] } },
    });
    return { inbox, seen, agent: await startAgent(trial, trial.server.url), store: await inspectStore(trial) };
  },
  async run(trial, { inbox, seen, agent, store }) {
    const samples = [];
    for (const round of range(ROUNDS)) {
      await Promise.all([playRound(trial, { inbox, seen }, round), trial.client.sleep(ROUND_MS)]);
      // These keep their last 1,000 firings and revisions, which is more than this case makes.
      const { firings: _, catalog_edits: __, ...rows } = await store.rows();
      const tables = Object.entries(rows).map(([table, count]) => [`Rows in ${table}`, count]);
      const folders = {
        "Entries in the server's folder": countEntries(trial.data),
        "Entries in the agent's folder": countEntries(agent),
      };
      samples.push({ ...Object.fromEntries(tables), ...folders });
    }
    const missed = () => range(ROUNDS).filter((round) => !existsSync(join(seen, `${round}.csv`)));
    await trial.client.until(() => missed().length === 0, 20_000);
    expectSame("The files that started no run", missed(), []);
    // Sweeps make a sawtooth, so the last quarter's trough is held to the second's peak. Steady growth gives 1.5 times.
    const quarter = (n, name) => samples.slice((n * ROUNDS) / 4, ((n + 1) * ROUNDS) / 4).map((sample) => sample[name]);
    for (const name of Object.keys(samples[0])) {
      const [early, late] = [Math.max(...quarter(1, name)), Math.min(...quarter(3, name))];
      if (Math.max(early, late) > 5) trial.target(`${name}, late`, late, "", Math.ceil(1.2 * early));
    }
  },
};

/** With random text, which no database can compress away. */
async function fill(client) {
  const ids = [];
  while (ids.length < 100)
    ids.push(await FLOW.start(client, "kept", { data: randomBytes(0.75 * MB).toString("base64") }));
  return ids;
}

const purge = {
  title: "Disk after 100 MB of runs are deleted",
  seconds: 90,
  args: ARGS,
  async prepare(trial) {
    const { client } = trial;
    const store = await inspectStore(trial);
    await FLOW.save(client, "kept", { inputs: { data: {} }, tasks: { hold: { signal: "end" } } });
    const emptyBytes = await store.bytes();
    return { store, ids: await fill(client), emptyBytes };
  },
  async run(trial, { store, ids, emptyBytes }) {
    const { client } = trial;
    const grownMiB = async () => ((await store.bytes()) - emptyBytes) / MIB;
    const fullMiB = await grownMiB();
    if (!(fullMiB > 50)) throw new Error(`The store grew by only ${fullMiB} MiB`);
    trial.figure("Disk that the runs took", fullMiB, "MiB");
    await Promise.all(ids.map((id) => client.request("POST", `/v1/runs/${id}/signal`, { name: "end" })));
    await trial.timed("Until the runs were deleted", () =>
      client.until(async () => (await client.count("kept")) === 0),
    );
    if (store.settle) {
      // A database server keeps the room for new rows, once its own cleaning has come round.
      await client.sleep(SHRINK_MS);
      await store.settle();
      await fill(client);
      return trial.target(
        "Further disk that as many runs took again",
        Math.max(0, (await grownMiB()) - fullMiB),
        "MiB",
        fullMiB / 2,
      );
    }
    await client.until(async () => (await grownMiB()) <= fullMiB / 2, SHRINK_MS);
    trial.target("Disk that was not given back", await grownMiB(), "MiB", fullMiB / 2);
  },
};

export const RETENTION = { "level-off": steady, purge };
