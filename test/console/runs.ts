import { expect } from "vitest";

/** Saves a flow, starts it, and gives the run's id. */
export async function startFlow(server, name: string, source: string, input = {}): Promise<string> {
  const saved = await server.request("POST", "/v1/flows", { file: `${name}.yaml`, source });
  expect(saved.status, saved.text).toBe(200);
  const started = await server.request("POST", "/v1/runs", { flow: name, input });
  expect(started.status, started.text).toBe(201);
  return started.body.id;
}

/** Does one task of a queue, as a worker would. */
export async function work(server, queue: string, result = {}) {
  let tasks = [];
  while (tasks.length === 0)
    tasks = (await server.request("GET", `/api/tasks/poll/batch/${queue}?timeout=5000&workerid=w1`)).body;
  const [{ taskId, workflowInstanceId }] = tasks;
  const sent = await server.request("POST", "/api/tasks", {
    taskId,
    workflowInstanceId,
    status: "COMPLETED",
    ...result,
  });
  expect(sent.status, sent.text).toBe(200);
}
