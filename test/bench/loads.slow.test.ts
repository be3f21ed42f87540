import { expect, test } from "vitest";
import { withBaton } from "../../bench/baton.js";
import { LOADS, measure } from "../../bench/loads/loads.js";
import { withCeiling } from "../../bench/peers/ceiling/ceiling.js";
import { chart } from "../../bench/side-by-side/chart.js";
import { tables } from "../../bench/side-by-side/tables.js";
import { summarize } from "../../bench/summary.js";

const ONCE = { inFlight: 2, warmUp: 0, seconds: 0, rounds: 1 };

test("each load plays to its end, and a run with the wrong output ends the benchmark", async () => {
  await withBaton(undefined, async (server) => {
    for (const load of Object.values(LOADS))
      expect((await measure(load, server, { ...ONCE, inFlight: 8 })).median).toBeGreaterThan(0);
    const outputParameters = { payload: "${step9.output.payload}", n: "${step9.output.result}" };
    for (const load of [LOADS.tasks, LOADS.jq]) {
      const define = (name) => ({ ...load.define(name), outputParameters });
      await expect(measure({ ...load, define }, server, ONCE)).rejects.toThrow("wrong output");
    }
  });
  await withCeiling(undefined, async (server) => {
    for (const load of [LOADS.tasks, LOADS.polling])
      expect((await measure(load, server, ONCE)).median).toBeGreaterThan(0);
  });
});

test("the report says how many times as good Baton is, whether more or less is better", () => {
  const figures = (rates, times) => ({
    "tasks on SQLite": summarize(LOADS.tasks.title, "tasks/s", rates),
    "alone on SQLite": summarize("Alone", "ms", times),
  });
  const results = {
    Baton: figures([900, 1000, 4000], [10]),
    Conductor: figures([50], [80]),
    Ceiling: figures([4000], [5]),
  };
  expect(tables(results)).toContain(
    "| 1,000 (900 to 4,000) | 50 (50 to 50) **20×** |  | 4,000 (4,000 to 4,000) **0.25×** |",
  );
  expect(tables(results)).toContain("| 10 (10 to 10) | 80 (80 to 80) **8×** |  | 5 (5 to 5) **0.5×** |");
  expect(chart(results).match(/(?<=<rect x="\d+" y="\d+" width=")\d+/g)).toEqual(["115", "6", "460"]);
});
