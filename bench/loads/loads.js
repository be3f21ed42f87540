import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";
import { chain } from "./chain.js";
import { msPerRun } from "./relay.js";
import { scripts } from "./scripts.js";
import { wide } from "./wide.js";
import { withWorkers } from "./workers.js";

const plain = chain();

/**
 * What any server with Conductor's API can be given. `play` is one round, and throws if a run comes out wrong.
 * A load that has `withClient` uses Baton's own API instead.
 */
export const LOADS = {
  tasks: { title: "Ten worker tasks, `update-v2`", ...plain },
  polling: { title: "Ten worker tasks, poll and update", ...chain({ polls: true }) },
  payloads: { title: "Ten worker tasks of 100 KB", ...chain({ bytes: 100_000 }) },
  inline: { title: "Ten INLINE tasks", ...scripts("INLINE") },
  jq: { title: "Ten jq tasks", ...scripts("JSON_JQ_TRANSFORM") },
  alone: {
    title: "One run at a time",
    unit: "ms",
    inFlight: 1,
    define: plain.define,
    play: (...round) => plain.play(...round).then(msPerRun),
  },
  wide: { title: "A fork 1,000 wide", ...wide },
  workers: { title: "Ten worker tasks, Baton's own workers", unit: "tasks/s", withClient: withWorkers },
  "workers-alone": {
    title: "One run at a time, Baton's own workers",
    unit: "ms",
    withClient: (server, _, work) => withWorkers(server, 1, (play) => work((seconds) => play(seconds).then(msPerRun))),
  },
};

/** Gives `work` a function that plays one round of so many seconds. */
export async function withLoad(load, { url, key }, { inFlight }, work) {
  if (load.withClient) return load.withClient({ url, key }, inFlight, work);
  const connections = Array.from({ length: load.inFlight ?? inFlight }, () => new Connection(url, key));
  try {
    const name = await register(connections[0], load.define);
    return await work((seconds) => load.play(connections, name, seconds));
  } finally {
    for (const connection of connections) connection.close();
  }
}

async function warmUp(playRound, seconds) {
  const endMs = performance.now() + seconds * 1000;
  while (performance.now() < endMs) await playRound((endMs - performance.now()) / 1000);
}

export async function sample(playRound, options) {
  await warmUp(playRound, options.warmUp);
  const samples = [];
  while (samples.length < options.rounds) samples.push(await playRound(options.seconds));
  return samples;
}

export async function measure(load, server, options) {
  return summarize(load.title, load.unit, await withLoad(load, server, options, (play) => sample(play, options)));
}

/** Sides in turns, so that the machine's drift slows all. Gives each side's samples, then the last side's over each other's. */
export async function inTurns(plays, options) {
  for (const play of plays) await warmUp(play, options.warmUp);
  const sides = plays.map(() => []);
  for (let round = 0; round < options.rounds; round++) {
    for (const turn of plays.keys()) {
      // Stores grow, so no side is always first.
      const side = (round + turn) % plays.length;
      sides[side].push(await plays[side](options.seconds));
    }
  }
  return [...sides, ...sides.slice(0, -1).map((side) => sides.at(-1).map((value, round) => value / side[round]))];
}
