import { cluster } from "../workloads/cluster/cluster.js";

const IN_FLIGHT = 64;

/**
 * How long each kind of server is measured, in seconds. `warmUps` has the loads that reach new code, and so need longer.
 * The slow peers' rounds are longer, since one run takes them seconds.
 */
const PACES = {
  node: { warmUps: { tasks: 20, workers: 20, jq: 6, inline: 6 }, warmUp: 3, seconds: 2, rounds: 5 },
  // `tasks` has warmed the calls that `polling` makes, and one wide fork takes it longer than a warm-up would.
  jvm: { warmUps: { tasks: 70, polling: 0, inline: 30, jq: 15, wide: 0 }, warmUp: 5, seconds: 6, rounds: 3 },
  go: { warmUps: { workers: 20 }, warmUp: 2, seconds: 6, rounds: 3 },
  cluster: { warmUps: {}, ...cluster.defaults },
};

/** Gives the options for a load on a kind of server. */
export function fullPace(kind, load) {
  const { warmUps, warmUp, seconds, rounds } = PACES[kind];
  // A lone run is short on every server.
  const longest = load.endsWith("alone") ? 3 : seconds;
  return { inFlight: IN_FLIGHT, warmUp: warmUps[load] ?? warmUp, seconds: Math.min(seconds, longest), rounds };
}

/** Only enough to show that a stage works. */
export const trialPace = () => ({ inFlight: 4, warmUp: 0, seconds: 0.2, rounds: 1 });
