import { withBaton } from "../baton.js";
import { register } from "../conductor.js";
import { Connection } from "../connection.js";
import { inTurns, LOADS } from "../loads/loads.js";
import { summarize } from "../summary.js";

/**
 * The `tasks` workload on one server. Each connection has its own key and workflow, and so its own queue: in turns all in
 * one namespace, and each in its own. On a third side they share one key and workflow, which shows what having many costs.
 */
export function namespaces({ db, size = 100, ...options }) {
  async function measure({ name, url, key }) {
    const connections = [];
    const connect = (given) => connections[connections.push(new Connection(url, given)) - 1];
    const admin = connect(key);
    /** Makes a namespace with these workflows, and gives a key for each. */
    async function create(namespace, workflows) {
      await admin.request("POST", "/v1/namespaces", { name: namespace });
      const keys = [];
      for (const workflow of workflows) {
        const body = { name: `${namespace}-${workflow}`, roles: ["admin"] };
        keys.push(JSON.parse(await admin.request("POST", "/v1/keys", body, namespace)).key);
        await register(connect(keys.at(-1)), LOADS.tasks.define, workflow);
        connections.pop().close();
      }
      return keys;
    }
    function side(keys, workflows) {
      const own = keys.map(connect);
      return (seconds) => LOADS.tasks.play(own, workflows, seconds);
    }
    try {
      const workflows = Array.from({ length: size }, (_, index) => `bench${index}`);
      const [sharedKey] = await create("shared", ["bench"]);
      const teamKeys = [];
      for (const workflow of workflows) teamKeys.push(...(await create(`team${teamKeys.length}`, [workflow])));
      const plays = [
        side(Array(size).fill(sharedKey), "bench"),
        side(await create("one", workflows), workflows),
        side(teamKeys, workflows),
      ];
      const [shared, together, apart, overShared, overTogether] = await inTurns(plays, options);
      return {
        title: `The cost of namespaces: ${name}`,
        figures: [
          summarize("In one namespace", "tasks/s", together),
          summarize(`In ${size} namespaces`, "tasks/s", apart),
          summarize("Ratio", "times", overTogether),
          summarize("With only one workflow", "tasks/s", shared),
          summarize("Ratio to that", "times", overShared),
        ],
      };
    } finally {
      for (const connection of connections) connection.close();
    }
  }
  return withBaton(db, measure);
}
