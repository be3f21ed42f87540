import { DBOS } from "@dbos-inc/dbos-sdk";
import { rotate, STEPS } from "../../loads/relay.js";
import { serveRounds } from "../worker-process.js";

const step = DBOS.registerStep(async (payload) => rotate(payload, 1), { name: "step" });
const chain = DBOS.registerWorkflow(async function chain(first) {
  let payload = first;
  for (let done = 0; done < STEPS; done++) payload = await step(payload);
  return payload;
});

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.argv[2],
  // Its default. Pools of 24 and 64 were no faster on two cores.
  systemDatabasePoolSize: 10,
  enableOTLP: false,
  logLevel: "error",
});
await DBOS.launch();
// A direct call is its fastest way to start a run. A queue would add a write and a poll.
serveRounds((payload) => chain(payload));
