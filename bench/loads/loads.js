import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { p99, summarize } from "../summary.js";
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
    withClient: (server, _, work) =>
      withWorkers(server, 1, (play) => work((...round) => play(...round).then(msPerRun))),
  },
};

/** Gives `work` a function that plays one round of so many seconds, and adds each run's time to a list if it is given one. */
export async function withLoad(load, { url, key }, { inFlight }, work) {
  if (load.withClient) return load.withClient({ url, key }, inFlight, work);
  const connections = Array.from({ length: load.inFlight ?? inFlight }, () => new Connection(url, key));
  try {
    const name = await register(connections[0], load.define);
    return await work((...round) => load.play(connections, name, ...round));
  } finally {
    for (const connection of connections) connection.close();
  }
}

async function warmUp(playRound, seconds) {
  const endMs = performance.now() + seconds * 1000;
  while (performance.now() < endMs) await playRound((endMs - performance.now()) / 1000);
}

export async function measure(load, server, options) {
  const [figure] = await withLoad(load, server, options, (play) => measureInTurns(load, [play], options));
  return figure;
}

/** Gives each side's summary, with the p99 of its runs' times, and how many runs it has played with its warm-up. */
export async function measureInTurns({ title, unit }, plays, options) {
  const played = plays.map(() => []);
  const timed = plays.map((play, side) => (seconds) => {
    played[side].push([]);
    return play(seconds, played[side].at(-1));
  });
  const samples = await inTurns(timed, options);
  return played.map((rounds, side) => ({
    ...summarize(title, unit, samples[side]),
    p99Ms: p99(rounds.slice(-options.rounds).flat()),
    runs: rounds.flat().length,
  }));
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
