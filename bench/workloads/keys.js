import { withBaton } from "../baton.js";
import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { inTurns, LOADS } from "../loads/loads.js";
import { summarize } from "../summary.js";

/** The `tasks` workload on one server, in turns without a key and with the token of a key that is limited by patterns. */
export function keys({ db, inFlight, ...options }) {
  async function measure({ name, url, key }) {
    const admin = new Connection(url, key);
    const workflow = await register(admin, LOADS.tasks.define);
    const grant = { name: "bench", roles: ["operator", "worker"], flows: ["bench_*"], queues: ["bench_*"] };
    const keySecret = JSON.parse(await admin.request("POST", "/v1/keys", grant)).key;
    const { token } = JSON.parse(await admin.request("POST", "/api/token", { keySecret }));
    const sides = [undefined, token].map((given) => Array.from({ length: inFlight }, () => new Connection(url, given)));
    try {
      const plays = sides.map((side) => (seconds) => LOADS.tasks.play(side, workflow, seconds));
      const [keyless, keyed, ratios] = await inTurns(plays, options);
      return {
        title: `The cost of checking keys: ${name}`,
        figures: [
          summarize("Without a key", "tasks/s", keyless),
          summarize("With a token", "tasks/s", keyed),
          summarize("Ratio", "times", ratios),
        ],
      };
    } finally {
      for (const connection of [admin, ...sides.flat()]) connection.close();
    }
  }
  return withBaton(db, measure, { args: ["--anonymous-conductor"] });
}
