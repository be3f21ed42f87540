// Serves the queues named as arguments, or all of them, through Conductor's API. Any Conductor SDK does the same.
import { readFileSync } from "node:fs";

const server = process.env.BATON_SERVER ?? readFileSync(".baton/server.url", "utf8").trim();
const key = process.env.BATON_KEY ?? readFileSync(".baton/admin.key", "utf8").trim();
const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
const named = process.argv.slice(2);
const queues = named.length > 0 ? named : ["reserve", "charge", "ship", "recall", "refund", "release"];

async function call(path, options) {
  const response = await fetch(`${server}/api/tasks${path}`, { headers, ...options });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** An order such as "A17-ship-refund" fails at the steps that it names. */
function work(queue, { order, key }) {
  console.log(`${queue} ${order}`);
  if (order.split("-").includes(queue)) return { status: "FAILED", reasonForIncompletion: `Could not ${queue}` };
  return { status: "COMPLETED", outputData: { receipt: `${queue}-${key}` } };
}

async function serve(queue) {
  for (;;) {
    const polled = await call(`/poll/batch/${queue}?count=10&timeout=5000&workerid=example`);
    for (const { taskId, workflowInstanceId, inputData } of await polled.json()) {
      const result = { taskId, workflowInstanceId, workerId: "example", ...work(queue, inputData) };
      await call("", { method: "POST", body: JSON.stringify(result) });
    }
  }
}

await Promise.all(queues.map(serve));
