import { expect } from "vitest";
import { bearer, openGuarded } from "../access/rig.ts";

/** A server with the namespaces red and blue. Each is a function that calls as its admin. */
export async function openTeams({ allowed = [], ...options } = {}) {
  const server = await openGuarded({ agentLeaseMs: 60_000, ...options });
  async function team(name) {
    const call = await server.team(name, allowed.includes(name));
    const start = async (flow, input = {}) => (await call("POST", "/v1/runs", { flow, input })).body.id;
    const ended = async (id) => (await call("GET", `/v1/runs/${id}?waitMs=30000`)).body;
    async function apply(flow, source) {
      const { status, text } = await call("POST", "/v1/flows", { file: `${flow}.yaml`, source });
      expect(status, text).toBe(200);
    }
    return Object.assign(call, { apply, start, ended, run: async (flow, input) => ended(await start(flow, input)) });
  }
  /** Calls as the server's admin. */
  const adminIn = (namespace) => (method, url, body) =>
    server.request(method, url, body, { ...bearer(server.key), "baton-namespace": namespace });
  async function allow(name, allowServer) {
    expect((await server.request("PUT", `/v1/namespaces/${name}`, { allowServer })).status).toBe(200);
  }

  /** An agent that is played by hand. */
  async function enrol(inviter, terms) {
    const { token } = (await inviter("POST", "/v1/agents/tokens", terms)).body;
    const { key } = (await server.request("POST", "/v1/agent/enrol", { token, host: "h" }, {})).body;
    const call = async (route, body) => (await server.request("POST", `/v1/agent/${route}`, body, bearer(key))).body;
    const report = { instance: "i", isFirst: true, host: "h", slots: 9, free: { command: 9 } };
    return Object.assign(call, { key, orders: (holding = []) => call("orders", { ...report, holding }) });
  }
  return { ...server, red: await team("red"), blue: await team("blue"), adminIn, allow, enrol };
}
