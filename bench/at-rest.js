import { setTimeout as sleep } from "node:timers/promises";

const MIB = 1024 * 1024;

/** Leaves a server alone. Gives each round's CPU, in percent of a core, and its memory in MiB. */
export async function atRest({ usage }, { warmUp, seconds, rounds }) {
  await sleep(warmUp * 1000);
  const [percents, sizes] = [[], []];
  while (percents.length < rounds) {
    const [before, startMs] = [await usage(), performance.now()];
    await sleep(seconds * 1000);
    const after = await usage();
    percents.push((100 * (after.cpuMs - before.cpuMs)) / (performance.now() - startMs));
    sizes.push(after.bytes / MIB);
  }
  return { percents, sizes };
}
