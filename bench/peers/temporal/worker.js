import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { rotate, STEPS } from "../../loads/relay.js";
import { serveRounds } from "../worker-process.js";

const QUEUE = "bench";
const POLLERS = { type: "autoscaling" };

Runtime.install({ logger: new DefaultLogger("ERROR") });
const connection = await NativeConnection.connect({ address: process.argv[2] });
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
serveRounds((payload) =>
  client.workflow.execute("chain", {
    taskQueue: QUEUE,
    workflowId: randomUUID(),
    args: [STEPS, payload],
    requestEagerStart: true,
  }),
);
await worker.run();
