import { expect } from "vitest";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { openApp } from "../support/app.ts";

/** A worker task whose name is also its reference. */
export const simple = (name, fields = {}) => ({ name, taskReferenceName: name, ...fields });

/** Conductor's API as a client uses it, over the `request` of either kind of test server. */
export function conductorApi(request) {
  const api = {
    /** Gives the reply whatever its status. Paths are under `/api`. */
    send: (method, path, body = undefined) => request(method, `/api${path}`, body),

    /** Expects success, and gives the JSON or text of the reply, or undefined for an empty one. */
    async call(method, path, body = undefined) {
      const reply = await api.send(method, path, body);
      expect(reply.status, `${method} ${path}: ${reply.text}`).toBeLessThan(300);
      return reply.body ?? (reply.text || undefined);
    },

    defineTasks: (...defs) => api.call("POST", "/metadata/taskdefs", defs),

    /** Registers a workflow, named `w` by default. A string stands for a worker task. */
    define(tasks, fields = {}) {
      const list = tasks.map((task) => (typeof task === "string" ? simple(task) : task));
      return api.call("PUT", "/metadata/workflow", [{ name: "w", tasks: list, ...fields }]);
    },

    /** Gives the new workflow's id. */
    start: (fields = {}) => api.call("POST", "/workflow", { name: "w", ...fields }),

    /** Registers a workflow and starts it. */
    async run(tasks, { input = {}, ...fields } = {}) {
      await api.define(tasks, fields);
      return api.start({ name: fields.name ?? "w", input });
    },

    workflow: (id) => api.call("GET", `/workflow/${id}`),
    task: ({ taskId }) => api.call("GET", `/tasks/${taskId}`),

    /** The workflow's status, then each row as `ref:STATUS`. */
    async outline(id) {
      const { status, tasks } = await api.workflow(id);
      return [status, ...tasks.map((row) => `${row.referenceTaskName}:${row.status}`)].join(" ");
    },

    /** Does not wait unless told to, since a fake clock would never end the wait. */
    pollBatch: (type, query = {}) =>
      api.call("GET", `/tasks/poll/batch/${encodeURIComponent(type)}?${new URLSearchParams({ timeout: 0, ...query })}`),
    poll: async (type, query = {}) => (await api.pollBatch(type, query))[0],

    update: (task, status, fields = {}) => api.call("POST", "/tasks", resultOf(task, status, fields)),
    updateV2: (task, status, fields = {}) => api.call("POST", "/tasks/update-v2", resultOf(task, status, fields)),

    /** Polls one task, which must be there, and answers it. Gives the task as it was polled. */
    async work(type, status = "COMPLETED", fields = {}) {
      const task = await api.poll(type);
      expect(task, `a task on the queue ${type}`).toBeDefined();
      await api.update(task, status, fields);
      return task;
    },
  };
  return api;
}

export function resultOf({ taskId, workflowInstanceId }, status, fields = {}) {
  return { taskId, workflowInstanceId, status, ...fields };
}

/** An admin's client of a server in this process. `clock.pass(ms)` moves its time. Takes the options of `openApp`. */
export async function openConductor(options = {}) {
  const server = await openApp({ clock: new SteppedClock(), ...options });
  return {
    ...conductorApi(server.request),
    server,
    clock: server.clock,
  };
}
