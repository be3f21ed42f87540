import { outputOf, poll } from "../conductor.js";

const WIDTH = 1000;

export const defineFork = (name) => ({
  tasks: [
    {
      name: "fork",
      taskReferenceName: "fork",
      type: "FORK_JOIN_DYNAMIC",
      inputParameters: { forkTaskName: name, forkTaskInputs: "${workflow.input.parts}" },
    },
    { name: "join", taskReferenceName: "join", type: "JOIN" },
  ],
});

export const forkInput = (width) => ({ parts: Array.from({ length: width }, (_, n) => ({ n })) });

export function checkJoined(output, width) {
  const joined = Object.values(output).map(({ n }) => n);
  if (joined.length !== width || joined.sort((a, b) => a - b).some((n, index) => n !== index))
    throw new Error(`A fork of ${width} has the wrong output`);
}

/** One run, from its start until it is seen to have ended, with every connection as a worker. */
async function play(connections, name) {
  const startMs = performance.now();
  const id = await connections[0].request("POST", "/api/workflow", { name, version: 1, input: forkInput(WIDTH) });
  let unclaimed = WIDTH;
  await Promise.all(
    connections.map(async (connection, index) => {
      const workerId = `worker${index}`;
      while (unclaimed-- > 0) {
        const { taskId, inputData: outputData } = await poll(connection, name, workerId);
        const result = { taskId, workflowInstanceId: id, workerId, status: "COMPLETED", outputData };
        await connection.request("POST", "/api/tasks", result);
      }
    }),
  );
  checkJoined(await outputOf(connections[0], id), WIDTH);
  return performance.now() - startMs;
}

export const wide = { unit: "ms", define: defineFork, play };
