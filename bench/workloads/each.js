import { setTimeout as sleep } from "node:timers/promises";
import { withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { growthFigures } from "../growth.js";

const SMALL = 1000;
const MIB = 1024 * 1024;
const FLOW = `
inputs: { count: { type: number } }
vars: { sum: 0 }
tasks:
  list: { script: "return Array.from({ length: inputs.count }, (_, index) => index + 1)" }
  all:
    each:
      in: \${{ tasks.list.output }}
      tasks:
        add: { set: { sum: "\${{ vars.sum + item }}" } }
outputs:
  sum: \${{ vars.sum }}
`;

/** Gives the run's length by the server's clock. */
async function play(connection, count) {
  await connection.request("POST", "/v1/runs", { flow: "each", input: { count } });
  for (;;) {
    // Reading the run itself would list its attempts, and that would be the peak of memory.
    const [run] = JSON.parse(await connection.request("GET", "/v1/runs?limit=1"));
    if (run.endedAt) {
      if (run.output?.sum !== (count * (count + 1)) / 2)
        throw new Error(`An each over ${count} items gave ${run.error ?? JSON.stringify(run.output)}`);
      return Date.parse(run.endedAt) - Date.parse(run.startedAt);
    }
    await sleep(200);
  }
}

/** A peak never falls, so each figure has a server of its own. */
function measure({ db, warmUp }, count) {
  const ownBytes = process.memoryUsage.rss();
  return withBaton(db, async ({ name, url, key, usage }) => {
    const connection = new Connection(url, key);
    try {
      await connection.request("POST", "/v1/flows", { file: "each.yaml", source: FLOW });
      if (warmUp > 0) await play(connection, SMALL);
      const ms = (await play(connection, count)) / count;
      const { peakBytes } = await usage();
      // On Linux, a process's peak begins at the size of the one that started it.
      if (peakBytes < ownBytes + MIB) throw new Error("The benchmark's own memory hides the server's. Put each first.");
      return { name, ms, peakMib: peakBytes / MIB };
    } finally {
      connection.close();
    }
  });
}

/** A flow's `each` that adds up its items one at a time, with no worker or command. */
export async function each({ size = 100_000, ...options }) {
  const pairs = [];
  while (pairs.length < options.rounds) pairs.push([await measure(options, SMALL), await measure(options, size)]);
  return {
    title: `A flow's each, by number of items: ${pairs[0][0].name}`,
    figures: growthFigures([SMALL, size], pairs, [
      ["Time per item", "ms", "ms"],
      ["Peak memory", "MiB", "peakMib"],
    ]),
  };
}
