import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "./client.js";
import { TASK_DEFS, WORKFLOWS, workflowOf } from "./workflows.js";

const WORKERS = { plain: 38, narrow: 6, paced: 6 };
const STARTERS = 4;
const RUNS_IN_FLIGHT = 200;
/** Long enough for a limit that is passed to show as an overlap. */
const NARROW_WORK_MS = 20;
const STUCK_MS = 90_000;
const LOOK_MS = 20;

/** Clients that keep a cluster busy, and note each thing that it acknowledges. */
export class Load {
  /** Each run's id, by its number. */
  starts = new Map();
  /** Every task that a worker was handed, with when it had it and what it answered. */
  deliveries = [];
  failures = [];
  #allowed = 0;
  #begun = 0;
  #ended = new Set();
  #isOver = false;
  #clients = 0;
  #running;

  constructor(cluster) {
    this.cluster = cluster;
  }

  /** Gives work a client, and closes that afterwards. */
  withClient(work) {
    const client = new Client(this.cluster, this.failures, this.#clients++);
    return work(client).finally(() => client.close());
  }

  async begin() {
    await this.withClient(async (client) => {
      await client.request("POST", "/metadata/taskdefs", TASK_DEFS);
      const definitions = Object.entries(WORKFLOWS).map(([name, { tasks }]) => ({ name, tasks }));
      await client.request("PUT", "/metadata/workflow", definitions);
    });
    const many = (count, work) => Array.from({ length: count }, () => this.withClient(work));
    this.#running = Promise.all([
      ...many(STARTERS, (client) => this.#keepStarting(client)),
      ...Object.entries(WORKERS).flatMap(([type, count]) => many(count, (client) => this.#keepWorking(client, type))),
    ]);
  }

  allowStarts(count) {
    this.#allowed = count;
  }

  /** Also returns when nothing has moved for a long time, and leaves it to the audit to say what is stuck. */
  async until(condition) {
    const progress = () => this.starts.size + this.deliveries.length;
    let [seen, seenMs] = [progress(), Date.now()];
    while (!this.#isOver && !(await condition())) {
      if (progress() > seen) [seen, seenMs] = [progress(), Date.now()];
      this.#isOver = Date.now() - seenMs > STUCK_MS;
      await sleep(LOOK_MS);
    }
  }

  async finish() {
    await this.withClient((client) =>
      this.until(async () => {
        await sleep(10 * LOOK_MS);
        return (await client.json("GET", "/workflow/search?size=1&query=status%20IN%20(RUNNING)")).totalHits === 0;
      }),
    );
    this.#isOver = true;
    await this.#running;
  }

  async #keepStarting(client) {
    while (!this.#isOver) {
      if (this.#begun >= Math.min(this.#allowed, this.#ended.size + RUNS_IN_FLIGHT)) {
        await sleep(LOOK_MS);
        continue;
      }
      const number = this.#begun++;
      // The key makes it safe to repeat a start whose answer was lost.
      const start = { name: workflowOf(number), input: { trail: `${number}` }, idempotencyKey: `${number}` };
      this.starts.set(number, await client.request("POST", "/workflow", start));
    }
  }

  async #keepWorking(client, type) {
    for (let task; !this.#isOver; ) {
      task ??= (await client.json("GET", `/tasks/poll/batch/${type}?timeout=500`))[0];
      if (!task) continue;
      const { taskId, workflowInstanceId, workflowType, referenceTaskName, inputData } = task;
      const trail = `${inputData.trail} ${referenceTaskName}`;
      const delivery = { taskId, type, trail, fromMs: performance.now() };
      this.deliveries.push(delivery);
      if (type === "narrow") await sleep(NARROW_WORK_MS);
      delivery.toMs = performance.now();

      const result = { taskId, workflowInstanceId, status: "COMPLETED", outputData: { trail } };
      if (this.deliveries.length % 2) task = await client.json("POST", "/tasks/update-v2", result);
      else task = void (await client.request("POST", "/tasks", result));
      delivery.acknowledgedAt = Date.now();
      if (workflowType !== "child" && WORKFLOWS[workflowType].references.at(-1) === referenceTaskName)
        this.#ended.add(workflowInstanceId);
    }
  }
}
