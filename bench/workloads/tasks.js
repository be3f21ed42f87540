import { randomBytes } from "node:crypto";
import { startBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";

const STEPS = 10;
const PAYLOAD_BYTES = 200;
const STALL_MS = 60_000;

/** Each task rotates the payload by one, so a run's output shows that it passed through all of them once. */
const rotate = (text, by) => text.slice(by) + text.slice(0, by);

/** Runs of ten worker tasks, through Conductor's API. */
export async function tasks({ url, inFlight, warmUp, seconds, rounds }) {
  const server = url ? { name: url, url } : await startBaton();
  const connections = Array.from({ length: inFlight }, () => new Connection(server.url));
  try {
    const name = await register(connections[0]);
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
    await server.stop?.();
  }
}

/** The name is new, so what an earlier benchmark left on the server is never polled. */
async function register(connection) {
  const name = `bench_${randomBytes(4).toString("hex")}`;
  const common = { name, ownerEmail: "bench@example.com" };
  const steps = Array.from({ length: STEPS }, (_, index) => ({
    name,
    taskReferenceName: `step${index + 1}`,
    inputParameters: { payload: index === 0 ? "${workflow.input.payload}" : `\${step${index}.output.payload}` },
  }));
  await connection.request("POST", "/api/metadata/taskdefs", [{ ...common, retryCount: 0 }]);
  await connection.request("POST", "/api/metadata/workflow", {
    ...common,
    version: 1,
    schemaVersion: 2,
    tasks: steps,
    outputParameters: { payload: `\${step${STEPS}.output.payload}` },
  });
  return name;
}

/** The time includes finishing the last runs, but not checking them. */
async function playRound(connections, name, seconds) {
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

async function poll(connection, name, workerId) {
  const path = `/api/tasks/poll/batch/${name}?workerid=${workerId}&count=1&timeout=100`;
  for (const startMs = performance.now(); performance.now() - startMs < STALL_MS; ) {
    const [task] = JSON.parse(await connection.request("GET", path));
    if (task) return task;
  }
  throw new Error(`A run is unfinished, but no task came for ${STALL_MS / 1000} s`);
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
