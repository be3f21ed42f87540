import { expect } from "vitest";
import { openConductor } from "../api.ts";
import { startMock } from "../http-mock.ts";
import { respond } from "./endpoint.ts";

export const KEY = "sk-a-key-for-tests";

/** A server whose `providers` are one endpoint. That gives `replies` in order and repeats the last, and none for "held". */
export async function openWithProviders(providers, replies = [], options = {}) {
  const mock = await startMock(({ url, response }) => {
    const reply = replies[mock.requests.length - 1] ?? replies.at(-1);
    if (reply !== "held") respond(response, url, reply);
  });
  const api = await openConductor(options);
  const setUp = (name, settings = {}, namespace = "default") =>
    api.server.needs
      .in(namespace)
      .secrets.set(`conductor_llm_${name}`, JSON.stringify({ url: `${mock.url}/v1`, key: KEY, ...settings }), "test");
  for (const name of providers) await setUp(name);
  return {
    ...api,
    mock,
    setUp,
    sent: () => mock.requests.map(({ url, body }) => ({ path: url, body: JSON.parse(body.toString()) })),
    reaches: (id, outline) => expect.poll(() => api.outline(id), { interval: 5, timeout: 10_000 }).toBe(outline),

    /** Gives the workflow once it has ended, and passes the delays of its retries. */
    async ended(id) {
      async function status() {
        const workflow = await api.workflow(id);
        const last = workflow.tasks.at(-1);
        if (last?.status === "SCHEDULED") await api.clock.pass(last.callbackAfterSeconds * 1000);
        return workflow.status;
      }
      await expect.poll(status, { interval: 5, timeout: 10_000 }).not.toBe("RUNNING");
      return api.workflow(id);
    },
  };
}
