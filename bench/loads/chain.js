import { outputOf, poll } from "../conductor.js";
import { newPayload, relay, rotate, STEPS } from "./relay.js";

function define(name) {
  const steps = Array.from({ length: STEPS }, (_, index) => ({
    name,
    taskReferenceName: `step${index + 1}`,
    inputParameters: { payload: index === 0 ? "${workflow.input.payload}" : `\${step${index}.output.payload}` },
  }));
  return { tasks: steps, outputParameters: { payload: `\${step${STEPS}.output.payload}` } };
}

/** Runs of ten worker tasks, of one workflow or of one for each connection. Checking their outputs is not timed. */
export function chain({ bytes = 200, polls = false } = {}) {
  async function play(connections, names, seconds, runMs) {
    const started = connections.map(() => []);
    // A connection works on any run's tasks, so the run that it ends is seldom the one that it started.
    const endMs = new Map();
    const rate = await relay(connections, seconds, async (connection, index) => {
      const name = Array.isArray(names) ? names[index] : names;
      const [payload, startMs] = [newPayload(bytes), performance.now()];
      const id = await connection.request("POST", "/api/workflow", { name, version: 1, input: { payload } });
      started[index].push({ id, payload, startMs });
      endMs.set(await workUntilARunEnds(connection, name, `worker${index}`, polls), performance.now());
    });
    await check(connections, started);
    for (const { id, startMs } of started.flat()) runMs?.push(endMs.get(id) - startMs);
    return rate;
  }
  return { unit: "tasks/s", define, play };
}

/** Gives the id of that run. */
async function workUntilARunEnds(connection, name, workerId, polls) {
  for (let task; ; ) {
    task ??= await poll(connection, name, workerId);
    const { taskId, workflowInstanceId, referenceTaskName, inputData } = task;
    const outputData = { payload: rotate(inputData.payload, 1) };
    const result = { taskId, workflowInstanceId, workerId, status: "COMPLETED", outputData };
    // Nothing follows a run's last task, and Conductor's update-v2 would spend 100 ms waiting for one.
    if (referenceTaskName === `step${STEPS}`)
      return connection.request("POST", "/api/tasks", result).then(() => workflowInstanceId);
    const next = await connection.request("POST", polls ? "/api/tasks" : "/api/tasks/update-v2", result);
    task = next && !polls ? JSON.parse(next) : undefined;
  }
}

function check(connections, started) {
  return Promise.all(
    connections.map(async (connection, index) => {
      for (const { id, payload } of started[index]) {
        const output = await outputOf(connection, id);
        if (output.payload !== rotate(payload, STEPS)) throw new Error(`The run ${id} has the wrong output`);
      }
    }),
  );
}
