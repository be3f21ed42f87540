import { withBaton } from "../baton.js";
import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";
import { chain, playRound } from "./tasks.js";

/** The `tasks` workload on one server, in turns without a key and with the token of a key that is limited by patterns. */
export function keys({ db, inFlight, warmUp, seconds, rounds }) {
  return withBaton(db, async ({ name, url, key }) => {
    const admin = new Connection(url, key);
    const workflow = await register(admin, chain);
    const grant = { name: "bench", roles: ["operator", "worker"], flows: ["bench_*"], queues: ["bench_*"] };
    const keySecret = JSON.parse(await admin.request("POST", "/v1/keys", grant)).key;
    const { token } = JSON.parse(await admin.request("POST", "/api/token", { keySecret }));
    const sides = [undefined, token].map((given) => Array.from({ length: inFlight }, () => new Connection(url, given)));
    try {
      for (const side of warmUp > 0 ? sides : []) await playRound(side, workflow, warmUp / 2);
      const rates = [[], []];
      for (let round = 0; round < rounds; round++) {
        // The store grows, so neither side is always first.
        for (const side of round % 2 === 0 ? [0, 1] : [1, 0])
          rates[side].push((await playRound(sides[side], workflow, seconds)).tasksPerSecond);
      }
      const [keyless, keyed] = rates;
      return {
        title: `The cost of checking keys: ${name}`,
        figures: [
          summarize("Without a key", "tasks/s", keyless),
          summarize("With a token", "tasks/s", keyed),
          summarize(
            "Ratio",
            "times",
            keyed.map((rate, round) => rate / keyless[round]),
          ),
        ],
      };
    } finally {
      for (const connection of [admin, ...sides.flat()]) connection.close();
    }
  });
}
