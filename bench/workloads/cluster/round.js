import { setTimeout as sleep } from "node:timers/promises";

/** The clients begin together, which is not typical. They get through their first runs before the limit is set. */
const LEAD_IN_SECONDS = 0.8;
/** Before and after what is measured. */
const MARGIN_SECONDS = 0.5;
const TASKS = 'baton_attempts_ended_total{status="succeeded"}';

async function readCounters({ servers, databaseMs }) {
  const read = async (server) => ({ series: await server.metrics(), atMs: performance.now() });
  return { servers: await Promise.all(servers.map(read)), databaseMs: await databaseMs() };
}

/** Plays a load until the servers have used so much CPU each, so that all are equally warm. A limit would slow the JIT. */
export async function warmUp({ servers }, play, seconds) {
  const usedMs = async () =>
    (await Promise.all(servers.map(({ usage }) => usage()))).reduce((ms, { cpuMs }) => ms + cpuMs, 0);
  const endMs = (await usedMs()) + 1000 * seconds * servers.length;
  while ((await usedMs()) < endMs) await play(1);
}

/**
 * Plays a load with each server held to `share` of a core, and gives what happened in each round. The load goes on from one
 * round to the next. The last runs end, and all are checked, without that limit or a delay.
 */
export async function playRounds(cluster, play, { share, seconds, rounds, delayMs = 0 }) {
  async function watch() {
    await sleep(LEAD_IN_SECONDS * 1000);
    for (const { limit } of cluster.servers) limit(share);
    await cluster.setDelay(delayMs);
    await sleep(MARGIN_SECONDS * 1000);
    const [startMs, played] = [performance.now(), []];
    for (let before = await readCounters(cluster); played.length < rounds; ) {
      await sleep(startMs + (played.length + 1) * seconds * 1000 - performance.now());
      const after = await readCounters(cluster);
      played.push({ ...figuresOf(before, after), addedMs: await cluster.setDelay(delayMs) });
      before = after;
    }
    for (const { limit } of cluster.servers) limit();
    await cluster.setDelay(0);
    return played;
  }
  return (await Promise.all([watch(), play(LEAD_IN_SECONDS + rounds * seconds + 2 * MARGIN_SECONDS)]))[0];
}

function figuresOf(before, after) {
  const sum = (amount) => after.servers.reduce((total, end, index) => total + amount(before.servers[index], end), 0);
  const rise = (name) => (start, end) => end.series.get(name) - start.series.get(name);
  const tasks = sum(rise(TASKS));
  const forEachTask = (name) => sum(rise(name)) / tasks;
  return {
    rate: sum((start, end) => (1000 * rise(TASKS)(start, end)) / (end.atMs - start.atMs)),
    databaseMs: (after.databaseMs - before.databaseMs) / tasks,
    serverMs: 1000 * forEachTask("process_cpu_seconds_total"),
    commits: forEachTask("baton_commit_seconds_count"),
    lostClaims: forEachTask("baton_lost_claims_total"),
    repeats: forEachTask("baton_repeated_transactions_total"),
    misses: forEachTask("baton_cache_misses_total"),
  };
}
