import { LOADS } from "../../loads/loads.js";
import { withAll } from "../../servers.js";
import { summarize } from "../../summary.js";
import { byRequest, clientsOf, libraryWorkers } from "./clients.js";
import { playRound, warmUp } from "./round.js";
import { withCluster } from "./servers.js";

const SHARE = 0.25;

const tasks = clientsOf(LOADS.tasks);
const sizes = (clients, ...counts) => counts.map((size) => ({ size, clients }));

/** A case's sides take turns, and are compared with its first. Each server has `inFlight` runs, unless they `share` those. */
export const CLUSTER_CASES = {
  tasks: {
    title: "`update-v2`",
    sides: [...sizes(tasks, 1, 2, 4), { size: 4, clients: tasks, share: true }],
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

/** Gives each side's rounds. */
function playCase({ sides }, clusterOf, { inFlight, warmUp: cpuSeconds, seconds, rounds }) {
  const withClients = sides.map(
    ({ size, clients, share }) =>
      (use) =>
        clients(clusterOf(size).servers, share ? inFlight : inFlight * size, use),
  );
  return withAll(withClients, async (plays) => {
    for (const [index, { size, share }] of sides.entries())
      if (!share) await warmUp(clusterOf(size), plays[index], cpuSeconds);
    const played = sides.map(() => []);
    for (let round = 0; round < rounds; round++)
      for (const [index, { size }] of sides.entries())
        played[index].push(await playRound(clusterOf(size), plays[index], SHARE, seconds));
    return played;
  });
}

function rowsOf({ title, sides }, played) {
  return sides.map(({ size, share }, index) => {
    const rounds = played[index].map((round, number) => ({
      ...round,
      rateRatio: round.rate / played[0][number].rate,
      databaseRatio: round.databaseMs / played[0][number].databaseMs,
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
    return {
      load: title,
      servers: share ? `${size}, with the load of one` : `${size}`,
      ...Object.fromEntries(figures),
    };
  });
}

/** Gives a row for each side of each case: its `load`, its `servers`, and a summary for each key of `FIGURES`. */
export async function measureCluster({ db, cli, ...given }) {
  const { only, ...options } = { ...cluster.defaults, ...given };
  const rows = [];
  for (const delayMs of new Set(only.map((name) => CLUSTER_CASES[name].delayMs))) {
    const cases = only.map((name) => CLUSTER_CASES[name]).filter((each) => each.delayMs === delayMs);
    const counts = [...new Set(cases.flatMap(({ sides }) => sides.map(({ size }) => size)))];
    const withClusters = counts.map((size) => (use) => withCluster({ db, size, delayMs, cli }, use));
    await withAll(withClusters, async (clusters) => {
      const clusterOf = (size) => clusters[counts.indexOf(size)];
      for (const each of cases) rows.push(...rowsOf(each, await playCase(each, clusterOf, options)));
    });
  }
  return rows;
}

/** The ten-task load over one, two and four servers on one database, each held to a quarter of a core. */
export async function cluster(options) {
  if (!options.db) throw new Error("A cluster needs --db, with a PostgreSQL or MySQL server on this machine.");
  const figures = (await measureCluster(options)).flatMap(({ load, servers, ...row }) =>
    Object.values(row).map((figure) => ({ ...figure, name: `${load}, on ${servers}: ${figure.name}` })),
  );
  return { title: `Servers with ${SHARE} of a core each, on ${new URL(options.db).protocol.slice(0, -1)}`, figures };
}

cluster.defaults = { only: ["tasks", "delay"], inFlight: 64, warmUp: 5, seconds: 2, rounds: 3 };
