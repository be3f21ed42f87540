import { join } from "node:path";
import { expect, vi } from "vitest";
import { startBaton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";

export const eventually = (look) => vi.waitUntil(look, { timeout: 40_000, interval: 25 });

/** A real `baton agent`, enrolled with a server. `via` is where it connects, if not straight there. */
export async function startAgent(
  server,
  name,
  { labels = undefined, via = server.url, env = {}, args = [], defer = undefined } = {},
) {
  const cwd = tempFolder({}, defer);
  const { token } = (await server.request("POST", "/v1/agents/tokens", { name, labels })).body;
  const agent = {
    name,
    cwd,
    data: join(cwd, ".baton-agent"),
    process: undefined,
    async start() {
      agent.process = startBaton(["agent", "--server", via, "--token", token, "--drain", "0s", ...args], {
        cwd,
        env,
        defer,
      });
      await agent.process.printed(/is connected/);
    },
    kill(signal = "SIGKILL") {
      agent.process.child.kill(signal);
      return agent.process.ended;
    },
  };
  await agent.start();
  return agent;
}

/** Applies and starts a flow, and gives ways to follow its run. */
export async function startFlow(server, source, name = "f") {
  const applied = await server.request("POST", "/v1/flows", { file: `${name}.yaml`, source });
  expect(applied.status, applied.body.message).toBe(200);
  return follow(server, (await server.request("POST", "/v1/runs", { flow: name })).body.id);
}

export function follow(server, id) {
  const get = async (rest = "") => (await server.request("GET", `/v1/runs/${id}${rest}`)).body;
  const log = async () => (await get("/logs")).entries.map(({ text }) => text).join("");
  return {
    id,
    get,
    log,
    ended: () => get("?waitMs=40000"),
    logged: (pattern) => eventually(async () => pattern.exec(await log())),
    act: async (verb, body = {}) => (await server.request("POST", `/v1/runs/${id}/${verb}`, body)).body,
  };
}

/** A shell command that waits for a file, and gives up after a minute. */
export const until = (file) => `n=0; until [ -e ${file} ] || [ $((n += 1)) = 1200 ]; do sleep 0.05; done`;

/** An agent with no process, whose reports the test writes. Gives the call that asks for its orders. */
export async function enrolByHand(server, name) {
  const { token } = (await server.request("POST", "/v1/agents/tokens", { name })).body;
  const post = (path, key, body) =>
    fetch(`${server.url}/v1/agent/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    }).then((answer) => answer.json());
  const { key } = await post("enrol", token, { token, host: "h" });
  return (report) => post("orders", key, report);
}
