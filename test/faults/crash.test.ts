import { EventEmitter, once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { conductorApi, simple } from "../conductor/api.ts";
import { describeStores, storeArgs } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

const TYPES = ["a", "b", "c"];
const SEED = 1;
const KILLS = 7;
const RUNS_IN_FLIGHT = 30;
const CLOCK_SLACK_MS = 250;
const KILLED = Symbol("killed");

/** Clients that keep a server busy, and note each thing that it acknowledges. */
class Load {
  starts = new Map();
  results = new Map();
  delivered = [];
  /** Requests that were under way when the server died. */
  cutOff = 0;
  acknowledged = 0;
  isStarting = true;
  isWorking = true;
  news = new EventEmitter().setMaxListeners(0);
  up = Promise.resolve();
  lives = 0;

  constructor(server) {
    this.server = server;
    this.api = conductorApi(async (...request) => {
      await this.up;
      const { lives } = this;
      return server.request(...request).catch((error) => {
        if (lives === this.lives) throw error;
        this.cutOff++;
        throw KILLED;
      });
    });
  }

  async crashAfter(acknowledgements) {
    const target = this.acknowledged + acknowledgements;
    while (this.acknowledged < target) await once(this.news, "acknowledged");
    this.lives++;
    this.up = this.server.restart({ signal: "SIGKILL" });
    await this.up;
  }

  acknowledge(record, key, value) {
    record.set(key, value);
    this.acknowledged++;
    this.news.emit("acknowledged");
  }

  async keepStarting() {
    for (let n = 0; this.isStarting; n++) {
      const id = await this.api.start({ input: { n } }).catch(unlessKilled);
      if (id) this.acknowledge(this.starts, id, n);
      while (this.isStarting && this.starts.size - this.results.size / TYPES.length > RUNS_IN_FLIGHT + this.cutOff) {
        await once(this.news, "acknowledged");
      }
    }
  }

  /** A worker that loses its connection drops its task, so only the server can bring that back. */
  async keepWorking(type) {
    const workOff = async () => {
      for (let task = await this.api.poll(type, { timeout: 100 }); task; ) {
        const { taskId, inputData } = task;
        this.delivered.push(taskId);
        const outputData = { trail: `${inputData.trail} ${type}` };
        task = await this.api.updateV2(task, "COMPLETED", { outputData });
        this.acknowledge(this.results, taskId, { outputData, acknowledgedAt: Date.now() });
      }
    };
    while (this.isWorking) await workOff().catch(unlessKilled);
  }
}

function unlessKilled(error) {
  if (error !== KILLED) throw error;
}

async function crashUnderLoad(store) {
  const server = await startServer({ args: await storeArgs(store) });
  const load = new Load(server);
  const { api } = load;
  await api.defineTasks(
    ...TYPES.map((name) => ({ name, responseTimeoutSeconds: 3, retryCount: 20, retryDelaySeconds: 0 })),
  );
  const trails = ["${workflow.input.n}", "${a.output.trail}", "${b.output.trail}"];
  await api.define(TYPES.map((type, index) => simple(type, { inputParameters: { trail: trails[index] } })));

  const starters = Promise.all([load.keepStarting(), load.keepStarting(), load.keepStarting()]);
  const workers = Promise.all([...TYPES, ...TYPES, ...TYPES].map((type) => load.keepWorking(type)));
  const moments = fc.sample(fc.noBias(fc.integer({ min: 1, max: 200 })), { seed: SEED, numRuns: KILLS });
  for (const moment of moments) await Promise.race([load.crashAfter(moment), starters, workers]);
  load.isStarting = false;
  load.news.emit("acknowledged");
  await starters;
  // This includes the runs whose start was stored but never acknowledged.
  const running = async () => (await server.request("GET", "/v1/runs?status=running")).body;
  await expect.poll(running, { timeout: 20_000, interval: 200 }).toEqual([]);
  load.isWorking = false;
  await workers;

  expect(load.cutOff).toBeGreaterThanOrEqual(KILLS);
  expect(load.starts.size).toBeGreaterThan(20);
  expect(new Set(load.delivered).size).toBe(load.delivered.length);
  for (const [id, n] of load.starts) {
    const { status, output, tasks } = await api.workflow(id);
    expect({ status, output }).toEqual({ status: "COMPLETED", output: { trail: `${n} a b c` } });
    expect(tasks.filter((task) => task.status !== "TIMED_OUT").map((task) => task.taskType)).toEqual(TYPES);
  }
  for (const [taskId, { outputData, acknowledgedAt }] of load.results) {
    const task = await api.task({ taskId });
    // A restart can outlast a task's timeout, and its result is then ignored. A lost one would time out long after.
    const wasLate = task.status === "TIMED_OUT" && task.endTime <= acknowledgedAt + CLOCK_SLACK_MS;
    if (!wasLate) expect(task).toMatchObject({ status: "COMPLETED", outputData });
  }
}

describeStores((store) => {
  test("F5: SIGKILL under load loses nothing acknowledged and strands no task", () => crashUnderLoad(store), 240_000);
});
