import { withBaton } from "../baton.js";
import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { inTurns, LOADS } from "../loads/loads.js";
import { summarize } from "../summary.js";

const WORKFLOW = "bench";

/** The `tasks` workload on one server, in turns with all its runs in one namespace and with each in its own. */
export function namespaces({ db, size = 100, ...options }) {
  async function measure({ name, url, key }) {
    const connections = [];
    const connect = (given) => connections[connections.push(new Connection(url, given)) - 1];
    const admin = connect(key);
    /** Gives the key of a new namespace, which has the workflow. */
    async function create(namespace) {
      await admin.request("POST", "/v1/namespaces", { name: namespace });
      const made = await admin.request("POST", "/v1/keys", { name: namespace, roles: ["admin"] }, namespace);
      const own = JSON.parse(made).key;
      await register(connect(own), LOADS.tasks.define, WORKFLOW);
      connections.pop().close();
      return own;
    }
    try {
      const [one, many] = [Array(size).fill(await create("one")), []];
      while (many.length < size) many.push(await create(`team${many.length}`));
      const sides = [one, many].map((keys) => keys.map(connect));
      const plays = sides.map((side) => (seconds) => LOADS.tasks.play(side, WORKFLOW, seconds));
      const [together, apart, ratios] = await inTurns(plays, options);
      return {
        title: `The cost of namespaces: ${name}`,
        figures: [
          summarize("In one namespace", "tasks/s", together),
          summarize(`In ${size} namespaces`, "tasks/s", apart),
          summarize("Ratio", "times", ratios),
        ],
      };
    } finally {
      for (const connection of connections) connection.close();
    }
  }
  return withBaton(db, measure);
}
