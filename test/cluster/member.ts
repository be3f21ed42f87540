import { expect } from "vitest";
import { conductorApi } from "../conductor/api.ts";
import { startServer } from "../support/server.ts";

/** A real server on a shared database, with a data folder of its own. Takes the options of `startServer`. */
export async function startMember(url, options = {}) {
  const server = await startServer({ ...options, args: ["--db", url] });
  async function call(method, path, body = undefined) {
    const reply = await server.request(method, path, body);
    expect(reply.status, `${method} ${path}: ${reply.text}`).toBeLessThan(300);
    return reply.body;
  }
  const member = Object.assign(server, {
    api: conductorApi(server.request),
    get: (path) => call("GET", path),
    end: (id) => call("GET", `/v1/runs/${id}?waitMs=50000`),
    apply: (name, source) => call("POST", "/v1/flows", { file: `${name}.yaml`, source }),
    start: async (flow) => (await call("POST", "/v1/runs", { flow })).id,

    /** Waits for the run's command to print `child PID`, and gives the PID. */
    async childPid(id) {
      const log = async () => (await member.get(`/v1/runs/${id}/logs`)).entries.map(({ text }) => text).join("");
      await expect.poll(log, { timeout: 30_000 }).toMatch(/child \d+\n/);
      return Number(/child (\d+)/.exec(await log())[1]);
    },
  });
  return member;
}
