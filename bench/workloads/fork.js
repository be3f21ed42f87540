import { startRun } from "../conductor.js";
import { compareResults } from "../growth.js";

const define = (name) => ({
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

/** Every result counts, so the last one's work of joining is shared among them. */
async function play({ connection, name, size, timed }) {
  const run = await startRun(connection, name, { parts: Array.from({ length: size }, (_, n) => ({ n })) }, size);
  const cost = await timed(run, size);
  const joined = new Set(Object.values(await run.output()).map(({ n }) => n));
  if (joined.size !== size) throw new Error(`A fork of ${size} joined ${joined.size} different results`);
  return cost;
}

export function fork({ size = 10_000, ...options }) {
  return compareResults(options, { title: "One result in a dynamic fork, by width", sizes: [100, size], define, play });
}
