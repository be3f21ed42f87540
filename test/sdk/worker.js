// A worker as the SDK's manual writes one. It is configured by the CONDUCTOR_* variables alone.
import { getTaskContext, orkesConductorClient, TaskHandler } from "@io-orkes/conductor-javascript";

async function greet({ inputData, retryCount }) {
  if (inputData.failOnce && retryCount === 0) throw new Error("Not yet");
  getTaskContext().addLog(`Greeting ${inputData.name}`);
  return { status: "COMPLETED", outputData: { text: `Hello, ${inputData.name}` } };
}

const handler = new TaskHandler({
  client: await orkesConductorClient(),
  workers: [{ taskDefName: "greet", execute: greet, concurrency: 2 }],
});
await handler.startWorkers();
