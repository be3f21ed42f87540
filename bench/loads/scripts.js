import { randomInt } from "node:crypto";
import { outputOf } from "../conductor.js";
import { relay, STEPS } from "./relay.js";

const ADD_ONE = {
  INLINE: { evaluatorType: "graaljs", expression: "$.n + 1" },
  JSON_JQ_TRANSFORM: { queryExpression: ".n + 1" },
};

/** Runs of ten tasks that the server works out itself. Only reading a run shows that it has ended, so that is timed too. */
export function scripts(type) {
  const define = () => ({
    tasks: Array.from({ length: STEPS }, (_, index) => ({
      name: "add_one",
      taskReferenceName: `step${index + 1}`,
      type,
      inputParameters: { ...ADD_ONE[type], n: index === 0 ? "${workflow.input.n}" : `\${step${index}.output.result}` },
    })),
    outputParameters: { n: `\${step${STEPS}.output.result}` },
  });
  function play(connections, name, seconds, runMs) {
    async function playRun(connection) {
      const n = randomInt(1_000_000);
      const id = await connection.request("POST", "/api/workflow", { name, version: 1, input: { n } });
      if ((await outputOf(connection, id)).n !== n + STEPS) throw new Error(`The run ${id} has the wrong output`);
    }
    return relay(connections, seconds, playRun, runMs);
  }
  return { unit: "tasks/s", define, play };
}
