import { LOADS } from "../../loads/loads.js";
import { summarize } from "../../summary.js";
import { byRequest, clientsOf, libraryWorkers } from "./clients.js";
import { playRounds, warmUp } from "./round.js";
import { withCluster } from "./servers.js";

const SHARE = 0.25;

const tasks = clientsOf(LOADS.tasks);
const sizes = (clients, ...counts) => counts.map((size) => ({ size, clients }));

/** A case's sides are compared with its first. Each server has `inFlight` runs, unless its side `splits` those. */
export const CLUSTER_CASES = {
  tasks: {
    title: "`update-v2`",
    sides: [...sizes(tasks, 1, 2, 4), { size: 4, clients: tasks, splits: true }],
  },
  delay: { title: "`update-v2`, 1 ms added", delayMs: 1, sides: sizes(tasks, 1, 2, 4) },
  polling: { title: "Poll and update", sides: sizes(clientsOf(LOADS.polling), 1, 4) },
  workers: { title: "Baton's own workers", sides: sizes(libraryWorkers, 1, 4) },
  requests: { title: "`update-v2`, each request to any server", sides: sizes(clientsOf(LOADS.tasks, byRequest), 1, 4) },
};

const FIGURES = {
  rate: ["Throughput", "tasks/s"],
  rateRatio: ["Over one server's", "times"],
  databaseMs: ["Database CPU", "ms a task"],
  databaseRatio: ["Over that with one server", "times"],
  serverMs: ["Servers' CPU", "ms a task"],
  commits: ["Commits", "a task"],
  lostClaims: ["Lost claims", "a task"],
  repeats: ["Repeated transactions", "a task"],
  misses: ["Cache misses", "a task"],
  addedMs: ["Added to a round trip", "ms"],
};

/**
 * Measures the sides of so many servers, and adds each one's rounds to `played`. Clusters of different sizes do not take
 * turns, since a server that has been idle is slow for several seconds.
 */
function playSize(size, cases, played, { db, cli, inFlight, warmUp: cpuSeconds, seconds, rounds }) {
  return withCluster({ db, size, cli }, async (cluster) => {
    const warm = new Set();
    for (const { sides, delayMs } of cases) {
      for (const side of sides.filter((each) => each.size === size)) {
        await side.clients(cluster.servers, side.splits ? inFlight : inFlight * size, async (play) => {
          if (!warm.has(side.clients)) await warmUp(cluster, play, cpuSeconds);
          warm.add(side.clients);
          played.set(side, await playRounds(cluster, play, { share: SHARE, seconds, rounds, delayMs }));
        });
      }
    }
  });
}

function rowsOf({ title, sides }, played) {
  const ofOne = (key) =>
    summarize(
      "",
      "",
      Array.from(played.get(sides[0]), (round) => round[key]),
    ).median;
  return sides.map((side) => {
    const rounds = played.get(side).map((round) => ({
      ...round,
      rateRatio: round.rate / ofOne("rate"),
      databaseRatio: round.databaseMs / ofOne("databaseMs"),
    }));
    const figures = Object.entries(FIGURES)
      .filter(([key]) => rounds[0][key] !== undefined)
      .map(([key, [name, unit]]) => [
        key,
        summarize(
          name,
          unit,
          Array.from(rounds, (round) => round[key]),
        ),
      ]);
    const servers = side.splits ? `${side.size}, with the load of one` : `${side.size}`;
    return { load: title, servers, ...Object.fromEntries(figures) };
  });
}

/** Gives a row for each side of each case: its `load`, its `servers`, and a summary for each key of `FIGURES`. */
export async function measureCluster(given) {
  const options = { ...cluster.defaults, ...given };
  const [cases, played] = [options.only.map((name) => CLUSTER_CASES[name]), new Map()];
  for (const size of new Set(cases.flatMap(({ sides }) => sides.map(({ size }) => size))))
    await playSize(size, cases, played, options);
  return cases.flatMap((each) => rowsOf(each, played));
}

/** The ten-task load over one, two and four servers on one database, each held to a quarter of a core. */
export async function cluster(options) {
  if (!options.db) throw new Error("A cluster needs --db, with a PostgreSQL or MySQL server on this machine.");
  const figures = (await measureCluster(options)).flatMap(({ load, servers, ...row }) =>
    Object.values(row).map((figure) => ({ ...figure, name: `${load}, on ${servers}: ${figure.name}` })),
  );
  return { title: `Servers with ${SHARE} of a core each, on ${new URL(options.db).protocol.slice(0, -1)}`, figures };
}

cluster.defaults = { only: ["tasks", "delay"], inFlight: 64, warmUp: 25, seconds: 2, rounds: 5 };
