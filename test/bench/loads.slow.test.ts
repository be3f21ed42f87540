import { expect, onTestFinished, test, vi } from "vitest";
import { withBaton } from "../../bench/baton.js";
import { LOADS, measure, measureInTurns } from "../../bench/loads/loads.js";
import { withCeiling } from "../../bench/peers/ceiling/ceiling.js";
import { chart } from "../../bench/side-by-side/chart.js";
import { tables } from "../../bench/side-by-side/tables.js";
import { watchGrowth } from "../../bench/store-size.js";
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
});

const SERVERS = [process.env.TEST_POSTGRES_URL, process.env.TEST_MYSQL_URL].filter(Boolean);

test.for([undefined, ...SERVERS])("the ceiling stores what it is given, on store %#", async (db) => {
  await withCeiling(db, async (server) => {
    const grownBytes = await watchGrowth(server.store);
    let runs = 0;
    for (const load of [LOADS.tasks, LOADS.polling]) {
      const figure = await measure(load, server, { ...ONCE, inFlight: 32 });
      expect(figure.p99Ms).toBeGreaterThan(0);
      runs += figure.runs;
    }
    // Each of a run's ten tasks has an input and an output of 200 bytes.
    expect(await grownBytes()).toBeGreaterThan(runs * 10 * 400);
  });
});

test("the p99 is of the measured rounds' runs, and the count has the warm-up's too", async () => {
  const rounds = [[9000], Array.from({ length: 100 }, (_, n) => 200 - n), Array.from({ length: 100 }, (_, n) => n + 1)];
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  async function play(seconds, runMs) {
    vi.advanceTimersByTime(seconds * 1000);
    return runMs.push(...rounds.shift());
  }
  const [figure] = await measureInTurns(LOADS.tasks, [play], { warmUp: 1, seconds: 1, rounds: 2 });
  expect(figure).toMatchObject({ median: 100, p99Ms: 198, runs: 201 });
});

test("the report says how many times as good Baton is, whether more or less is better, and which targets it meets", () => {
  const rate = (...samples) => summarize("Rate", "tasks/s", samples);
  const time = (ms) => summarize("Alone", "ms", [ms]);
  const SQLite = {
    tasks: { Baton: { ...rate(900, 1000, 4000), p99Ms: 700 }, Conductor: rate(25), Ceiling: rate(4000) },
    alone: { Baton: time(10), Conductor: time(80), Ceiling: time(5) },
  };
  const results = { SQLite, MySQL: { alone: { Baton: time(21), Ceiling: time(10) } } };
  expect(tables(results).split("\n")).toEqual(
    expect.arrayContaining([
      "| SQLite | Baton | 1,000 (900 to 4,000), p99 700 ms |  | 10 |  |",
      "| SQLite | Ceiling | 4,000 **0.25×** |  | 5 **0.5×** |  |",
      "| SQLite | Conductor | 25 **40×** |  | 80 **8×** |  |",
      "| `update-v2` | Ceiling | At least 0.5 | **0.25, missed** | Not measured | Not measured |",
      "| `update-v2` | Conductor | At least 30 | 40, met | Not measured | Not measured |",
      "| One run alone, time | Ceiling | At most 2 | 2, met | Not measured | **2.1, missed** |",
    ]),
  );
  expect(chart(results).match(/(?<=<rect x="\d+" y="\d+" width=")\d+/g)).toEqual(["115", "460", "3"]);
});
