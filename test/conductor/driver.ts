import { expect, onTestFinished } from "vitest";
import { WorkflowGraph } from "../../src/conductor/graph/workflow-graph.ts";
import { openConductor } from "./api.ts";
import { list } from "./nodes.ts";

/** For the rest of the test, a step changes about so many attempts. */
export function sliceAt(slice) {
  WorkflowGraph.prototype.slice = slice;
  onTestFinished(() => void delete WorkflowGraph.prototype.slice);
}

/** `openConductor` for tests of whole workflows. Its calls also wait until parents and children have followed. */
export async function openDriver(options = {}) {
  const api = await openConductor(options);
  const rested = async (pending) => {
    const result = await pending;
    await api.clock.rest();
    return result;
  };
  const driver = {
    ...api,
    run: (tasks, fields = {}) => rested(api.run(list(tasks), fields)),
    start: (fields = {}) => rested(api.start(fields)),
    work: (type, status = "COMPLETED", fields = {}) => rested(api.work(type, status, fields)),
    update: (task, status, fields = {}) => rested(api.update(task, status, fields)),
    /** Completes one task of each type, in order. */
    async finish(...types) {
      for (const type of types) await driver.work(type);
    },
    /** The last row with that reference name. */
    async row(id, ref) {
      const row = (await api.workflow(id)).tasks.findLast((task) => task.referenceTaskName === ref);
      expect(row, `a row ${ref}`).toBeDefined();
      return row;
    },
    child: async (id, ref) => (await driver.row(id, ref)).subWorkflowId,
    status: async (id) => (await api.workflow(id)).status,
    operate: (id, action, body = undefined) =>
      rested(api.call(/^(pause|resume|skiptask)/.test(action) ? "PUT" : "POST", `/workflow/${id}/${action}`, body)),
    terminate: (id, query = "") => rested(api.call("DELETE", `/workflow/${id}${query}`)),
    rerunFrom: async (id, ref, fields = {}) =>
      driver.operate(id, "rerun", { reRunFromTaskId: (await driver.row(id, ref)).taskId, ...fields }),
    /** Gives the workflow once it has ended, for tasks that take real time. */
    async ended(id) {
      await api.server.runtime.until(id, ({ head }) => head.endedAt !== undefined);
      return api.workflow(id);
    },
  };
  return driver;
}
