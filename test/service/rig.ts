import { join } from "node:path";
import { vi } from "vitest";
import { test as testCommand } from "../../src/cli/commands/test.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";

/** Runs `baton test --json` on a folder of these files, in this process. */
export async function batonTest(files: Record<string, string>, path = ".") {
  const folder = tempFolder(files);
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    const code = await testCommand([join(folder, path)], { limit: DEFAULT_LIMITS, json: true });
    return { code, folder, ...JSON.parse(String(write.mock.lastCall[0])) };
  } finally {
    write.mockRestore();
  }
}

/** A server with these flows applied. */
export async function serve(flows: Record<string, string>, options = {}) {
  const app = await openApp(options);
  async function call(method, url, body?, headers?) {
    const answer = await app.request(method, url, body, headers);
    if (answer.status >= 300) throw new Error(answer.text);
    return answer.body ?? answer.text;
  }
  for (const [name, source] of Object.entries(flows)) await call("POST", "/v1/flows", { file: `${name}.yaml`, source });
  const poll = async (queue, headers?) =>
    (await call("GET", `/api/tasks/poll/batch/${queue}?timeout=0&workerid=w1`, undefined, headers))[0];
  return {
    ...app,
    call,
    poll,
    start: async (flow, input = {}) => (await call("POST", "/v1/runs", { flow, input })).id,
    why: (id) => call("GET", `/v1/runs/${id}/why`),
    /** Waits for a task on the queue, and ends it. */
    async work(queue, outputData = {}, error?) {
      const { taskId, workflowInstanceId } = await vi.waitUntil(() => poll(queue), { timeout: 10_000, interval: 5 });
      const status = error ? "FAILED" : "COMPLETED";
      await call("POST", "/api/tasks", {
        taskId,
        workflowInstanceId,
        status,
        outputData,
        reasonForIncompletion: error,
      });
    },
    /** Resolves once the run has so many attempts, or without a number once it has ended. */
    until: (id, attempts?) =>
      app.runtime.until(id, (run) => (attempts ? run.lastSeq >= attempts : run.head.endedAt !== undefined)),
  };
}
