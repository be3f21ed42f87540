import { withServer } from "./baton.js";
import { register } from "./conductor.js";
import { Connection } from "./connection.js";
import { summarize } from "./summary.js";

/** Each `[label, unit, field]` at both sizes, and the ratio. A pair is `[small, large]`, measured in the same round. */
export function growthFigures(sizes, pairs, measures) {
  return measures.flatMap(([label, unit, field]) => [
    ...sizes.map((size, side) =>
      summarize(
        `${label} at ${size.toLocaleString("en-US")}`,
        unit,
        pairs.map((pair) => pair[side][field]),
      ),
    ),
    summarize(
      `${label}, ratio`,
      "times",
      pairs.map(([small, large]) => large[field] / small[field]),
    ),
  ]);
}

/**
 * Compares what one worker's result costs at two sizes of a workflow. `play` takes a run of a size to its end, and gives
 * what `timed` gave for the results that count. The server's CPU time shows growth that the disk's wait would hide.
 */
export function compareResults(options, { title, sizes, define, play }) {
  return withServer(options, async (server) => {
    const connection = new Connection(server.url, server.key);
    async function timed(run, count) {
      const [before, startMs] = [await server.usage?.(), performance.now()];
      await run.answer(count);
      const [endMs, after] = [performance.now(), await server.usage?.()];
      return { ms: (endMs - startMs) / count, cpuMs: after && (after.cpuMs - before.cpuMs) / count };
    }
    try {
      const name = await register(connection, define);
      const playAt = (size) => play({ connection, name, size, timed });
      for (const startMs = performance.now(); performance.now() - startMs < options.warmUp * 1000; )
        await playAt(sizes[0]);
      const pairs = [];
      while (pairs.length < options.rounds) pairs.push([await playAt(sizes[0]), await playAt(sizes[1])]);
      const measures = [["Time", "ms", "ms"], ...(server.usage ? [["Server's CPU", "ms", "cpuMs"]] : [])];
      return { title: `${title}: ${server.name}`, figures: growthFigures(sizes, pairs, measures) };
    } finally {
      connection.close();
    }
  });
}
