// Its own thread, so that making and checking the heavy work cannot delay it.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { Connection } from "../connection.js";

const DELAY_MS = 100;
const PAUSE_MS = 10;
const WARM_UP_RUNS = 60;
const LAST_ANSWER_MS = 1000;
const FLOWS = {
  bystander: {
    inputs: { n: { type: "integer" } },
    vars: { next: 0 },
    tasks: { add: { set: { next: "${{ inputs.n + 1 }}" } } },
    outputs: { next: "${{ vars.next }}" },
  },
  bystander_delay: { tasks: { rest: { delay: `${DELAY_MS}ms` } } },
};

const [forTasks, ...forDelays] = [0, 1, 2].map(() => new Connection(workerData.url, workerData.key));

async function runToEnd(connection, flow, input, onStart) {
  let run = JSON.parse(await connection.request("POST", "/v1/runs", { flow, input }));
  onStart?.(run);
  while (!run.endedAt) run = JSON.parse(await connection.request("GET", `/v1/runs/${run.id}?waitMs=30000`));
  if (run.status !== "succeeded") throw new Error(`A run of ${flow} ${run.status}: ${run.error}`);
  return run;
}

/** A sample lasts from its `sinceMs` until its run is seen to have ended. */
async function oneTask(_sample, n) {
  const { output } = await runToEnd(forTasks, "bystander", { n });
  if (output.next !== n + 1) throw new Error(`A run gave ${output.next} for ${n} + 1`);
}

async function oneDelay(connection, sample) {
  sample.sinceMs += DELAY_MS;
  await runToEnd(connection, "bystander_delay", {}, ({ startedAt }) => {
    sample.sinceMs = performance.now() + Date.parse(startedAt) + DELAY_MS - Date.now();
  });
}

async function watch() {
  const [answers, timers, errors] = [[], [], []];
  let isOver = false;
  async function repeat(play, samples, afterMs) {
    if (afterMs > 0) await sleep(afterMs);
    for (; !isOver; await sleep(PAUSE_MS)) {
      const sample = { sinceMs: performance.now() };
      await play(sample, samples.push(sample)).catch((error) => errors.push(error.message));
      sample.untilMs = performance.now();
    }
  }
  // Two delays overlap, so that one is under way whenever a stall begins.
  const delays = forDelays.map((connection, n) =>
    repeat((sample) => oneDelay(connection, sample), timers, (n * DELAY_MS) / 2),
  );
  const loops = Promise.all([repeat(oneTask, answers, 0), ...delays]);
  parentPort.postMessage("watching");
  await once(parentPort, "message");
  isOver = true;
  await Promise.race([loops, sleep(LAST_ANSWER_MS)]);
  // What is still unanswered counts for as long as it has waited.
  const lengths = (samples) => samples.map(({ sinceMs, untilMs = performance.now() }) => untilMs - sinceMs);
  parentPort.postMessage({ answers: lengths(answers), timers: lengths(timers), errors });
  // A connection takes one request at a time, so the next watch waits for this one's last answers.
  await Promise.all([once(parentPort, "message"), loops]);
}

for (const [name, flow] of Object.entries(FLOWS))
  await forTasks.request("POST", "/v1/flows", { file: `${name}.yaml`, source: JSON.stringify(flow) });
if (workerData.warmsUp) for (let n = 0; n < WARM_UP_RUNS; n++) await oneTask({}, n);
for (;;) await watch();
