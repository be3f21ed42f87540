import { startRun } from "../conductor.js";
import { compareResults } from "../growth.js";

const TIMED_ROUNDS = 100;

const define = (name) => ({
  tasks: [
    {
      name: "loop",
      taskReferenceName: "loop",
      type: "DO_WHILE",
      inputParameters: { rounds: "${workflow.input.rounds}" },
      loopCondition: "$.loop.iteration < $.rounds",
      loopOver: [{ name, taskReferenceName: "step", inputParameters: { round: "${loop.output.iteration}" } }],
    },
  ],
  outputParameters: { rounds: "${loop.output.iteration}" },
});

/** The rounds on both sides of round `size` count. One more follows them, and ends the loop. */
async function play({ connection, name, size, timed }) {
  const before = Math.max(0, size - TIMED_ROUNDS / 2);
  const total = before + TIMED_ROUNDS + 1;
  const run = await startRun(connection, name, { rounds: total }, total);
  await run.answer(before);
  const cost = await timed(run, TIMED_ROUNDS);
  await run.answer(1);
  const { rounds } = await run.output();
  if (rounds !== total) throw new Error(`A loop of ${total} rounds made ${rounds}`);
  return cost;
}

export function loop({ size = 5000, ...options }) {
  return compareResults(options, { title: "One result in a DO_WHILE, by round", sizes: [100, size], define, play });
}
