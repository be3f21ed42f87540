import { expect, vi } from "vitest";
import { openApp } from "./app.ts";

/** A server on a fake clock, with the flow `f` and the calls that take its runs along. */
export async function openFlow(source: string, options?) {
  const app = await openApp(options);
  const ask = async (method, url, body?, headers?) => {
    const answer = await app.request(method, url, body, headers);
    expect(answer.status, answer.text).toBeLessThan(300);
    return answer.body;
  };
  const apply = (text, name = "f", more = {}) =>
    ask("POST", "/v1/deploys", { flows: [{ file: `${name}.yaml`, source: text }], ...more });
  await apply(source);
  const until = (id, isSo) =>
    vi.waitFor(async () => expect(isSo(await ask("GET", `/v1/runs/${id}`))).toBe(true), {
      interval: 1,
      timeout: 20_000,
    });
  return {
    ...app,
    ask,
    apply,
    until,
    ended: (id) => until(id, ({ endedAt }) => endedAt !== null),
    async start(input = {}) {
      app.clock.advance(1);
      return (await ask("POST", "/v1/runs", { flow: "f", input })).id;
    },
    act: (id, action, body = {}) => ask("POST", `/v1/runs/${id}/${action}`, body),
    /** Claims the next task, and after `takesMs` reports on it. */
    async work(result, takesMs = 0) {
      const [{ attempt, claim }] = (await ask("POST", "/v1/work", { queue: "q", waitMs: 1000 })).tasks;
      app.clock.advance(takesMs);
      if (result) await ask("POST", "/v1/work", { results: [{ attempt, claim, ...result }] });
    },
  };
}
