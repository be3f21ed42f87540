import { startRun } from "../conductor.js";
import { compareResults } from "../growth.js";
import { checkJoined, defineFork, forkInput } from "../loads/wide.js";

/** Every result counts, so the last one's work of joining is shared among them. */
async function play({ connection, name, size, timed }) {
  const run = await startRun(connection, name, forkInput(size), size);
  const cost = await timed(run, size);
  checkJoined(await run.output(), size);
  return cost;
}

export function fork({ size = 10_000, ...options }) {
  const title = "One result in a dynamic fork, by width";
  return compareResults(options, { title, sizes: [100, size], define: defineFork, play });
}
