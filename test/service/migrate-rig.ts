import { serve } from "./rig.ts";

/** Tasks that each wait on the queue of their own name. */
export const workers = (...names) => names.map((name) => `${name}: { worker: ${name} }`).join(", ");

/** A server with a run of the flow `f`, and the means to move it along and to other versions. */
export async function started(source, input = {}, options = {}, others = {}) {
  const server = await serve({ ...others, f: source }, options);
  const id = await server.start("f", input);
  const apply = (text, name = "f") => server.call("POST", "/v1/flows", { file: `${name}.yaml`, source: text });
  const get = () => server.call("GET", `/v1/runs/${id}`);
  return {
    ...server,
    id,
    apply,
    get,
    /** Gives the reason, if it is refused. */
    async migrate(text, body = {}) {
      await apply(text);
      const answer = await server.request("POST", `/v1/runs/${id}/migrate`, body);
      return answer.status === 200 ? undefined : `${answer.status} ${answer.text}`;
    },
    retry: (body = {}) => server.call("POST", `/v1/runs/${id}/retry`, { latest: true, ...body }),
    end: ({ taskId, workflowInstanceId }, status = "COMPLETED", outputData = {}) =>
      server.call("POST", "/api/tasks", { taskId, workflowInstanceId, status, outputData }),
    async finish(...queues) {
      for (const queue of queues) await server.work(queue);
      const { status, attempts } = await get();
      return `${status}: ${attempts.map(({ task }) => task).join(" ")}`;
    },
  };
}
