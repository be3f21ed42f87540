import { FLOW, onBoth, task } from "../dialects.js";

const SIZE_AT_CANCEL = 600;
/** The default of `family-runs`. */
const FULL = 10_000;
const CANCEL_MS = 5000;
/** Beside a bystander it grows slowly. */
const GROWTH_MS = 60_000;
const MOST_RUNS = 200_000;

/** Each run calls itself twice and then rests, so that none ends by itself. */
function saveFamily(client, api, wait) {
  const call = { call: { flow: "family", wait } };
  const flow = {
    triggers: { first: { manual: {} }, called: { workflow: {} } },
    tasks: { both: { each: { in: [1, 2], parallel: true, tasks: { call } } }, rest: { delay: "1h" } },
  };
  const child = (name) =>
    wait
      ? task(name, "SUB_WORKFLOW", {}, { subWorkflowParam: { name: "family", version: 1 } })
      : task(name, "START_WORKFLOW", { startWorkflow: { name: "family", version: 1 } });
  const tasks = [
    task("both", "FORK_JOIN", {}, { forkTasks: [[child("left")], [child("right")]] }),
    task("join", "JOIN", {}, { joinOn: ["left", "right"] }),
    task("rest", "WAIT", { duration: "1 hour" }),
  ];
  return api.save(client, "family", api === FLOW ? flow : { tasks });
}

/** The total is counted last, so that a run which starts meanwhile cannot go unseen. */
async function hasEnded(client) {
  // Counting thousands of runs again and again would be a load of its own.
  if ((await client.get("/v1/runs?flow=family&status=running&limit=1")).length > 0) return false;
  let ended = 0;
  for (const status of ["canceled", "failed", "succeeded"]) ended += await client.count("family", status);
  return ended === (await client.count("family"));
}

async function timeCancel(trial, id) {
  const { client } = trial;
  const startMs = performance.now();
  const ending = client.post(`/v1/runs/${id}/cancel`, { force: true }).then(() => client.until(() => hasEnded(client)));
  const isOver = await Promise.race([ending, client.sleep(2 * CANCEL_MS)]);
  trial.target("Until the whole family had ended", performance.now() - startMs, "ms", CANCEL_MS, !isOver);
  trial.figure("Runs after the cancel", await client.count("family"));
}

const cancel = (wait) => (api) => ({
  seconds: 20,
  prepare: ({ client }) => saveFamily(client, api, wait),
  async run(trial) {
    const { client } = trial;
    const id = await api.start(client, "family");
    const size = await client.until(async () => {
      const count = await client.count("family");
      return count >= SIZE_AT_CANCEL && count;
    });
    trial.figure("Runs before the cancel", size);
    await timeCancel(trial, id);
  },
});

const full = {
  title: "A forced cancel of a run that waits for as many others as a family may have",
  seconds: 60,
  async prepare({ client }) {
    const all = { each: { in: "${{ inputs.items }}", parallel: true, tasks: { one: { call: "family" } } } };
    await FLOW.save(client, "family", { triggers: { called: { workflow: {} } }, tasks: { rest: { delay: "1h" } } });
    await FLOW.save(client, "caller", { inputs: { items: {} }, tasks: { all } });
    const id = await FLOW.start(client, "caller", { items: Array(FULL).fill(0) });
    await client.until(async () => (await client.count("family", "running")) === FULL);
    return id;
  },
  run: timeCancel,
};

const limit = (api) => ({
  seconds: 75,
  prepare: ({ client }) => saveFamily(client, api, false),
  async run(trial) {
    const { client } = trial;
    await api.start(client, "family");
    const stopped = async () =>
      (await client.count("family", "failed")) > 0 || (await client.count("family")) > MOST_RUNS;
    await client.until(stopped, GROWTH_MS);
    const failed = await client.get("/v1/runs?flow=family&status=failed");
    trial.figure("Runs in the family", await client.count("family"));
    // The depth of calls is no bound on a family that doubles.
    trial.demand(
      "A run fails and names the family's limit",
      failed.some(({ error }) => /limit (?!nesting=)[\w-]+=\d+/.test(error)),
    );
  },
});

export const FAMILIES = {
  ...onBoth("cancel-waiting", "A forced cancel of a flow that calls itself twice and waits", cancel(true)),
  ...onBoth("cancel-detached", "A forced cancel of a flow that calls itself twice and does not wait", cancel(false)),
  "cancel-full": full,
  ...onBoth("family-limit", "A family that doubles until a limit stops it", limit),
};
