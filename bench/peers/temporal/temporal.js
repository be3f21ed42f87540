import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { temporaryFolder } from "../../baton.js";
import { newPayload, relay, rotate, STEPS } from "../../loads/relay.js";
import { untilReady, whileServing } from "../../servers.js";
import { loggingTo, programPath } from "../programs.js";

const QUEUE = "bench";
const PORT = 7233;
const SERVER_FLAGS = [
  ...["--headless", "--ip", "127.0.0.1", "--port", PORT, "--log-level", "error"],
  ...["journal_mode=WAL", "synchronous=FULL"].flatMap((pragma) => ["--sqlite-pragma", pragma]),
  // With this a worker is handed its next activity in the answer to its result, much as with update-v2.
  ...["--dynamic-config-value", "system.enableActivityEagerExecution=true"],
];
const POLLERS = { type: "autoscaling" };

function playRound(client, inFlight, seconds) {
  return relay(Array(inFlight).fill(), seconds, async () => {
    const [payload, workflowId] = [newPayload(200), randomUUID()];
    const start = { taskQueue: QUEUE, workflowId, args: [STEPS, payload], requestEagerStart: true };
    if ((await client.workflow.execute("chain", start)) !== rotate(payload, STEPS))
      throw new Error(`The run ${workflowId} has the wrong output`);
  });
}

/** Gives `work` a function that plays runs of ten activities, so many at a time, and gives their tasks a second. */
export function withTemporal(work) {
  const file = join(temporaryFolder(), "temporal.db");
  const child = spawn(programPath("temporal"), ["server", "start-dev", "-f", file, ...SERVER_FLAGS], {
    stdio: loggingTo("temporal"),
  });
  Runtime.install({ logger: new DefaultLogger("ERROR"), shutdownSignals: [] });
  return whileServing(child, async () => {
    const connection = await untilReady(child, () => NativeConnection.connect({ address: `127.0.0.1:${PORT}` }));
    await untilReady(child, () => connection.workflowService.describeNamespace({ namespace: "default" }));
    const worker = await Worker.create({
      connection,
      taskQueue: QUEUE,
      workflowsPath: join(import.meta.dirname, "workflow.js"),
      activities: { step: async (payload) => rotate(payload, 1) },
      maxConcurrentWorkflowTaskExecutions: 100,
      maxConcurrentActivityTaskExecutions: 200,
      maxCachedWorkflows: 1000,
      workflowTaskPollerBehavior: POLLERS,
      activityTaskPollerBehavior: POLLERS,
    });
    const client = new Client({ connection });
    return worker
      .runUntil(() => work((inFlight, seconds) => playRound(client, inFlight, seconds)))
      .finally(() => connection.close());
  });
}
