import { randomBytes } from "node:crypto";
import { withServer } from "../baton.js";
import { poll, register } from "../conductor.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";

const STEPS = 10;
const PAYLOAD_BYTES = 200;

/** Each task rotates the payload by one, so a run's output shows that it passed through all of them once. */
const rotate = (text, by) => text.slice(by) + text.slice(0, by);

/** Runs of ten worker tasks, through Conductor's API. */
export const tasks = (options) => withServer(options, (server) => measure(server, options));

async function measure(server, { inFlight, warmUp, seconds, rounds }) {
  const connections = Array.from({ length: inFlight }, () => new Connection(server.url));
  try {
    const name = await register(connections[0], chain);
    if (warmUp > 0) await playRound(connections, name, warmUp);
    const results = [];
    while (results.length < rounds) results.push(await playRound(connections, name, seconds));
    const figure = (label, unit, field) =>
      summarize(
        label,
        unit,
        results.map((result) => result[field]),
      );
    return {
      title: `Runs of ${STEPS} worker tasks, ${PAYLOAD_BYTES}-byte payloads, ${inFlight} in flight: ${server.name}`,
      figures: [
        figure("Throughput", "tasks/s", "tasksPerSecond"),
        figure("Checked", "runs a round", "runs"),
        figure("Load generator", "% of a core", "generatorPercent"),
      ],
    };
  } finally {
    for (const connection of connections) connection.close();
  }
}

export function chain(name) {
  const steps = Array.from({ length: STEPS }, (_, index) => ({
    name,
    taskReferenceName: `step${index + 1}`,
    inputParameters: { payload: index === 0 ? "${workflow.input.payload}" : `\${step${index}.output.payload}` },
  }));
  return { tasks: steps, outputParameters: { payload: `\${step${STEPS}.output.payload}` } };
}

/** The time includes finishing the last runs, but not checking them. */
export async function playRound(connections, name, seconds) {
  const started = [];
  const [startMs, startCpu] = [performance.now(), process.cpuUsage()];
  await Promise.all(
    connections.map(async (connection, index) => {
      do {
        const payload = randomBytes(PAYLOAD_BYTES / 2).toString("hex");
        const id = await connection.request("POST", "/api/workflow", { name, version: 1, input: { payload } });
        started.push({ id, payload });
        await workUntilARunEnds(connection, name, `worker${index}`);
      } while (performance.now() - startMs < seconds * 1000);
    }),
  );
  const elapsedMs = performance.now() - startMs;
  const { user, system } = process.cpuUsage(startCpu);
  await check(connections, started);
  return {
    runs: started.length,
    tasksPerSecond: (started.length * STEPS * 1000) / elapsedMs,
    generatorPercent: (user + system) / elapsedMs / 10,
  };
}

async function workUntilARunEnds(connection, name, workerId) {
  for (let task; ; ) {
    task ??= await poll(connection, name, workerId);
    const { taskId, workflowInstanceId, referenceTaskName, inputData } = task;
    const outputData = { payload: rotate(inputData.payload, 1) };
    const result = { taskId, workflowInstanceId, workerId, status: "COMPLETED", outputData };
    // Nothing follows a run's last task, and Conductor's update-v2 would spend 100 ms waiting for one.
    if (referenceTaskName === `step${STEPS}`) return connection.request("POST", "/api/tasks", result);
    const next = await connection.request("POST", "/api/tasks/update-v2", result);
    task = next ? JSON.parse(next) : undefined;
  }
}

function check(connections, started) {
  const unchecked = started.values();
  return Promise.all(
    connections.map(async (connection) => {
      for (const { id, payload } of unchecked) {
        const { status, output } = JSON.parse(
          await connection.request("GET", `/api/workflow/${id}?includeTasks=false`),
        );
        if (status !== "COMPLETED") throw new Error(`The run ${id} is ${status}`);
        if (output.payload !== rotate(payload, STEPS)) throw new Error(`The run ${id} has the wrong output`);
      }
    }),
  );
}
