import { existsSync } from "node:fs";
import { cp, mkdtemp, rename } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { buildRelease, cliOf } from "../../../scripts/releases.js";
import { Client } from "../client.js";
import { expectSame, FLOW, onBoth, task } from "../dialects.js";
import { MB, range, rows } from "../payloads.js";

const RUNS = 40;
const CRASH_MS = 60_000;
const SLEEPER = {
  inputs: { tag: {}, until: {}, data: {} },
  tasks: { rest: { delay: { until: "${{ inputs.until }}" } } },
  outputs: { tag: "${{ inputs.tag }}", first: "${{ inputs.data[0].id }}" },
};
const CONDUCTOR_SLEEPER = {
  tasks: [task("rest", "WAIT", { duration: "${workflow.input.duration}" })],
  outputParameters: { tag: "${workflow.input.tag}", first: "${workflow.input.data[0].id}" },
};

/** Starts the runs, and gives the time at which they wake. The first few show how long the rest will take to start. */
async function startSleepers(trial, client, api, records) {
  const data = JSON.stringify(records);
  function start(name, tag, dueMs) {
    const duration = `${Math.max(Math.round((dueMs - Date.now()) / 1000), 1)} seconds`;
    const when = api === FLOW ? `"until":"${new Date(dueMs).toISOString()}"` : `"duration":"${duration}"`;
    return client.request(...api.starting(name, `{"tag":${tag},${when},"data":${data}}`));
  }
  for (const name of ["pace", "sleeper"]) await api.save(client, name, api === FLOW ? SLEEPER : CONDUCTOR_SLEEPER);
  const startMs = Date.now();
  for (const tag of range(3)) await start("pace", tag, startMs + 3_600_000);
  const dueMs = Date.now() + Math.ceil((1.5 * RUNS * (Date.now() - startMs)) / 3) + 1000;
  let asleep = 0;
  for (const tag of range(RUNS)) {
    await start("sleeper", tag, dueMs);
    if (Date.now() < dueMs) asleep++;
  }
  trial.figure("Runs that woke together", asleep);
  if (asleep < RUNS) trial.untried(`${RUNS - asleep} runs started too late to wake with the others.`);
  return dueMs;
}

async function checkWoken(trial) {
  const { client } = trial;
  await trial.timed("Until all had ended", () =>
    client.until(async () => (await client.count("sleeper", "running")) === 0),
  );
  expectSame("The number of runs that succeeded", await client.count("sleeper", "succeeded"), RUNS);
  expectSame("The last output", await client.outputOf("sleeper"), { tag: RUNS - 1, first: rows(100)[0].id });
}

/** The runs are stored with heap to spare, and are all due when the release starts again with the usual heap. */
async function crashRelease(trial, cli) {
  // With their empty maps, these take more than the heap if all are parsed at once.
  const data = rows(8 * MB, { a: {}, b: {}, c: {}, d: {}, e: {}, f: {} });
  const fill = (server) => trial.within(startSleepers(trial, new Client(server, trial.signal), FLOW, data));
  const dueMs = await trial.serve({ cli, heapMiB: 4096 }, fill);
  const wait = (ms) => sleep(Math.max(ms, 0), "it lives", { signal: trial.signal });
  await trial.within(wait(dueMs - Date.now()));
  const crash = trial.serve({ cli }, ({ died }) => Promise.race([died, wait(CRASH_MS)]));
  const how = await crash.catch(({ message }) => message);
  if (!how.includes("out of memory")) throw new Error(`The release did not run out of memory: ${how}`);
}

/** Making the store takes a minute or more, so a SQLite one is kept with the release's build. */
async function inheritCrashed(trial, build) {
  const kept = join(build, "crashed-store");
  if (!trial.database && existsSync(kept)) return cp(kept, trial.data, { recursive: true });
  await crashRelease(trial, cliOf(build));
  if (trial.database) return;
  const draft = await mkdtemp(`${kept}-draft-`);
  await cp(trial.data, draft, { recursive: true });
  await rename(draft, existsSync(kept) ? join(trial.folder, "spare") : kept);
}

export const LARGE_RUNS = {
  ...onBoth("wake-together", "40 runs with 8 MB inputs whose delays end together", (api) => ({
    seconds: 120,
    async run(trial) {
      const dueMs = await startSleepers(trial, trial.client, api, rows(8 * MB));
      await trial.client.sleep(dueMs - Date.now());
      await checkWoken(trial);
    },
  })),
  "crashed-store": {
    title: "A store on which those runs crashed release 0.1.0",
    seconds: 400,
    build: () => buildRelease("0.1.0"),
    inherit: inheritCrashed,
    run: checkWoken,
  },
};
