import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "./connection.js";

const STALL_MS = 60_000;

/** Registers a task, and the workflow that `define` gives for it. By default their name is new, so nothing older is polled. */
export async function register(connection, define, name = `bench_${randomBytes(4).toString("hex")}`) {
  const common = { name, ownerEmail: "bench@example.com" };
  await connection.request("POST", "/api/metadata/taskdefs", [{ ...common, retryCount: 0 }]);
  await connection.request("POST", "/api/metadata/workflow", {
    ...common,
    version: 1,
    schemaVersion: 2,
    ...define(name),
  });
  return name;
}

export async function poll(connection, name, workerId) {
  const path = `/api/tasks/poll/batch/${name}?workerid=${workerId}&count=1&timeout=100`;
  for (const startMs = performance.now(); performance.now() - startMs < STALL_MS; ) {
    const [task] = JSON.parse(await connection.request("GET", path));
    if (task) return task;
  }
  throw new Error(`A run is unfinished, but no task came for ${STALL_MS / 1000} s`);
}

/** Starts a run that has `total` tasks, and is its one worker. Each task's output is its input. */
export async function startRun(connection, name, input, total) {
  const id = await connection.request("POST", "/api/workflow", { name, version: 1, input });
  let task = await poll(connection, name, "worker");
  let left = total;
  return {
    async answer(count) {
      for (let answered = 0; answered < count; answered++) {
        const { taskId, workflowInstanceId, inputData } = task;
        const result = { taskId, workflowInstanceId, workerId: "worker", status: "COMPLETED", outputData: inputData };
        // After the last task, Conductor's update-v2 would spend 100 ms waiting for another.
        if (--left === 0) return connection.request("POST", "/api/tasks", result);
        const next = await connection.request("POST", "/api/tasks/update-v2", result);
        task = next ? JSON.parse(next) : await poll(connection, name, "worker");
      }
    },

    output: () => outputOf(connection, id),
  };
}

/** Waits for the run to succeed. Conductor ends a JOIN some time after its last result. */
export async function outputOf(connection, id) {
  for (const startMs = performance.now(); performance.now() - startMs < STALL_MS; await sleep(10)) {
    const run = JSON.parse(await connection.request("GET", `/api/workflow/${id}?includeTasks=false`));
    if (run.status === "COMPLETED") return run.output;
    if (run.status !== "RUNNING") throw new Error(`The run ${id} is ${run.status}: ${run.reasonForIncompletion}`);
  }
  throw new Error(`The run ${id} did not end after its last result`);
}

export function askHealth(url, path = "/health") {
  const connection = new Connection(url);
  return connection.request("GET", path).finally(() => connection.close());
}
